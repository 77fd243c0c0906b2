#include "shim/kinds/configured.h"

#include "shim/kinds/row.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER

enum { ENDINGS_MAX = 8, PATH_SIZE_MAX = 200, NAME_SIZE_MAX = 63, GROUP_SIZE_MAX = 317 };

/* A row, and what it points to. Its texts are borrowed from `entry`. */
struct slot {
    struct tree *entry;
    struct kind_info info;
    struct job_kind row;
    struct pod_set_rule rules[JOB_POD_SETS_MAX + 1];
    const char *succeeded[ENDINGS_MAX + 1], *failed[ENDINGS_MAX + 1];
};

static struct slot slots[CONFIGURED_KINDS_MAX];

const struct job_kind *configured_row(enum kind kind)
{
    return &slots[kind - KIND_CONFIGURED_JOB].row;
}

static bool is_made_of(const char *text, const char *characters, size_t most)
{
    return *text && !text[strspn(text, characters)] && strlen(text) <= most;
}

static const char *read_word(struct faults *faults, const struct tree *group, const char *key,
                             const char *characters, const char *example)
{
    const char *text = field_required(faults, group, key);
    if (*text && !is_made_of(text, characters, NAME_SIZE_MAX))
        fault(faults, tree_get(group, key), "\"%.64s\" is not valid here; write it like \"%s\"",
              text, example);
    return text;
}

/* Returns NULL if the key is absent. */
static const char *read_path(struct faults *faults, const struct tree *group, const char *key,
                             const char *example)
{
    const char *path = field_text(faults, group, key);
    if (path && (!is_made_of(path, LETTERS "_-.", PATH_SIZE_MAX) || *path == '.' ||
                 text_ends(path, ".") || strstr(path, "..")))
        fault(faults, tree_get(group, key),
              "\"%.64s\" is not a path; join the names of fields with dots, like \"%s\"", path,
              example);
    return path;
}

/* `top` is the part of the object that the path must lie in. */
static const char *read_path_in(struct faults *faults, const struct tree *group, const char *key,
                                const char *top, const char *example)
{
    size_t errors_before = faults->errors;
    const char *path = read_path(faults, group, key, example);
    if (path && faults->errors == errors_before &&
        !(text_starts(path, top) && path[strlen(top)] == '.'))
        fault(faults, tree_get(group, key), "\"%.64s\" is not a field of %s; write it like \"%s\"",
              path, top, example);
    return path;
}

static void read_rule(struct faults *faults, const struct tree *group, struct pod_set_rule *rule)
{
    field_check_keys(faults, group,
                     WORDS("name", "each", "name_from", "template", "count", "default_count",
                           "optional", "comes_later"));
    const char *each = read_path_in(faults, group, "each", "spec", "spec.roles");
    field_required(faults, group, "template");
    *rule = (struct pod_set_rule){
        .each = each,
        .name = each ? read_path(faults, group, "name_from", "name")
                     : read_word(faults, group, "name", LOWER "-", "worker"),
        .template = each ? read_path(faults, group, "template", "template")
                         : read_path_in(faults, group, "template", "spec", "spec.template"),
        .count = each ? read_path(faults, group, "count", "replicas")
                      : read_path_in(faults, group, "count", "spec", "spec.replicas"),
        .default_count = field_int(faults, group, "default_count", 0, JOB_PODS_MAX, 1),
        .is_optional = field_bool(faults, group, "optional", false),
        .comes_later = field_bool(faults, group, "comes_later", false),
    };
    if (each && tree_get(group, "name"))
        fault(faults, tree_get(group, "name"),
              "with each, the items name the sets; remove it, and for a list add name_from");
    if (!each && tree_get(group, "name_from"))
        fault(faults, tree_get(group, "name_from"), "goes only with each; remove it");
}

static void read_rules(struct faults *faults, const struct tree *entry, struct slot *slot)
{
    size_t errors_before = faults->errors, count = 0;
    const struct tree *groups = field_maps(faults, entry, "pod_sets");
    if (!tree_first(groups) && faults->errors == errors_before)
        fault(faults, entry,
              "has no pod_sets; add ({ name = \"main\"; template = \"spec.template\"; })");
    if (tree_count(groups) > JOB_POD_SETS_MAX) {
        fault(faults, groups, "has more than %d entries; use fewer", JOB_POD_SETS_MAX);
        return;
    }
    TREE_EACH (group, groups) {
        struct pod_set_rule *rule = &slot->rules[count++];
        read_rule(faults, group, rule);
        if (!rule->each && *rule->name && tree_find(groups, "name", rule->name) != group)
            fault(faults, group, "two pod sets have this name; rename one");
    }
    const char *label = field_text(faults, entry, "pod_set_label");
    if (label && !is_made_of(label, LETTERS "_-./", GROUP_SIZE_MAX))
        fault(faults, tree_get(entry, "pod_set_label"),
              "\"%.64s\" is not the key of a label; write it like \"example.com/role\"", label);
    else if (!label && (count > 1 || slot->rules[0].each))
        fault_warn(
            faults, entry,
            "has no pod_set_label, so only the labels in the templates tell its pod sets apart");
    slot->row.pod_set_label = label;
}

static void read_endings(struct faults *faults, const struct tree *entry, const char *key,
                         const char **words)
{
    size_t count = 0;
    TREE_EACH (item, field_list(faults, entry, key)) {
        if (count == ENDINGS_MAX) {
            fault(faults, item->parent, "has more than %d values; use fewer", ENDINGS_MAX);
            return;
        }
        words[count++] = text_or(value_text(faults, item), "");
    }
}

static void read_type(struct faults *faults, const struct tree *entry, struct kind_info *info)
{
    const char *version = field_required(faults, entry, "api_version"),
               *slash = strchr(version, '/');
    *info = (struct kind_info){read_word(faults, entry, "kind", LETTERS "-", "Simulation"), version,
                               read_word(faults, entry, "plural", LOWER "-", "simulations"),
                               NAMESPACED | CUSTOM};
    if (*version &&
        (!slash || !strchr(LOWER, *version) || !is_made_of(version, LOWER "-./", GROUP_SIZE_MAX) ||
         !is_made_of(slash + 1, LOWER "-", NAME_SIZE_MAX)))
        fault(faults, tree_get(entry, "api_version"),
              "\"%.64s\" is not a group and a version; write it like \"example.com/v1\"", version);
    enum kind known = kind_find(version, info->name);
    if (known < KIND_CONFIGURED_JOB || (known > KIND_LAST_JOB && known < KIND_COUNT))
        fault(faults, entry, "monoq knows %s of %s already; remove this entry", info->name,
              kinds[known].api_version);
}

static void read_slot(struct faults *faults, const struct tree *entry, struct slot *slot)
{
    field_check_keys(faults, entry,
                     WORDS("api_version", "kind", "plural", "suspend", "pod_sets", "pod_set_label",
                           "phase", "succeeded", "failed", "queue", "priority_class"));
    read_type(faults, entry, &slot->info);
    slot->row = (struct job_kind){
        .suspend = read_path_in(faults, entry, "suspend", "spec", "spec.suspend"),
        .queue = read_path_in(faults, entry, "queue", "spec", "spec.queue"),
        .priority_class =
            read_path_in(faults, entry, "priority_class", "spec", "spec.priorityClassName"),
        .phase = read_path_in(faults, entry, "phase", "status", "status.phase"),
        .succeeded = slot->succeeded,
        .failed = slot->failed,
        .rules = slot->rules,
    };
    read_rules(faults, entry, slot);
    read_endings(faults, entry, "succeeded", slot->succeeded);
    read_endings(faults, entry, "failed", slot->failed);
    if (!*slot->succeeded && !*slot->failed)
        fault_warn(
            faults, entry,
            "has neither succeeded nor failed, so such a job keeps its quota until it is deleted");
}

static bool is_about(const struct tree *entry, const char *api_version, const char *name)
{
    return text_equal(tree_text_at(entry, "kind"), name) &&
           api_group_equal(text_or(tree_text_at(entry, "api_version"), ""), api_version);
}

static const struct tree *find_entry(const struct tree *list, const struct kind_info *info)
{
    TREE_EACH (entry, list) {
        if (is_about(entry, info->api_version, info->name))
            return entry;
    }
    return NULL;
}

struct tree *job_kinds_read(struct faults *faults, const struct tree *document)
{
    const struct tree *list = field_maps(faults, document, "job_kinds");
    if (tree_count(list) > CONFIGURED_KINDS_MAX) {
        fault(faults, list, "has more than %d kinds; use fewer", CONFIGURED_KINDS_MAX);
        return NULL;
    }
    TREE_EACH (entry, list) {
        struct slot slot = {0};
        read_slot(faults, entry, &slot);
        const struct tree *first = find_entry(list, &slot.info);
        if (first && first != entry)
            fault(faults, entry, "%.64s is also defined on line %u; keep one", slot.info.name,
                  first->line);
    }
    return tree_add_copy(NULL, NULL, list);
}

/* Prefers the kind's own slot, then one that was never used, then a retired one. Returns -1 if all
 * are in use. */
static int choose_slot(const struct tree *entry)
{
    int unused = -1, retired = -1;
    for (int i = CONFIGURED_KINDS_MAX; i-- > 0;) {
        if (!slots[i].entry)
            unused = i;
        else if (is_about(entry, slots[i].info.api_version, slots[i].info.name))
            return i;
        else if (!kind_is_defined(KIND_CONFIGURED_JOB + i))
            retired = i;
    }
    return unused >= 0 ? unused : retired;
}

unsigned job_kinds_define(const struct tree *list)
{
    unsigned changed = 0;
    TREE_EACH (entry, list) {
        int i = choose_slot(entry);
        if (i < 0 || (kind_is_defined(KIND_CONFIGURED_JOB + i) &&
                      tree_hash(slots[i].entry) == tree_hash(entry)))
            continue;
        SCOPED_TREE struct tree *old = slots[i].entry;
        SCOPED(faults_clear) struct faults checked_before = {0};
        slots[i] = (struct slot){tree_add_copy(NULL, NULL, entry)};
        read_slot(&checked_before, slots[i].entry, &slots[i]);
        kinds[KIND_CONFIGURED_JOB + i] = slots[i].info;
        changed |= 1U << i;
    }
    return changed;
}

unsigned job_kinds_retire_others(const struct tree *list)
{
    unsigned changed = 0;
    for (int i = 0; i < CONFIGURED_KINDS_MAX; i++) {
        if (kind_is_defined(KIND_CONFIGURED_JOB + i) && !find_entry(list, &slots[i].info)) {
            kinds[KIND_CONFIGURED_JOB + i].flags |= RETIRED;
            changed |= 1U << i;
        }
    }
    return changed;
}
