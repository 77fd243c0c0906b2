/* Reads AdmissionChecks and ProvisioningRequestConfigs, and finds the flavors of a ClusterQueue
 * that its checks apply to or close. */
#include "base/k8s/field.h"
#include "base/text.h"
#include "base/times.h"
#include "conf/kueue/kueue.h"

#define PROVISIONING_CONTROLLER KUEUE_GROUP "/provisioning-request"

enum { CHECKS_MAX = 64, ENTRIES_MAX = 100 };

void kueue_read_admission_check(struct kueue_object *object, struct faults *faults)
{
    const struct tree *spec = object->spec ? object->spec : object->at;
    kueue_check_keys(faults, object->spec,
                     WORDS("controllerName", "parameters", "retryDelayMinutes"));
    const char *controller = field_required(faults, spec, "controllerName");
    const struct tree *parameters =
        kueue_read_section(faults, spec, "parameters", WORDS("apiGroup", "kind", "name"));
    if (text_equal(controller, PROVISIONING_CONTROLLER) &&
        text_equal(field_text(faults, parameters, "apiGroup"), KUEUE_GROUP) &&
        text_equal(field_text(faults, parameters, "kind"), "ProvisioningRequestConfig"))
        object->parent = atom_new(field_required(faults, parameters, "name"));
}

struct retry_policy kueue_read_retries(struct faults *faults, const struct tree *map,
                                       int64_t default_limit, int64_t default_max_s)
{
    return (struct retry_policy){
        .limit = field_int(faults, map, "backoffLimitCount", 0, INT32_MAX, default_limit),
        .base_ms = SECOND_MS * field_int(faults, map, "backoffBaseSeconds", 0, INT32_MAX, 60),
        .max_ms =
            SECOND_MS * field_int(faults, map, "backoffMaxSeconds", 0, INT32_MAX, default_max_s)};
}

void kueue_read_provisioning_config(struct kueue_object *object, struct faults *faults)
{
    const struct tree *spec = object->spec ? object->spec : object->at;
    struct provisioning_config *config = &object->provisioning;
    kueue_check_keys(faults, object->spec,
                     WORDS("provisioningClassName", "parameters", "managedResources",
                           "retryStrategy", "podSetUpdates", "podSetMergePolicy"));
    config->class_name = atom_new(field_required(faults, spec, "provisioningClassName"));
    if (value_bounded(faults, tree_get(spec, "parameters"), ENTRIES_MAX))
        field_labels(faults, spec, "parameters", &config->parameters);
    if (value_bounded(faults, tree_get(spec, "managedResources"), ENTRIES_MAX))
        field_atoms(faults, spec, "managedResources", &config->resources);
    const struct tree *retry =
        kueue_read_section(faults, spec, "retryStrategy",
                           WORDS("backoffLimitCount", "backoffBaseSeconds", "backoffMaxSeconds"));
    config->retries = kueue_read_retries(faults, retry, 3, 1800);
    const struct tree *updates =
        kueue_read_section(faults, spec, "podSetUpdates", WORDS("nodeSelector"));
    TREE_EACH (entry,
               value_bounded(faults, field_maps(faults, updates, "nodeSelector"), ENTRIES_MAX)) {
        const char *key = field_required(faults, entry, "key");
        kueue_check_keys(faults, entry, WORDS("key", "valueFromProvisioningClassDetail"));
        if (labels_lookup(&config->selectors, key))
            fault(faults, entry, "repeats the key %.100s; keep one", key);
        else
            labels_add(&config->selectors, key,
                       field_required(faults, entry, "valueFromProvisioningClassDetail"));
    }
    if (tree_get(spec, "podSetMergePolicy"))
        config->merges =
            1 + field_choice(
                    faults, spec, "podSetMergePolicy",
                    WORDS("IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"), 0);
}

static bool has_flavor(const struct queue_spec *queue, atom_t flavor)
{
    return VEC_FIND(group, &queue->groups, atoms_have(&group->flavors, flavor));
}

static struct queue_check *add_check(struct kueue_object *queue, struct faults *faults,
                                     const struct tree *at, const char *name)
{
    if (VEC_FIND(check, &queue->checks, text_equal(check->name, name)))
        fault(faults, at, "names the admission check %.100s twice; keep one", name);
    VEC_PUSH(&queue->checks, {atom_new(name)});
    return &queue->checks.items[queue->checks.count - 1];
}

void kueue_read_queue_checks(struct kueue_object *queue, struct faults *faults)
{
    const struct tree *strategy = kueue_read_section(faults, queue->spec, "admissionChecksStrategy",
                                                     WORDS("admissionChecks"));
    TREE_EACH (
        name, value_bounded(faults, field_list(faults, queue->spec, "admissionChecks"), CHECKS_MAX))
        add_check(queue, faults, name, text_or(value_text(faults, name), ""));
    TREE_EACH (rule,
               value_bounded(faults, field_maps(faults, strategy, "admissionChecks"), CHECKS_MAX)) {
        struct queue_check *check =
            add_check(queue, faults, rule, field_required(faults, rule, "name"));
        kueue_check_keys(faults, rule, WORDS("name", "onFlavors"));
        if (value_bounded(faults, tree_get(rule, "onFlavors"), ENTRIES_MAX))
            field_atoms(faults, rule, "onFlavors", &check->flavors);
        /* A misspelt flavor would otherwise let work start without the check. */
        VEC_EACH (flavor, &check->flavors) {
            if (!has_flavor(&queue->queue, *flavor))
                fault(faults, tree_get(rule, "onFlavors"),
                      "names %.100s, which is not in resourceGroups; correct or remove it",
                      *flavor);
        }
    }
}

void kueue_list_check(const struct kueue_loading *loading, const struct kueue_object *object,
                      struct listing *listing)
{
    const char *controller = tree_text(tree_get(object->spec, "controllerName"));
    const struct kueue_object *config =
        kueue_find_sound(loading, KUEUE_PROVISIONING_CONFIG, object->parent);
    const struct tree *active =
        tree_find(tree_at(object->at, "status.conditions"), "type", "Active");
    listing->is_provisioning = text_equal(controller, PROVISIONING_CONTROLLER);
    if (text_equal(controller, KUEUE_GROUP "/multikueue"))
        listing_note_problem(listing, "Unsupported",
                             "it belongs to MultiKueue, which monoq does not run; remove the "
                             "check, or set leave_to_kueue");
    else if (listing->is_provisioning && config)
        listing->provisioning = provisioning_config_copy(&config->provisioning);
    else if (listing->is_provisioning && object->parent)
        listing_note_problem(listing, "BadParametersRef",
                             "there is no usable ProvisioningRequestConfig %s; create it",
                             object->parent);
    else if (listing->is_provisioning)
        listing_note_problem(listing, "BadParametersRef",
                             "its parameters name no ProvisioningRequestConfig of " KUEUE_GROUP
                             "; correct them");
    /* No controller can set a condition on an object that is only in a file. */
    else if (object->origin == ORIGIN_CLUSTER &&
             !text_equal(tree_text(tree_get(active, "status")), "True"))
        listing_note_problem(listing, "NotActive",
                             "its controller %.200s has not set the condition Active to True",
                             controller);
}

static void add_flavors(const struct queue_spec *queue, const struct queue_check *check,
                        atoms_t *flavors)
{
    VEC_EACH (group, &queue->groups) {
        VEC_EACH (flavor, &group->flavors) {
            if (queue_check_covers(check, *flavor) && !atoms_have(flavors, *flavor))
                atoms_add(flavors, *flavor);
        }
    }
}

void kueue_close_flavors(const struct kueue_loading *loading, struct kueue_object *object)
{
    struct queue_spec *queue = &object->queue;
    VEC_EACH (check, &object->checks) {
        const struct listing *found = map_get(&loading->policy->directory.checks, check->name);
        if (!found)
            check->problem = xasprintf("there is no AdmissionCheck %.253s; create it", check->name);
        else if (found->problem)
            check->problem =
                xasprintf("AdmissionCheck %s is inactive: %s", check->name, found->problem);
        add_flavors(queue, check, &queue->checked_flavors);
        if (check->problem)
            add_flavors(queue, check, &queue->closed_flavors);
    }
}

void kueue_list_queue_checks(const struct kueue_loading *loading, struct kueue_object *object,
                             struct listing *listing)
{
    const struct queue_spec *queue = &object->queue;
    bool has_open_flavor = VEC_FIND(group, &queue->groups,
                                    atoms_first_missing(&queue->closed_flavors, &group->flavors));
    listing->checks = object->checks;
    object->checks = (queue_checks_t){0};
    VEC_EACH (check, &listing->checks) {
        if (check->problem && has_open_flavor)
            kueue_warn(loading, object, object->at, "admits nothing in some flavors: %s",
                       check->problem);
        else if (check->problem)
            listing_note_problem(listing,
                                 map_get(&loading->policy->directory.checks, check->name)
                                     ? "AdmissionCheckInactive"
                                     : "AdmissionCheckNotFound",
                                 "%s", check->problem);
    }
}
