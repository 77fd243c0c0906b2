/* Reads the pod sets of an AppWrapper's components. A kind in the table is read as it would be
 * alone, since the `podSets` of a component leave out some pods, such as a RayJob's submitter. */
#include "shim/kinds/row.h"

/* Follows a path such as "template.spec.replicatedJobs[1].template" from the component. */
static const struct tree *follow(const struct tree *at, const char *path)
{
    while (at && *path) {
        if (*path != '[') {
            size_t size = strcspn(path, ".[");
            at = tree_entry(at, path, size);
            path += size;
        } else {
            char *end = NULL;
            unsigned long index = strtoul(path + 1, &end, 10);
            if (end == path + 1 || *end != ']' || at->kind != TREE_LIST)
                return NULL;
            for (at = at->first; at && index; index--)
                at = at->next;
            path = end + 1;
        }
        path += *path == '.';
    }
    return at;
}

static void read_declared(struct layout_reader *reader, const struct tree *component)
{
    size_t errors_before = reader->faults->errors;
    TREE_EACH (declared, layout_maps(reader, component, "podSets")) {
        const char *path = field_required(reader->faults, declared, "path");
        const struct tree *template =
            text_starts(path, "template") ? follow(component, path) : NULL;
        int64_t count = layout_count(reader, declared, "replicas", 1);
        if (tree_is(template, TREE_MAP))
            layout_add_template(reader, template, "", NULL, count);
        else if (*path)
            fault(reader->faults, tree_get(declared, "path"),
                  "\"%.200s\" leads to no pod template; write it like template.spec.template",
                  path);
        if (reader->faults->errors > errors_before)
            return;
    }
}

static void read_service(struct layout_reader *reader, enum kind kind, const struct tree *object)
{
    struct job_pod_set *set = layout_add_template(reader, object, "spec.template", NULL,
                                                  layout_count(reader, object, "spec.replicas", 1));
    if (set && kind == KIND_STATEFUL_SET && set->count > 1)
        set->comes_later =
            !text_equal(tree_text_at(object, "spec.podManagementPolicy"), "Parallel");
}

/* The operator adds each of `podSetInfos` to the pod set of the same index. */
static void inject(struct layout_reader *reader, const struct tree *component, size_t index)
{
    TREE_EACH (info, layout_maps(reader, component, "podSetInfos")) {
        if (index == reader->layout->pod_sets.count)
            return;
        struct job_pod_set *set = &reader->layout->pod_sets.items[index++];
        layout_merge(reader, set->pod, "metadata.labels", layout_map(reader, info, "labels"));
        layout_merge(reader, set->pod, "metadata.annotations",
                     layout_map(reader, info, "annotations"));
        layout_merge(reader, set->pod, "spec.nodeSelector",
                     layout_map(reader, info, "nodeSelector"));
        pod_set_append(set, "tolerations", layout_maps(reader, info, "tolerations"));
    }
}

static void read_component(struct layout_reader *reader, const struct tree *component)
{
    size_t first = reader->layout->pod_sets.count;
    const struct tree *object = layout_map(reader, component, "template");
    enum kind kind = kind_find(tree_text_at(object, "apiVersion"), tree_text_at(object, "kind"));
    if (!object)
        fault(reader->faults, component, "has no template; add the object to create");
    else if (kind == KIND_APP_WRAPPER)
        fault(reader->faults, object, "is an AppWrapper too; move its components up");
    else if (kind_is_job(kind))
        layout_read_row(reader, job_kind_row(kind), object);
    else if (tree_first(tree_get(component, "podSets")))
        read_declared(reader, component);
    else if (kind == KIND_POD)
        layout_add_template(reader, object, "", NULL, 1);
    else if (kind_is_workload(kind) && kind != KIND_DAEMON_SET)
        read_service(reader, kind, object);
    inject(reader, component, first);
}

static bool makes(const struct tree *job, const char *kind, const char *name)
{
    TREE_EACH (component, name ? tree_at(job, "spec.components") : NULL) {
        if (text_equal(tree_text_at(component, "template.kind"), kind) &&
            text_equal(tree_text_at(component, "template.metadata.name"), name))
            return true;
    }
    return false;
}

/* These claims exist only once the AppWrapper has been resumed, so it must not wait for them. */
static void drop_own_claims(const struct tree *job, struct job_pod_set *set)
{
    struct tree *claims = tree_at(set->pod, "spec.resourceClaims");
    struct tree *next = tree_count(claims) <= JOB_POD_SETS_MAX ? tree_first(claims) : NULL;
    for (struct tree *claim; (claim = next);) {
        next = claim->next;
        if (makes(job, "ResourceClaim", tree_text_at(claim, "resourceClaimName")) ||
            makes(job, "ResourceClaimTemplate", tree_text_at(claim, "resourceClaimTemplateName")))
            tree_free(claim);
    }
}

void app_wrapper_read(struct layout_reader *reader, const struct tree *job)
{
    size_t errors_before = reader->faults->errors;
    reader->wrapper = text_or(tree_text_at(job, "metadata.name"), "appwrapper");
    TREE_EACH (component, layout_maps(reader, job, "spec.components")) {
        read_component(reader, component);
        if (reader->faults->errors > errors_before)
            return;
    }
    VEC_EACH (set, &reader->layout->pod_sets)
        drop_own_claims(job, set);
}
