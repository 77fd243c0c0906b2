#include "shim/jobs/provisioning.h"

#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/jobs/admission_checks.h"
#include "shim/jobs/job.h"
#include "shim/store/template.h"

#define AUTOSCALING "autoscaling.x-k8s.io/"

/* A ProvisioningRequest or a PodTemplate. */
struct provisioning_object {
    struct object object;
    struct provisioning_facts {
        struct owner_reference workload;
        bool is_terminating;
        struct tree *spec, *status;
    } facts;
    struct dependency on_workload;
};

static void read_object(const struct reading *reading, void *facts)
{
    struct provisioning_facts *kept = facts;
    const struct tree *owner = object_controller(reading->object);
    if (kind_find(tree_text_at(owner, "apiVersion"), tree_text_at(owner, "kind")) != KIND_WORKLOAD)
        return;
    kept->workload = (struct owner_reference){KIND_WORKLOAD, atom_new(tree_text_at(owner, "name")),
                                              atom_new(tree_text_at(owner, "uid"))};
    kept->is_terminating = tree_get(reading->metadata, "deletionTimestamp");
    kept->spec = tree_add_copy(NULL, NULL, reading->spec);
    kept->status = tree_add_copy(NULL, NULL, reading->status);
}

static void clear_object(void *facts)
{
    struct provisioning_facts *kept = facts;
    owner_reference_clear(&kept->workload);
    tree_free(kept->spec);
    tree_free(kept->status);
}

static void apply_object(struct shim *shim, struct object *object)
{
    struct provisioning_object *own = (struct provisioning_object *)object;
    atom_t name = own->facts.workload.name;
    struct kueue_workload *workload =
        store_find(&shim->store, KIND_WORKLOAD, object->namespace, name);
    dependency_set(shim, &own->on_workload, object, KIND_WORKLOAD, object->gone ? NULL : name);
    if (!workload || !workload->job)
        return;
    if (object->gone)
        workload_forget_sent(workload->job->workload); /* Making it again is the same write. */
    workload_queue(shim, workload->job->workload);
    store_touch(&shim->store, &workload->job->object);
}

const struct handler provisioning_handler = {HANDLER_OF(struct provisioning_object), read_object,
                                             clear_object, apply_object};

static const struct provisioning_config *config_of(const struct shim *shim,
                                                   const struct tree *entry)
{
    const struct listing *check =
        map_get(&shim->policy->directory.checks, text_or(tree_text_at(entry, "name"), ""));
    return check ? check->provisioning : NULL;
}

static char *request_name(const struct job *job, const struct tree *entry)
{
    return workload_shorten_name(xasprintf("%s-%s-%lld", job->workload->seen->object.name,
                                           tree_text_at(entry, "name"),
                                           (long long)status_number(entry, "retryCount") + 1));
}

static int64_t count_to_ask_for(const struct provisioning_config *config, const struct job *job,
                                const struct job_set *set)
{
    const resources_t *request = &set->facts.common->requirements->request,
                      *charge = requirements_charge(job_set_requirements(set));
    const struct job_assignment *assignment = job_assignment_of(job, set->name);
    bool is_managed = !config->resources.count || VEC_FIND(name, &config->resources,
                                                           resources_get(request, *name) > 0 ||
                                                               resources_get(charge, *name) > 0);
    return is_managed && assignment ? assignment->count : 0;
}

static void add_flavor(const struct shim *shim, atom_t name, struct tree *template)
{
    const struct flavor *flavor = VEC_FIND(each, &shim->policy->core.flavors, each->name == name);
    if (!flavor)
        return;
    VEC_EACH (label, &flavor->node_labels)
        tree_set_text(tree_ensure(template, "spec.nodeSelector", TREE_MAP), label->key,
                      label->value);
    TREE_EACH (each, tree_get(map_get(&shim->policy->flavor_tolerations, name), "tolerations"))
        tree_add_copy(tree_ensure(template, "spec.tolerations", TREE_LIST), NULL, each);
}

/* Operators add images and volumes as they make a pod, and the API server refuses a PodTemplate
 * that lacks them. Neither an image nor a mount bears on which node is bought. */
static void complete_container(struct tree *container, const struct tree *volumes)
{
    if (text_is_empty(tree_text_at(container, "image")))
        tree_set_text(container, "image", "pause");
    for (const char *const *key = WORDS("volumeMounts", "volumeDevices"); *key; key++) {
        TREE_EACH (mount, tree_get(container, *key)) {
            if (!tree_find(volumes, "name", tree_text_at(mount, "name"))) {
                tree_unset(container, *key);
                break;
            }
        }
    }
}

static struct tree *template_in_flavors(const struct shim *shim, const struct job *job,
                                        const struct job_set *set, const struct tree *pod)
{
    struct tree *template = workload_template(pod);
    for (const char *const *path = WORDS("spec.containers", "spec.initContainers"); *path; path++) {
        TREE_EACH (container, tree_at(template, *path))
            complete_container(container, tree_at(template, "spec.volumes"));
    }
    /* The autoscaler does not give a template the defaults that its pods will get. */
    template_apply_defaults(shim, job->object.namespace, template);
    const labels_t *flavors = &job_assignment_of(job, set->name)->flavors;
    VEC_EACH (flavor, flavors) {
        if (labels_is_first_with_value(flavors, flavor))
            add_flavor(shim, flavor->value, template);
    }
    return template;
}

/* The hash is equal for the templates of pod sets that may be asked for as one. */
static uint64_t merge_key(const struct provisioning_config *config, const struct tree *template)
{
    if (config->merges != MERGES_SAME_REQUIREMENTS)
        return tree_hash(template);
    const struct tree *spec = tree_get(template, "spec");
    SCOPED_TREE struct tree *needs = tree_add_map(NULL, NULL);
    for (const char *const *key =
             WORDS("resources", "nodeSelector", "tolerations", "affinity", "resourceClaims");
         *key; key++)
        tree_add_copy(needs, *key, tree_get(spec, *key));
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        TREE_EACH (container, tree_get(spec, *key))
            tree_add_copy(tree_add_map(tree_ensure(needs, *key, TREE_LIST), NULL), "requests",
                          tree_at(container, "resources.requests"));
    }
    return tree_hash(needs);
}

static struct tree *add_object(const struct shim *shim, const struct job *job, enum kind kind,
                               const char *name, struct tree *plan)
{
    SCOPED_TREE struct tree *object =
        workload_new_object(shim, kind, name, &job->workload->seen->object);
    return tree_add_copy(plan, NULL, object);
}

/* Adds the PodTemplates to `plan`, and their names and counts to `pod_sets`. */
static void plan_templates(const struct shim *shim, const struct job *job,
                           const struct provisioning_config *config, const char *request,
                           struct tree *plan, struct tree *pod_sets)
{
    VEC(struct asked {
        uint64_t key;
        struct tree *pod_set;
    }) asked = {0};
    SCOPED_TREE struct tree *pods = job_templates(job);
    const struct tree *pod = tree_first(pods);
    for (size_t i = 0; pod && i < job->sets.count; i++, pod = pod->next) {
        const struct job_set *set = &job->sets.items[i];
        int64_t count = count_to_ask_for(config, job, set);
        if (!count)
            continue;
        SCOPED_TREE struct tree *template = template_in_flavors(shim, job, set, pod);
        uint64_t key = merge_key(config, template);
        const struct asked *twin = VEC_FIND(each, &asked, config->merges && each->key == key);
        struct tree *pod_set = twin ? twin->pod_set : tree_add_map(pod_sets, NULL);
        tree_set_int(pod_set, "count", status_number(pod_set, "count") + count);
        if (twin)
            continue;
        SCOPED_TEXT char *name = workload_shorten_name(
            xasprintf("ppt-%s-%s", request, workload_pod_set_name(set->name).text));
        tree_add_text(tree_add_map(pod_set, "podTemplateRef"), "name", name);
        tree_add_copy(add_object(shim, job, KIND_POD_TEMPLATE, name, plan), "template", template);
        VEC_PUSH(&asked, {key, pod_set});
    }
    VEC_CLEAR(&asked);
}

static struct tree *parameters_of(const struct provisioning_config *config, const struct job *job)
{
    struct tree *parameters = tree_add_map(NULL, NULL);
    VEC_EACH (each, &config->parameters)
        tree_set_text(parameters, each->key, each->value);
    VEC_EACH (each, job->facts.common->provisioning_parameters)
        tree_set_text(parameters, each->key, each->value);
    return parameters;
}

/* Adds the manifests that one check needs to `plan`, the request after its templates. */
static void plan_request(const struct shim *shim, const struct job *job, const struct tree *entry,
                         struct tree *plan)
{
    const struct provisioning_config *config = config_of(shim, entry);
    if (!config)
        return;
    SCOPED_TEXT char *name = request_name(job, entry);
    SCOPED_TREE struct tree *spec = tree_add_map(NULL, NULL),
                            *parameters = parameters_of(config, job);
    tree_add_text(spec, "provisioningClassName", config->class_name);
    tree_add_copy(spec, "parameters", parameters);
    plan_templates(shim, job, config, name, plan, tree_add_list(spec, "podSets"));
    if (tree_first(tree_get(spec, "podSets")))
        tree_add_copy(add_object(shim, job, KIND_PROVISIONING_REQUEST, name, plan), "spec", spec);
}

static bool is_owned(const struct provisioning_object *own, const struct job *job)
{
    return text_equal(own->facts.workload.uid, job->workload->seen->object.uid);
}

static void set_state(const struct shim *shim, struct tree *entry, const char *state,
                      const char *message)
{
    if (!text_equal(tree_text_at(entry, "state"), state))
        tree_set_text(entry, "lastTransitionTime", timestamp_format(shim->now_ms).text);
    if (!text_equal(state, "Ready"))
        tree_unset(entry, "podSetUpdates");
    tree_set_text(entry, "state", state);
    tree_set_text(entry, "message", message);
}

static void set_state_by(const struct shim *shim, struct tree *entry, const char *state,
                         const char *request, const struct tree *condition)
{
    const char *text = text_or(tree_text_at(condition, "message"), ""),
               *status = tree_text_at(condition, "status");
    SCOPED_TEXT char *message = xasprintf(
        "ProvisioningRequest %s is %s%s%.*s", request,
        text_equal(status, "True") ? tree_text_at(condition, "type") : "not Provisioned yet",
        *text ? ": " : "", (int)text_fit(text, 1024), text);
    set_state(shim, entry, state, message);
}

static void add_updates(const struct provisioning_config *config, const struct job *job,
                        const struct provisioning_object *request, struct tree *entry)
{
    const struct tree *details = tree_get(request->facts.status, "provisioningClassDetails");
    tree_unset(entry, "podSetUpdates");
    VEC_EACH (set, &job->sets) {
        if (!count_to_ask_for(config, job, set))
            continue;
        struct tree *update = tree_add_map(tree_ensure(entry, "podSetUpdates", TREE_LIST), NULL),
                    *annotations = tree_add_map(update, "annotations");
        tree_add_text(update, "name", workload_pod_set_name(set->name).text);
        tree_add_text(annotations, AUTOSCALING "consume-provisioning-request",
                      request->object.name);
        tree_add_copy(annotations, AUTOSCALING "provisioning-class-name",
                      tree_get(request->facts.spec, "provisioningClassName"));
        VEC_EACH (selector, &config->selectors) {
            if (tree_get(details, selector->value))
                tree_add_copy(tree_ensure(update, "nodeSelector", TREE_MAP), selector->key,
                              tree_get(details, selector->value));
        }
    }
}

static void follow_request(const struct shim *shim, const struct job *job,
                           const struct provisioning_object *request, struct tree *entry)
{
    const struct provisioning_config *config = config_of(shim, entry);
    const char *name = request->object.name;
    const struct tree *status = request->facts.status,
                      *failed = condition_with(status, "Failed", "True"),
                      *revoked = condition_with(status, "CapacityRevoked", "True"),
                      *provisioned = condition_with(status, "Provisioned", "True");
    int64_t retries = status_number(entry, "retryCount");
    if (!failed && !revoked && job->stage != JOB_ADMITTED)
        failed = condition_with(status, "BookingExpired", "True");
    if (failed && retries < config->retries.limit) {
        set_state_by(shim, entry, "Retry", name, failed);
        tree_set_int(
            entry, "requeueAfterSeconds",
            backoff_ms((unsigned)retries, config->retries.base_ms, config->retries.max_ms) /
                SECOND_MS);
    } else if (failed || revoked) {
        set_state_by(shim, entry, "Rejected", name, failed ? failed : revoked);
    } else if (provisioned) {
        set_state_by(shim, entry, "Ready", name, provisioned);
        add_updates(config, job, request, entry);
    } else if (job->stage != JOB_ADMITTED) {
        set_state_by(shim, entry, "Pending", name, condition_with(status, "Provisioned", "False"));
    }
}

void provisioning_answer(const struct shim *shim, const struct job *job, struct tree *entry)
{
    const struct provisioning_config *config = config_of(shim, entry);
    if (!config || words_find(WORDS("Retry", "Rejected"), tree_text_at(entry, "state")) >= 0)
        return;
    SCOPED_TEXT char *name = request_name(job, entry);
    const struct provisioning_object *request =
        store_find(&shim->store, KIND_PROVISIONING_REQUEST, job->object.namespace, name);
    bool is_given =
        shim->options.simulated && !request && text_equal(tree_text_at(entry, "state"), "Ready");
    if (request && is_owned(request, job) && !request->facts.is_terminating)
        follow_request(shim, job, request, entry);
    else if (job->stage == JOB_ADMITTED || is_given)
        return;
    else if (!VEC_FIND(set, &job->sets, count_to_ask_for(config, job, set)))
        set_state(shim, entry, "Ready", "No pod set uses a managed resource");
    else if (!workload_served_version(shim, KIND_PROVISIONING_REQUEST))
        set_state(shim, entry, "Pending",
                  "the cluster has no ProvisioningRequests, or monoq may not list them; turn them "
                  "on in the cluster autoscaler");
    else
        set_state_by(shim, entry, "Pending", name, NULL);
}

static const struct tree *find_in_plan(const struct tree *plan, const struct object *object)
{
    TREE_EACH (manifest, plan) {
        if (text_equal(tree_text_at(manifest, "kind"), kinds[object->kind].name) &&
            text_equal(tree_text_at(manifest, "metadata.name"), object->name))
            return manifest;
    }
    return NULL;
}

/* A request is immutable, so one that the config or the job no longer describes is made again,
 * unless it has brought its nodes. */
static bool is_wanted(const struct provisioning_object *own, const struct job *job,
                      const struct tree *plan)
{
    const struct tree *manifest = find_in_plan(plan, &own->object);
    if (!manifest || !is_owned(own, job))
        return false;
    return own->object.kind == KIND_POD_TEMPLATE ||
           condition_with(own->facts.status, "Provisioned", "True") ||
           tree_hash(own->facts.spec) == tree_hash(tree_get(manifest, "spec"));
}

static const struct provisioning_object *
find_unwanted(const struct shim *shim, const struct job *job, const struct tree *plan)
{
    const struct kueue_workload *workload = job->workload->seen;
    const struct dependents *all =
        workload && shim->store.objects[KIND_POD_TEMPLATE].count +
                        shim->store.objects[KIND_PROVISIONING_REQUEST].count
            ? dependents_find(shim, KIND_WORKLOAD, job->object.namespace, workload->object.name)
            : NULL;
    const struct provisioning_object *found = NULL;
    if (!all)
        return NULL;
    /* A request goes before its templates, which the autoscaler reads. */
    LIST_EACH (own, &all->dependencies, struct provisioning_object, on_workload.link) {
        if (!own->object.gone && !own->facts.is_terminating && !is_wanted(own, job, plan) &&
            (!found || own->object.kind == KIND_PROVISIONING_REQUEST))
            found = own;
    }
    return found;
}

bool provisioning_has_objects(const struct shim *shim, const struct job *job)
{
    return find_unwanted(shim, job, NULL);
}

struct workload_write provisioning_next_write(const struct shim *shim, const struct job *job)
{
    const struct tree *entries = job->workload->seen->facts.common->checks;
    bool is_reserved = job->stage == JOB_QUOTA_RESERVED;
    if (job->stage == JOB_ADMITTED || (is_reserved && !checks_answers_count(shim, job)))
        return (struct workload_write){0};
    SCOPED_TREE struct tree *plan = tree_add_list(NULL, NULL);
    TREE_EACH (entry, is_reserved ? entries : NULL)
        plan_request(shim, job, entry, plan);
    const struct provisioning_object *unwanted = find_unwanted(shim, job, plan);
    if (unwanted)
        return workload_deletion(&unwanted->object);
    bool may_ask = workload_served_version(shim, KIND_PROVISIONING_REQUEST) &&
                   checks_find(job->workload, "Pending");
    TREE_EACH (manifest, may_ask ? plan : NULL) {
        enum kind kind = tree_get(manifest, "spec") ? KIND_PROVISIONING_REQUEST : KIND_POD_TEMPLATE;
        if (!store_find(&shim->store, kind, job->object.namespace,
                        tree_text_at(manifest, "metadata.name")))
            return (struct workload_write){VERB_CREATE, kind, .body = tree_detach(manifest)};
    }
    return (struct workload_write){0};
}
