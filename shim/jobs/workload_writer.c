/* Writes Workloads and their ProvisioningRequests, one write for each job at a time. They have
 * their own queues and only a few of the cluster's slots, so a backlog of them delays nothing else.
 */
#include "base/os/log.h"
#include "base/text.h"
#include "shim/jobs/admission_checks.h"
#include "shim/jobs/job.h"
#include "shim/jobs/provisioning.h"

enum {
    IN_FLIGHT_MAX = 12,
    COMPARED_IN_A_STEP_MAX = 200,
    RETRY_FIRST_MS = SECOND_MS,
    ECHO_PATIENCE_MS = 30 * SECOND_MS, /* How long a write may take to come back on the watch. */
    RETRY_MAX_MS = 5 * MINUTE_MS,
};

const char *workload_served_version(const struct shim *shim, enum kind kind)
{
    const struct cluster *cluster = shim->cluster;
    if (shim->store.unreadable[kind])
        return NULL;
    return cluster->served_version ? cluster->served_version(cluster, kind)
                                   : kinds[kind].api_version;
}

/* Whether a decision waits for the Workload, or a restart would lose something without it. */
static bool is_urgent(const struct shim *shim, const struct job_workload *own)
{
    return workload_progress(own)->deactivation || workload_progress(own)->readiness.timeouts ||
           workload_progress(own)->readiness.phase != PODS_UNWATCHED ||
           (own->seen && own->seen->facts.common->checks) || checks_next(shim, own->job, NULL);
}

static void unqueue(struct shim *shim, struct job_workload *own)
{
    worklist_remove(&shim->workloads.urgent, &own->unsent);
    worklist_remove(&shim->workloads.unsent, &own->unsent);
}

static void queue_in(struct shim *shim, struct worklist *list, struct job_workload *own)
{
    if (!worklist_has(list, &own->unsent))
        unqueue(shim, own);
    worklist_append(list, &own->unsent);
}

void workload_queue(struct shim *shim, struct job_workload *own)
{
    if (shim->closing || !shim->policy || shim->options.dry_run || shim->policy->leave_to_kueue)
        return;
    if (is_urgent(shim, own))
        queue_in(shim, &shim->workloads.urgent, own);
    else if (!shim->options.simulated && !shim->is_diverted) /* Nothing would read it there. */
        queue_in(shim, &shim->workloads.unsent, own);
}

void workload_forget_sent(struct job_workload *own)
{
    if (own->writing)
        own->writing->sent = 0;
}

static void end_writing(struct shim *shim, struct job_workload *own)
{
    struct workload_writing *writing = own->writing;
    if (!writing)
        return;
    timer_cancel(&shim->timers, &writing->retry);
    shim->workloads.in_flight -= writing->is_in_flight;
    atom_drop(writing->fault);
    free(writing);
    own->writing = NULL;
}

void workload_stop_writing(struct shim *shim, struct job_workload *own)
{
    unqueue(shim, own);
    end_writing(shim, own);
}

void workload_describe_fault(const struct shim *shim, const struct job *job, struct buffer *message)
{
    if (!workload_served_version(shim, KIND_WORKLOAD))
        buffer_add(message, "; checks are answered in a Workload, and monoq cannot list those: "
                            "install Kueue's definition, or that of `monoq crds --kueue`");
    else if (!workload_can_describe(job))
        buffer_printf(message,
                      "; checks are answered in a Workload, which holds at most %d pod sets: use "
                      "fewer",
                      WORKLOAD_POD_SETS_MAX);
    else if (workload_fault(job->workload))
        buffer_printf(message, "; a write for its Workload failed: %s",
                      workload_fault(job->workload));
}

struct workload_write workload_deletion(const struct object *object)
{
    struct tree *options = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(options, "preconditions"), "uid", object->uid);
    return (struct workload_write){VERB_DELETE, object->kind, object->name, .body = options};
}

static struct workload_write first_write(const struct shim *shim, const struct job *job)
{
    if (!workload_local_queue(job) || job_ending_of(job) || !workload_can_describe(job))
        return (struct workload_write){0};
    SCOPED_TEXT char *name = workload_name(job);
    /* The name has a hash of the job's uid, so this one was the job's until it lost its owner. */
    const struct kueue_workload *stray =
        store_find(&shim->store, KIND_WORKLOAD, job->object.namespace, name);
    if (stray)
        return workload_deletion(&stray->object);
    return (struct workload_write){VERB_CREATE, KIND_WORKLOAD,
                                   .body = workload_manifest(shim, job)};
}

/* The spec goes first, since the status vouches for it; see shim/jobs/admission_checks.h. */
static struct workload_write next_write(const struct shim *shim, const struct job *job)
{
    const struct kueue_workload *seen = job->workload->seen;
    if (job->facts.is_deleted || (seen && seen->facts.common->is_terminating))
        return (struct workload_write){0};
    if (!seen)
        return first_write(shim, job);
    struct workload_write write = {VERB_PATCH, KIND_WORKLOAD, seen->object.name};
    if (!job_ending_of(job) && (!workload_local_queue(job) || seen->facts.common->is_finished)) {
        /* A job that monoq never queued, such as one of MultiKueue, keeps what it has. */
        return job->workload->was_queued ? workload_deletion(&seen->object)
                                         : (struct workload_write){0};
    }
    if (!job_ending_of(job) && (write.body = workload_spec_patch(shim, job)))
        return write;
    write.subresource = "status";
    write.body = seen->facts.common->is_finished ? NULL : workload_status_patch(shim, job);
    return write.body ? write : provisioning_next_write(shim, job);
}

static void try_again(struct timer *timer, void *context)
{
    struct workload_writing *writing = CONTAINER_OF(timer, struct workload_writing, retry);
    writing->sent = 0;
    workload_queue(context, writing->own);
}

static void note_fault(struct shim *shim, struct job_workload *own, const char *message)
{
    struct object *job = &own->job->object;
    SCOPED_TEXT char *text = message ? xstrndup(message, text_fit(message, 400)) : NULL;
    if (text && !own->writing->fault) {
        log_limited(LOG_WARNING, "a write for the Workload of %s %s failed: %s",
                    kinds[job->kind].name, job->key, text);
        outbox_event(shim, job, EVENT_WARNING, "WorkloadNotWritten",
                     "A write for its Workload failed: %s", text);
    }
    if (atom_assign(&own->writing->fault, text))
        store_touch(&shim->store, job);
}

static void on_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct job_workload *own = ((struct job *)object)->workload;
    struct workload_writing *writing = own->writing;
    bool is_invalid = reply->status == 400 || reply->status == 413 || reply->status == 422;
    writing->is_in_flight = false;
    shim->workloads.in_flight--;
    /* After a conflict or a deletion, the watch delivers the change. */
    if (reply_ok(reply) || reply->status == 409 || reply->status == 404) {
        note_fault(shim, own, NULL);
        writing->failures = 0;
    } else if (is_invalid && !own->trims_templates) {
        own->trims_templates = true;
        writing->sent = 0;
    } else {
        if (reply->status / 100 == 4)
            note_fault(shim, own, reply->message);
        timer_set(&shim->timers, &writing->retry,
                  shim->now_ms + backoff_ms(writing->failures, RETRY_FIRST_MS, RETRY_MAX_MS),
                  try_again);
        writing->failures += writing->failures < UINT8_MAX;
    }
    workload_queue(shim, own);
}

static void send_next(struct shim *shim, struct job_workload *own)
{
    struct object *job = &own->job->object;
    unqueue(shim, own);
    struct workload_writing *writing = own->writing;
    if (job->gone || (writing && (writing->is_in_flight ||
                                  (writing->failures && timer_is_set(&writing->retry)))))
        return;
    struct workload_write write = next_write(shim, own->job);
    SCOPED_TREE struct tree *body = write.body;
    if (!body) {
        if (writing)
            note_fault(shim, own, NULL);
        end_writing(shim, own);
        return;
    }
    if (!writing) {
        writing = own->writing = xcalloc(1, sizeof *writing);
        writing->own = own;
    }
    uint64_t hash = tree_hash_without(body, "lastTransitionTime");
    /* Until our own write comes back on the watch, the job still seems to need it. */
    if (hash == writing->sent) {
        if (!timer_is_set(&writing->retry) && !shim->is_diverted)
            timer_set(&shim->timers, &writing->retry, shim->now_ms + ECHO_PATIENCE_MS, try_again);
        return;
    }
    timer_cancel(&shim->timers, &writing->retry);
    writing->sent = hash;
    writing->is_in_flight = true;
    shim->workloads.in_flight++;
    outbox_send(shim, write.verb,
                &(struct object){write.kind, .namespace = job->namespace, .name = write.name},
                write.subresource, body, job, on_reply);
}

/* Looks at all jobs again if a definition has come or gone, or Kueue has been replaced. */
static void follow_cluster(struct shim *shim)
{
    bool writes = !shim->policy->leave_to_kueue;
    const char *versions[] = {writes ? workload_served_version(shim, KIND_WORKLOAD) : NULL,
                              workload_served_version(shim, KIND_PROVISIONING_REQUEST)};
    if (!memcmp(versions, shim->workloads.versions, sizeof versions))
        return;
    bool is_first = !shim->workloads.generation++;
    memcpy(shim->workloads.versions, versions, sizeof versions);
    if (!is_first)
        jobs_reconsider(shim, true);
}

bool workloads_send(struct shim *shim)
{
    struct workloads *all = &shim->workloads;
    follow_cluster(shim);
    for (size_t count = 0; all->in_flight < IN_FLIGHT_MAX && outbox_has_spare_room(shim); count++) {
        struct job_workload *own = WORKLIST_FIRST(all->urgent.count ? &all->urgent : &all->unsent,
                                                  struct job_workload, unsent);
        if (!own || count == COMPARED_IN_A_STEP_MAX)
            return own != NULL;
        if (all->versions[0])
            send_next(shim, own);
        else
            unqueue(shim, own);
    }
    return false;
}
