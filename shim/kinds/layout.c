/* Reads a job's pod sets by its row, and keeps them within the limits. */
#include "shim/kinds/row.h"

enum { NAME_SIZE_MAX = 63, TEMPLATES_SIZE_MAX = 4 << 20, CONTAINERS_MAX = 1000 };

/* Returns the map that holds the last key of the path, and moves `*path` to that key. */
static const struct tree *holder_of(struct layout_reader *reader, const struct tree *map,
                                    const char **path)
{
    for (const char *dot; map && (dot = strchr(*path, '.')); *path = dot + 1) {
        const struct tree *next = tree_entry(map, *path, (size_t)(dot - *path));
        map = next ? field_map(reader->faults, map, next->key) : NULL;
    }
    return map;
}

struct tree *layout_map(struct layout_reader *reader, const struct tree *map, const char *path)
{
    map = holder_of(reader, map, &path);
    return field_map(reader->faults, map, path);
}

struct tree *layout_maps(struct layout_reader *reader, const struct tree *map, const char *path)
{
    map = holder_of(reader, map, &path);
    return field_maps(reader->faults, map, path);
}

const char *layout_text(struct layout_reader *reader, const struct tree *map, const char *path)
{
    map = holder_of(reader, map, &path);
    return text_or(field_text(reader->faults, map, path), NULL);
}

bool layout_flag(struct layout_reader *reader, const struct tree *map, const char *path)
{
    map = holder_of(reader, map, &path);
    return field_bool(reader->faults, map, path, false);
}

int64_t layout_count(struct layout_reader *reader, const struct tree *map, const char *path,
                     int64_t fallback)
{
    map = holder_of(reader, map, &path);
    return field_int(reader->faults, map, path, 0, INT32_MAX, fallback);
}

void pod_set_label(struct job_pod_set *set, const char *key, const char *value)
{
    if (set && value)
        tree_set_text(tree_ensure(set->pod, "metadata.labels", TREE_MAP), key, value);
}

void pod_set_field(struct job_pod_set *set, const char *key, const char *value)
{
    if (set && value)
        tree_set_text(tree_get(set->pod, "spec"), key, value);
}

void pod_set_number_from_one(struct job_pod_set *set)
{
    static const char key[] = "kueue.x-k8s.io/pod-index-offset";
    if (set && !object_annotation(set->pod, key))
        tree_set_text(tree_ensure(set->pod, "metadata.annotations", TREE_MAP), key, "1");
}

void pod_set_append(struct job_pod_set *set, const char *key, const struct tree *list)
{
    struct tree *to =
        tree_first(list) ? tree_ensure(tree_get(set->pod, "spec"), key, TREE_LIST) : NULL;
    TREE_EACH (item, list)
        tree_add_copy(to, NULL, item);
}

static bool has_only_named_items(const struct tree *list)
{
    TREE_EACH (item, list) {
        if (!tree_text(tree_get(item, "name")))
            return false;
    }
    return tree_is(list, TREE_LIST) && list->first;
}

static void merge(struct layout_reader *reader, struct tree *to, const struct tree *patch)
{
    /* Each entry is found by a linear search. */
    if (tree_count(to) + tree_count(patch) > FIELD_LABELS_MAX) {
        fault(reader->faults, patch, "makes more than %d entries; use fewer", FIELD_LABELS_MAX);
        return;
    }
    TREE_EACH (entry, patch) {
        bool in_map = patch->kind == TREE_MAP;
        struct tree *old =
            in_map ? tree_get(to, entry->key) : tree_find(to, "name", tree_text_at(entry, "name"));
        if (tree_is(old, entry->kind) && (entry->kind == TREE_MAP || has_only_named_items(entry)))
            merge(reader, old, entry);
        else if (!in_map)
            tree_add_copy(to, NULL, entry);
        else if (entry->kind != TREE_NULL)
            tree_set_copy(to, entry->key, entry);
    }
}

void layout_merge(struct layout_reader *reader, struct tree *to, const char *path,
                  const struct tree *patch)
{
    if (tree_is(patch, TREE_MAP) && patch->first)
        merge(reader, tree_ensure(to, path, TREE_MAP), patch);
}

/* This is about the size of its JSON. */
static size_t size_of(const struct tree *tree)
{
    size_t size = tree ? 4 + strlen(tree->key) + strlen(text_or(tree_text(tree), "")) : 0;
    TREE_EACH (child, tree)
        size += size_of(child);
    return size;
}

static bool has_room(struct layout_reader *reader, const struct tree *at, const char *name,
                     int64_t count)
{
    int64_t pods = 0;
    bool is_taken = false;
    VEC_EACH (set, &reader->layout->pod_sets) {
        pods += set->count;
        is_taken |= text_equal(set->name, name);
    }
    if (reader->layout->pod_sets.count == JOB_POD_SETS_MAX)
        fault(reader->faults, at, "the job has more than %d pod sets; use fewer", JOB_POD_SETS_MAX);
    else if (count > JOB_PODS_MAX - pods)
        fault(reader->faults, at, "the job has more than %d pods; use fewer", JOB_PODS_MAX);
    else if (reader->copied_size > TEMPLATES_SIZE_MAX)
        fault(reader->faults, at, "the job's templates are over %d MiB in all; make them smaller",
              TEMPLATES_SIZE_MAX >> 20);
    else if (!*name || strlen(name) > NAME_SIZE_MAX)
        fault(reader->faults, at, "a pod set needs a name of 1 to %d characters", NAME_SIZE_MAX);
    else if (is_taken)
        fault(reader->faults, at, "two pod sets are named \"%s\"; rename one", name);
    else
        return true;
    return false;
}

/* Kueue names an AppWrapper's sets after it, with their index. */
static char *name_of_next(const struct layout_reader *reader, const char *name)
{
    if (!reader->wrapper)
        return text_lower(xstrdup(text_or(name, "")));
    char *numbered = xasprintf("%.*s-%u", (int)text_fit(reader->wrapper, NAME_SIZE_MAX - 3),
                               reader->wrapper, reader->layout->pod_sets.count);
    for (char *dot; (dot = strchr(numbered, '.'));)
        *dot = '-';
    return text_lower(numbered);
}

struct job_pod_set *layout_add(struct layout_reader *reader, const struct tree *at,
                               const char *name, const struct tree *template, int64_t count)
{
    SCOPED_TEXT char *lower = name_of_next(reader, name);
    reader->copied_size += size_of(template);
    if (!has_room(reader, at, lower, count))
        return NULL;
    reader->holders[reader->layout->pod_sets.count] = at;
    struct tree *pod = tree_add_map(NULL, NULL);
    pod->line = (template ? template : at)->line;
    for (const char *const *key = WORDS("metadata", "spec"); *key; key++) {
        if (!tree_is(tree_add_copy(pod, *key, field_map(reader->faults, template, *key)), TREE_MAP))
            tree_ensure(pod, *key, TREE_MAP)->line = pod->line;
    }
    struct buffer source = {0};
    tree_describe_path(template ? template : at, &source);
    VEC_PUSH(&reader->layout->pod_sets, {.name = xstrdup(lower),
                                         .pod = pod,
                                         .source = buffer_take(&source),
                                         .count = count,
                                         .least = count,
                                         .completions = count});
    return &reader->layout->pod_sets.items[reader->layout->pod_sets.count - 1];
}

struct job_pod_set *layout_add_template(struct layout_reader *reader, const struct tree *holder,
                                        const char *path, const char *name, int64_t count)
{
    size_t errors_before = reader->faults->errors;
    const struct tree *template = *path ? layout_map(reader, holder, path) : holder;
    const struct tree *containers = layout_maps(reader, template, "spec.containers");
    layout_map(reader, template, "metadata.labels");
    if (reader->faults->errors > errors_before)
        return NULL;
    if (!template)
        fault(reader->faults, holder, "has no %s; add a pod template", path);
    else if (!tree_first(containers))
        fault(reader->faults, template, "has no spec.containers; add one");
    else
        return layout_add(reader, holder, name, template, count);
    return NULL;
}

static void apply_rule(struct layout_reader *reader, const struct job_kind *row,
                       const struct pod_set_rule *rule, const struct tree *holder, const char *name)
{
    if (rule->is_optional && !tree_at(holder, rule->template))
        return;
    int64_t count = rule->count ? layout_count(reader, holder, rule->count, rule->default_count)
                                : rule->default_count;
    struct job_pod_set *set = layout_add_template(reader, holder, rule->template, name, count);
    if (!set)
        return;
    set->comes_later = rule->comes_later;
    SCOPED_TEXT char *lower = text_lower(xstrdup(name));
    if (row->pod_set_label)
        pod_set_label(set, row->pod_set_label, lower);
}

static void apply_rule_to_each(struct layout_reader *reader, const struct job_kind *row,
                               const struct pod_set_rule *rule, const struct tree *job)
{
    const struct tree *items =
        rule->name ? layout_maps(reader, job, rule->each) : layout_map(reader, job, rule->each);
    size_t errors_before = reader->faults->errors;
    TREE_EACH (item, items) {
        const char *name = rule->name ? layout_text(reader, item, rule->name) : item->key;
        if (!name)
            fault(reader->faults, item, "has no %s; add one", rule->name);
        else if (item->kind != TREE_NULL &&
                 (rule->name || field_map(reader->faults, items, item->key)))
            apply_rule(reader, row, rule, item, name);
        if (reader->faults->errors > errors_before)
            return;
    }
}

void layout_read_row(struct layout_reader *reader, const struct job_kind *row,
                     const struct tree *job)
{
    reader->first = reader->layout->pod_sets.count;
    for (const struct pod_set_rule *rule = row->rules; rule && rule->template; rule++) {
        if (rule->each)
            apply_rule_to_each(reader, row, rule, job);
        else
            apply_rule(reader, row, rule, job, rule->name);
    }
    if (row->read)
        row->read(reader, job);
}

/* Each gets the defaults of the namespace's LimitRanges. */
static size_t count_containers(const struct job_layout *layout)
{
    size_t count = 0;
    VEC_EACH (set, &layout->pod_sets)
        count += tree_count(tree_at(set->pod, "spec.containers")) +
                 tree_count(tree_at(set->pod, "spec.initContainers"));
    return count;
}

bool job_layout_read(enum kind kind, const struct tree *job, const struct job_lookup *lookup,
                     struct faults *faults, struct job_layout *layout)
{
    size_t errors_before = faults->errors;
    const struct job_kind *row = job_kind_row(kind);
    struct layout_reader reader = {faults, lookup, layout,
                                   text_or(tree_text_at(job, "metadata.namespace"), "default")};
    *layout = (struct job_layout){
        .groups = 1,
        .is_elastic = text_equal(object_annotation(job, "kueue.x-k8s.io/elastic-job"), "true")};
    if (row->suspend)
        layout_flag(&reader, job, row->suspend);
    layout_read_row(&reader, row, job);
    if (count_containers(layout) > CONTAINERS_MAX)
        fault(faults, tree_get(job, "spec"),
              "the job's templates have more than %d containers in all; use fewer", CONTAINERS_MAX);
    return faults->errors == errors_before;
}

void job_layout_clear(struct job_layout *layout)
{
    VEC_EACH (set, &layout->pod_sets) {
        free(set->name);
        free(set->source);
        free(set->exclusion.level);
        tree_free(set->pod);
    }
    VEC_CLEAR(&layout->pod_sets);
}

void job_layout_check(enum kind kind, const struct tree *job, struct faults *faults)
{
    SCOPED(faults_clear) struct faults found = {faults->file};
    SCOPED(job_layout_clear) struct job_layout layout = {0};
    job_layout_read(kind, job, NULL, &found, &layout);
    VEC_EACH (each, &found.kept) {
        /* The word goes after the file and the line. */
        const char *rest =
            found.file ? strchr(each->text + strlen(found.file), ' ') + 1 : each->text;
        SCOPED_TEXT char *text = xasprintf("%.*s%s%s", (int)(rest - each->text), each->text,
                                           each->is_warning ? "" : "warning: ", rest);
        faults_add(faults, true, text);
    }
}
