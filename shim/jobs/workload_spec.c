/* Makes a Workload's name, metadata and spec from its job. */
#include <ctype.h>
#include <openssl/sha.h>

#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/jobs/job.h"
#include "shim/jobs/workload_state.h"

enum { NAME_PREFIX_MAX = 247 };

static char *name_with_hash(const char *prefix, const char *hashed)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)hashed, strlen(hashed), digest);
    int size = (int)strnlen(prefix, NAME_PREFIX_MAX);
    size -= prefix[size - 1] == '.'; /* A hyphen may not follow a dot. */
    return xasprintf("%.*s-%02x%02x%x", size, prefix, digest[0], digest[1], digest[2] >> 4);
}

char *workload_name(const struct job *job)
{
    const struct kind_info *kind = &kinds[job->object.kind];
    SCOPED_TEXT char *prefix = text_lower(xasprintf("%s-%s", kind->name, job->object.name));
    SCOPED_TEXT char *hashed =
        xasprintf("%s\n%.*s\n%s\n%s", kind->name, (int)strcspn(kind->api_version, "/"),
                  kind->api_version, job->object.name, text_or(job->object.uid, ""));
    return name_with_hash(prefix, hashed);
}

char *workload_shorten_name(char *name)
{
    if (strlen(name) <= NAME_PREFIX_MAX)
        return name;
    SCOPED_TEXT char *whole = name;
    return name_with_hash(whole, whole);
}

struct pod_set_name workload_pod_set_name(const char *name)
{
    struct pod_set_name made = {{0}};
    size_t size = 0;
    for (; *name && size < sizeof made.text - 1; name++) {
        if (isalnum((unsigned char)*name))
            made.text[size++] = (char)tolower((unsigned char)*name);
        else if (size)
            made.text[size++] = '-';
    }
    while (size && made.text[size - 1] == '-')
        made.text[--size] = '\0';
    return made;
}

static const char *version_of(const struct shim *shim, enum kind kind)
{
    return text_or(workload_served_version(shim, kind), kinds[kind].api_version);
}

struct tree *workload_new_object(const struct shim *shim, enum kind kind, const char *name,
                                 const struct object *owner)
{
    struct tree *object = tree_add_map(NULL, NULL), *metadata = tree_add_map(object, "metadata"),
                *reference = tree_add_map(tree_add_list(metadata, "ownerReferences"), NULL);
    tree_add_text(object, "apiVersion", version_of(shim, kind));
    tree_add_text(object, "kind", kinds[kind].name);
    tree_add_text(metadata, "name", name);
    tree_add_text(reference, "apiVersion", version_of(shim, owner->kind));
    tree_add_text(reference, "kind", kinds[owner->kind].name);
    tree_add_text(reference, "name", owner->name);
    tree_add_text(reference, "uid", owner->uid);
    tree_add_bool(reference, "controller", true);
    return object;
}

static void copy_keys(struct tree *to, const struct tree *from, const char *const *keys)
{
    for (; *keys; keys++)
        tree_add_copy(to, *keys, tree_get(from, *keys));
}

static struct tree *new_template(const struct tree *pod)
{
    struct tree *template = tree_add_map(NULL, NULL);
    copy_keys(tree_add_map(template, "metadata"), tree_get(pod, "metadata"),
              WORDS("labels", "annotations"));
    return template;
}

struct tree *workload_template(const struct tree *pod)
{
    struct tree *template = new_template(pod);
    tree_add_copy(template, "spec", tree_get(pod, "spec"));
    return template;
}

/* Keeps who runs what, where and how large. Kueue's definition adds defaults to other fields, and
 * refuses some values of theirs that a pod may have, such as a variable that is set twice. */
static struct tree *trim_template(const struct tree *template)
{
    const struct tree *from = tree_get(template, "spec");
    struct tree *trimmed = new_template(template), *spec = tree_add_map(trimmed, "spec");
    copy_keys(spec, from,
              WORDS("serviceAccountName", "priorityClassName", "runtimeClassName", "nodeSelector",
                    "affinity", "tolerations", "overhead", "resources", "resourceClaims"));
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        TREE_EACH (container, tree_get(from, *key))
            copy_keys(tree_add_map(tree_ensure(spec, *key, TREE_LIST), NULL), container,
                      WORDS("name", "image", "command", "args", "resources", "restartPolicy"));
    }
    return trimmed;
}

uint64_t workload_hash_pod_sets(const struct tree *pod_sets)
{
    SCOPED_TREE struct tree *all = tree_add_list(NULL, NULL);
    TREE_EACH (set, pod_sets) {
        SCOPED_TREE struct tree *template = trim_template(tree_get(set, "template"));
        struct tree *copy = tree_add_map(all, NULL);
        copy_keys(copy, set, WORDS("name", "count", "minCount"));
        tree_add_int(copy, "template", (int64_t)tree_hash(template));
    }
    return tree_hash(all);
}

static void add_topology_request(struct tree *pod_set, const struct tree *template)
{
    static const char *const fields[][2] = {
        {"required", KUEUE "podset-required-topology"},
        {"preferred", KUEUE "podset-preferred-topology"},
        {"podSetGroupName", KUEUE "podset-group-name"},
        {"podSetSliceRequiredTopology", KUEUE "podset-slice-required-topology"},
    };
    struct tree *request = tree_add_map(pod_set, "topologyRequest");
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        if (object_annotation(template, fields[i][1]))
            tree_add_text(request, fields[i][0], object_annotation(template, fields[i][1]));
    }
    int64_t slice_size =
        status_number(tree_at(template, "metadata.annotations"), KUEUE "podset-slice-size");
    if (slice_size)
        tree_add_int(request, "podSetSliceSize", slice_size);
    if (text_equal(object_annotation(template, KUEUE "podset-unconstrained-topology"), "true"))
        tree_add_bool(request, "unconstrained", true);
    if (!request->first)
        tree_free(request);
}

static struct tree *add_pod_sets(const struct job *job, struct tree *spec)
{
    struct tree *list = tree_add_list(spec, "podSets");
    bool trims = job->workload->trims_templates;
    SCOPED_TREE struct tree *pods = job_templates(job);
    const struct tree *pod = tree_first(pods);
    for (size_t i = 0; pod && i < job->sets.count; i++, pod = pod->next) {
        const struct job_set *set = &job->sets.items[i];
        SCOPED_TREE struct tree *whole = workload_template(pod),
                                *trimmed = trims ? trim_template(whole) : NULL;
        struct tree *pod_set = tree_add_map(list, NULL);
        tree_add_text(pod_set, "name", workload_pod_set_name(set->name).text);
        tree_add_int(pod_set, "count", set->count);
        if (set->min_count && set->min_count <= set->count)
            tree_add_int(pod_set, "minCount", set->min_count);
        tree_add_copy(pod_set, "template", trims ? trimmed : whole);
        if (!trims)
            add_topology_request(pod_set, whole);
    }
    return list;
}

struct priority_class_ref workload_priority_class(const struct shim *shim, const struct job *job)
{
    struct inheritance owners = job_and_owners(shim, job);
    atom_t name = job_priority_class(job, &owners);
    if (name)
        return (struct priority_class_ref){name, true};
    const struct listing *fallback = map_get(&shim->policy->directory.priority_classes, "default");
    if (fallback)
        return (struct priority_class_ref){fallback->name, true};
    const struct job_set *set = VEC_FIND(each, &job->sets, each->facts.common->priority_class);
    return (struct priority_class_ref){
        text_or(job->facts.common->priority_class, set ? set->facts.common->priority_class : NULL)};
}

static bool same_class(struct priority_class_ref a, struct priority_class_ref b)
{
    return a.name == b.name && a.is_of_kueue == b.is_of_kueue;
}

bool workload_overrides_priority(const struct shim *shim, const struct job *job)
{
    const struct kueue_workload *seen = job->workload->seen;
    return seen && seen->facts.common->has_set_priority &&
           same_class(seen->facts.common->priority_class, workload_priority_class(shim, job));
}

static void annotate(struct tree *object, const char *key, const char *value)
{
    tree_set_text(tree_ensure(object, "metadata.annotations", TREE_MAP), key, value);
}

static void set_priority(const struct job *job, struct tree *object)
{
    annotate(object, WORKLOAD_PRIORITY,
             tree_add_int(tree_get(object, "spec"), "priority", job->priority)->text);
}

static void set_class(const struct shim *shim, struct priority_class_ref class, struct tree *spec)
{
    if (!text_equal(version_of(shim, KIND_WORKLOAD), kinds[KIND_WORKLOAD].api_version)) {
        const char *source =
            class.is_of_kueue ? KUEUE "workloadpriorityclass" : "scheduling.k8s.io/priorityclass";
        tree_add_text(spec, "priorityClassName", class.name);
        tree_add_text(spec, "priorityClassSource", class.name ? source : NULL);
    } else if (class.name) {
        struct tree *ref = tree_add_map(spec, "priorityClassRef");
        tree_add_text(ref, "group", class.is_of_kueue ? KUEUE_GROUP : "scheduling.k8s.io");
        tree_add_text(ref, "kind", class.is_of_kueue ? "WorkloadPriorityClass" : "PriorityClass");
        tree_add_text(ref, "name", class.name);
    } else {
        tree_add_text(spec, "priorityClassRef", NULL);
    }
}

static void set_label(const struct job *job, struct tree *object)
{
    tree_add_text(tree_ensure(object, "metadata.labels", TREE_MAP), WORKLOAD_JOB_UID,
                  job->object.uid);
}

/* Only Kueue's label counts. If Kueue comes back, it stops a job whose Workload says otherwise. */
static int64_t max_execution_s(const struct job *job)
{
    return job->facts.owner->limit.kueue_ms / SECOND_MS;
}

static void set_max_execution(const struct job *job, struct tree *spec)
{
    if (max_execution_s(job))
        tree_add_int(spec, "maximumExecutionTimeSeconds", max_execution_s(job));
    else
        tree_add_text(spec, "maximumExecutionTimeSeconds", NULL);
}

static void deactivate(const struct job *job, struct tree *object)
{
    tree_add_bool(tree_get(object, "spec"), "active", false);
    annotate(object, WORKLOAD_DEACTIVATION, workload_progress(job->workload)->deactivation);
}

struct tree *workload_manifest(const struct shim *shim, const struct job *job)
{
    SCOPED_TEXT char *name = workload_name(job);
    struct tree *object = workload_new_object(shim, KIND_WORKLOAD, name, &job->object),
                *spec = tree_add_map(object, "spec");
    struct priority_class_ref class = workload_priority_class(shim, job);
    set_label(job, object);
    tree_add_text(spec, "queueName", workload_local_queue(job));
    set_priority(job, object);
    if (class.name)
        set_class(shim, class, spec);
    if (workload_progress(job->workload)->deactivation)
        deactivate(job, object);
    if (max_execution_s(job))
        set_max_execution(job, spec);
    add_pod_sets(job, spec);
    return object;
}

bool workload_spec_is_locked(const struct job *job)
{
    const struct workload_common *seen = job->workload->seen->facts.common;
    return seen->is_reserved &&
           (seen->queue != workload_local_queue(job) || seen->set_count != job->sets.count);
}

static void patch_priority(const struct shim *shim, const struct job *job, struct tree *patch)
{
    const struct workload_common *seen = job->workload->seen->facts.common;
    struct priority_class_ref class = workload_priority_class(shim, job);
    /* While quota is reserved, one WorkloadPriorityClass can only change to another. */
    if (!same_class(class, seen->priority_class) &&
        (!seen->is_reserved || (class.is_of_kueue && seen->priority_class.is_of_kueue)))
        set_class(shim, class, tree_get(patch, "spec"));
    if (!workload_overrides_priority(shim, job) &&
        (seen->priority != job->priority || seen->has_set_priority))
        set_priority(job, patch);
}

struct tree *workload_spec_patch(const struct shim *shim, const struct job *job)
{
    const struct kueue_workload *seen = job->workload->seen;
    struct tree *patch = outbox_new_patch(&seen->object), *spec = tree_add_map(patch, "spec");
    if (!seen->facts.common->has_label)
        set_label(job, patch);
    if (seen->facts.common->is_active && workload_progress(job->workload)->deactivation)
        deactivate(job, patch);
    else if (seen->facts.common->is_active && seen->facts.common->deactivation)
        annotate(patch, WORKLOAD_DEACTIVATION, NULL);
    /* Kueue's definition forbids this change while the Workload is admitted. */
    if (!seen->facts.common->is_reserved &&
        seen->facts.common->max_execution_s != max_execution_s(job))
        set_max_execution(job, spec);
    if (!workload_spec_is_locked(job)) {
        if (seen->facts.common->queue != workload_local_queue(job))
            tree_add_text(spec, "queueName", workload_local_queue(job));
        patch_priority(shim, job, patch);
        struct tree *sets = add_pod_sets(job, spec);
        if (!workload_can_describe(job) || workload_hash_pod_sets(sets) == seen->facts.sets_hash)
            tree_free(sets);
    }
    if (spec->first || tree_count(tree_get(patch, "metadata")) > 1)
        return patch;
    tree_free(patch);
    return NULL;
}
