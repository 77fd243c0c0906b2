#include "shim/apps/placement.h"

#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/apps/kueue_scope.h"
#include "shim/apps/pod_group.h"
#include "shim/apps/shared_record.h"

static const labels_t no_labels;

const struct job *application_leading_job(const struct application *application)
{
    const struct job *job = application_job(application);
    const struct pod *leader = application_leader(application);
    bool is_later = job && leader && !job_gang_is_whole(job->gang) &&
                    leader->facts.created_ms < job->facts.created_ms;
    return is_later ? NULL : job;
}

/* The facts of its oldest pod, or of a template of its job. They borrow, and are zeros if there is
 * neither. */
static struct pod_facts leading_facts(const struct application *application)
{
    const struct job *job = application_leading_job(application);
    const struct pod *leader = application_leader(application);
    if (job && job->sets.count)
        return *POD_FACTS_OF(job->sets.items);
    return leader ? leader->facts : (struct pod_facts){0};
}

/* An operator makes pods under its own account, so the job's stamp says who submitted them. */
static void read_submitter(const struct shim *shim, const struct job *job, struct identity *who)
{
    SCOPED_TREE struct tree *stamp = json_parse_text(job->facts.common->stamp);
    if (shim->options.simulated || !job->facts.owner->has_stale_stamp)
        identity_read(stamp, who);
}

const struct namespace_object *application_namespace(const struct shim *shim,
                                                     const struct application *application)
{
    return store_find(&shim->store, KIND_NAMESPACE, NULL, application->namespace);
}

/* Whether the pod's stamp can be trusted. An edit that the webhook missed keeps the earlier
 * editor's stamp. */
static bool has_sound_stamp(const struct shim *shim, const struct pod *pod)
{
    const struct owner_reference *reference = &pod->facts.common->owner;
    const struct owner *owner = kind_is_workload(reference->kind)
                                    ? owner_find(&shim->store, pod->object.namespace, reference)
                                    : NULL;
    return pod->facts.common->claimed.user &&
           (shim->options.simulated || !owner || !owner->facts->has_stale_stamp);
}

struct identity application_identity(const struct shim *shim, const struct application *application)
{
    const struct application_object *object = application_object_of(application);
    const struct pod *leader = application_leader(application);
    const struct job *job = application_leading_job(application);
    if (!job && leader && leader->facts.common->owner.kind != KIND_POD)
        job = job_above(shim, leader);
    struct identity who = {0};
    if (shim->policy->trust_user_annotation && object && object->facts.claimed.user)
        identity_copy(&who, &object->facts.claimed);
    else if (shim->policy->trust_user_annotation && job && job->facts.common->stamp)
        read_submitter(shim, job, &who);
    else if (shim->policy->trust_user_annotation && leader && has_sound_stamp(shim, leader))
        identity_copy(&who, &leader->facts.common->claimed);
    else if (shim->policy->trust_user_annotation && shim->options.simulated &&
             leading_facts(application).common)
        identity_copy(&who, &leading_facts(application).common->claimed);
    if (!who.user)
        who.user = atom_new(NOBODY);
    return who;
}

/* A job of a kind that Kueue does not know may still make Jobs or pods that it would hold. */
static bool needs_local_queue(const struct shim *shim, const struct application *application)
{
    if (!shim->policy->kueue_scope.needs_label)
        return false;
    const struct job *job = application_leading_job(application);
    const struct pod *leader = application_leader(application);
    if (job) {
        struct inheritance owners = job_and_owners(shim, job);
        if (kueue_needs_label(shim, leading_facts(application).labels, &owners))
            return true;
    }
    if (!leader)
        return false;
    struct inheritance owners =
        owners_find(&shim->store, application->namespace, &leader->facts.common->owner);
    return kueue_needs_label(shim, leader->facts.labels, &owners);
}

struct placement_input application_placement_input(const struct shim *shim,
                                                   const struct application *application,
                                                   const struct identity *who)
{
    const struct namespace_object *namespace = application_namespace(shim, application);
    const struct application_object *object = application_object_of(application);
    struct pod_facts leader = leading_facts(application);
    const labels_t *object_labels = object ? &object->facts.labels : &no_labels;
    return (struct placement_input){
        .who = who,
        .namespace = application->namespace,
        .service_account = leader.common ? leader.common->service_account : NULL,
        .labels = leader.common ? leader.labels : object_labels,
        .namespace_labels = namespace ? &namespace->facts.labels : &no_labels,
        .parent_queue = namespace ? namespace->facts.parent_queue : NULL,
        .has_default_local_queue = kueue_default_request(shim, application->namespace).name != NULL,
        .needs_local_queue = needs_local_queue(shim, application),
        .has_namespace_limit = namespace && (namespace->facts.quota.max.count ||
                                             namespace->facts.quota.max_applications),
    };
}

/* Volcano and KAI put the pods that name no queue into their default one. */
static struct queue_request default_of_scheduler(const struct shim *shim,
                                                 const struct pod_common *pod)
{
    for (enum queue_api api = 0; pod && api < QUEUE_APIS; api++) {
        const struct listing *queue =
            map_get(&shim->policy->queue_objects.by_name[api], queue_apis[api].default_queue);
        if (queue && text_equal(pod->scheduler, queue_apis[api].scheduler))
            return queue_request_for_object(shim, api, queue->name, "schedulerName");
    }
    return (struct queue_request){0};
}

struct queue_request application_queue_request(const struct shim *shim,
                                               const struct application *application,
                                               bool *incomplete)
{
    const struct application_object *object = application_object_of(application);
    const struct pod *leader = application_leader(application);
    if (object && object->facts.queue)
        return (struct queue_request){object->facts.queue, "spec.queue"};
    const struct job *job = application_leading_job(application);
    struct queue_request request = {0};
    if (job) {
        struct inheritance owners = job_and_owners(shim, job);
        const struct pod_group *group = pod_group_of_job(shim, job);
        owners.group = group ? &group->object : NULL;
        owners.group_queue = group ? group->facts.queue : NULL;
        request = job_queue_request(shim, job, &owners);
        *incomplete = owners.incomplete;
    } else if (leader) {
        struct inheritance owners = pod_owners(shim, leader);
        request = queue_request_choose(shim, &leader->facts.common->queues, &owners);
        *incomplete = owners.incomplete;
    }
    struct queue_request local = kueue_default_request(shim, application->namespace);
    if (request.name && !(request.is_default && local.name))
        return request;
    return local.name ? local : default_of_scheduler(shim, leading_facts(application).common);
}

/* Returns the LocalQueue that Kueue's label names, unless a label that outranks it means another
 * queue. Otherwise returns NULL. */
static atom_t named_local_queue(const struct shim *shim, atom_t namespace,
                                const struct queue_request *request)
{
    if (request->is_local_queue)
        return request->name;
    atom_t other = request->outranked_local_queue;
    const struct listing *queue =
        other ? kueue_resolve(shim, namespace, other, &(struct error){0}) : NULL;
    return kueue_is_meant(shim, queue, request->name) ? other : NULL;
}

bool queue_request_resolve(const struct shim *shim, const struct placement_input *input,
                           const struct queue_request *request, bool is_bound,
                           struct record *record, struct error *err)
{
    const struct placement *placement = &shim->policy->placement;
    atom_t named = named_local_queue(shim, input->namespace, request), local_queue = named;
    /* A request for a queue that does not exist is normally refused. A pod that is already bound
     * must be charged somewhere, so it falls to the default LocalQueue. */
    bool takes_default =
        named ? is_bound && !kueue_has_local_queue(shim, input->namespace, named)
              : placement_defers_to_kueue(placement, input) && (is_bound || !placement->strict);
    if (takes_default && input->has_default_local_queue)
        local_queue = kueue_default_request(shim, input->namespace).name;
    const struct listing *listing =
        local_queue ? kueue_resolve(shim, input->namespace, local_queue, err) : NULL;
    SCOPED_TEXT char *queue = local_queue ? xstrdup(listing ? listing->path : NULL)
                                          : placement_choose(placement, shim->core, input, err);
    bool overridden =
        queue && request->name &&
        (named ? local_queue != named
               : !placement_means(placement, shim->core, input, request->name, queue));
    struct queue_view view;
    bool is_configured =
        queue && core_find_queue(shim->core, queue, &view) && view.origin == QUEUE_CONFIGURED;
    if (queue && !overridden && !is_configured && !queue_request_may_create(shim, request, err))
        text_assign(&queue, NULL);
    atom_assign(&record->queue, queue);
    atom_assign(&record->requested, overridden ? request->name : NULL);
    atom_assign(&record->cluster_queue, listing ? listing->name : NULL);
    atom_assign(&record->local_queue, listing ? local_queue : NULL);
    return queue != NULL;
}

void hash_add_text(uint64_t *hash, const char *text)
{
    uint64_t pair[] = {*hash, text ? hash_bytes(text, strlen(text)) : 0};
    *hash = hash_bytes(pair, sizeof pair);
}

static void hash_labels(uint64_t *hash, const labels_t *labels)
{
    VEC_EACH (label, labels) {
        hash_add_text(hash, label->key);
        hash_add_text(hash, label->value);
    }
}

uint64_t placement_input_hash(const struct placement_input *input,
                              const struct queue_request *request, bool has_bound_pod)
{
    uint64_t hash = request->is_local_queue + 2U * has_bound_pod +
                    4U * input->has_default_local_queue + 8U * input->has_namespace_limit +
                    16U * input->needs_local_queue;
    hash_add_text(&hash, input->requested);
    hash_add_text(&hash, request->outranked_local_queue);
    hash_add_text(&hash, input->parent_queue);
    hash_add_text(&hash, input->service_account);
    hash_add_text(&hash, input->who->user);
    VEC_EACH (group, &input->who->groups)
        hash_add_text(&hash, *group);
    hash_labels(&hash, input->labels);
    hash_labels(&hash, input->namespace_labels);
    return hash;
}

char *application_describe_refusal(const struct application *application,
                                   const struct queue_request *request, const char *findings)
{
    if (!request->name && text_equal(findings, NEEDS_LOCAL_QUEUE))
        return xasprintf("application %s names no queue, and %s", application->name, findings);
    if (!request->name)
        return xasprintf("application %s names no queue, and no rule places it: %s. Name one with "
                         "the label " MONOQ "queue",
                         application->name, findings);
    if (request->is_local_queue)
        return xasprintf("application %s cannot have the queue of its %s: %s", application->name,
                         request->spelling, findings);
    bool from_object = text_equal(request->spelling, "spec.queue");
    return xasprintf(
        "application %s cannot have queue %.200s: %s. %s %s, or ask an administrator to %s",
        application->name, request->name, findings,
        from_object ? "Create the Application again with another" : "Correct the",
        request->spelling,
        strstr(findings, "may not submit") ? "add you to the queue's access list"
                                           : "configure the queue");
}

void application_trace_placement(const struct shim *shim, const struct application *application,
                                 rule_observer *observe, void *context)
{
    SCOPED(identity_clear) struct identity who = application_identity(shim, application);
    struct placement_input input = application_placement_input(shim, application, &who);
    input.requested = application_queue_request(shim, application, &(bool){false}).name;
    placement_trace(&shim->policy->placement, shim->core, &input, observe, context);
}

char *application_predict(const struct shim *shim, atom_t namespace, const char *name,
                          const struct application_object *object, bool *is_final)
{
    const struct placement *placement = &shim->policy->placement;
    struct application application = {
        .namespace = namespace, .name = name, .record = &no_record, .request = &no_request};
    struct queue_request request = {object->facts.queue, "spec.queue"};
    if (!request.name && kueue_default_request(shim, namespace).name)
        return NULL;
    SCOPED(identity_clear) struct identity nobody = application_identity(shim, &application);
    struct placement_input input = application_placement_input(
        shim, &application, shim->policy->trust_user_annotation ? &object->facts.claimed : &nobody);
    input.labels = &object->facts.labels;
    input.requested = request.name;
    struct error err;
    SCOPED_TEXT char *queue = placement_choose(placement, shim->core, &input, &err);
    *is_final = application_namespace(shim, &application) &&
                (request.name || !placement_reads(placement, FROM_REQUEST)) &&
                !placement_reads(placement, FROM_LABEL) &&
                !placement_reads(placement, FROM_SERVICE_ACCOUNT);
    return queue ? NULL : application_describe_refusal(&application, &request, err.text);
}
