/* The AppWrapper controller. Its components exist only while it is resumed. It does not reset
 * itself when pods are slow to start. */
#include "sim/operators.h"

/* Other kinds, such as a Service, do not bear on scheduling. */
static bool is_played(enum kind kind)
{
    return kind == KIND_CLAIM_TEMPLATE || kind == KIND_RESOURCE_CLAIM ||
           (kind < KIND_COUNT && kinds[kind].flags & NAMESPACED && kind >= KIND_PVC &&
            kind != KIND_EVENT);
}

static struct entry *ensure_component(const struct operation *operation, enum kind kind,
                                      const struct tree *template, size_t index)
{
    struct entry *wrapper = operation->job;
    SCOPED_TEXT char *drawn = xasprintf(
        "%s%05zu", text_or(tree_text_at(template, "metadata.generateName"), wrapper->name), index);
    const char *name = text_or(tree_text_at(template, "metadata.name"), drawn);
    struct entry *component = entry_find(operation->sim, kind, wrapper->namespace, name);
    if (component && entry_owner(operation->sim, component) == wrapper)
        return component;
    struct tree *manifest = manifest_from(kind, name, wrapper, template);
    set_label(manifest, "workload.codeflare.dev/appwrapper", wrapper->name);
    return operator_create(operation->sim, wrapper, kind, manifest);
}

void app_wrapper_operate(struct operation *operation)
{
    if (operation->is_suspended) {
        operator_delete_children(operation->sim, operation->job, SIM_EVICTED);
        return;
    }
    size_t index = 0, with_pods = 0, succeeded = 0, failed = 0;
    TREE_EACH (item, tree_get(operation->spec, "components")) {
        const struct tree *template = tree_get(item, "template");
        enum kind kind =
            kind_find(tree_text_at(template, "apiVersion"), tree_text_at(template, "kind"));
        if (!is_played(kind))
            continue;
        enum job_ending ending = ending_of(ensure_component(operation, kind, template, index++));
        with_pods += kind == KIND_POD || kind_is_workload(kind) || kind_is_job(kind);
        succeeded += ending == JOB_SUCCEEDED;
        failed += ending == JOB_FAILED;
    }
    if (failed)
        operator_delete_children(operation->sim, operation->job, SIM_DELETED);
    if (failed || (succeeded && succeeded == with_pods))
        operator_end(operation, failed ? JOB_FAILED : JOB_SUCCEEDED);
}
