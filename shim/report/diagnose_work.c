#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/apps/governance.h"
#include "shim/apps/queue_request.h"
#include "shim/apps/takeover.h"
#include "shim/jobs/job.h"
#include "shim/jobs/workload.h"
#include "shim/report/diagnosis.h"

#define KUBE_SCHEDULER "default-scheduler"

bool scheduler_is_peer(const char *name)
{
    return words_find(WORDS("yunikorn", "volcano", "kai-scheduler"), name) >= 0;
}

static struct subject subject_of(const struct object *object)
{
    return (struct subject){kinds[object->kind].name, object->namespace, object->name};
}

static char *act_on(const struct diagnosis *diagnosis, const char *verb,
                    const struct object *object, const char *rest)
{
    return findings_kubectl(&diagnosis->findings, verb, object->kind, object->namespace,
                            object->name, rest);
}

/* Replicas share their faults, and the owner's template is where to mend them. */
static const struct object *top_of(const struct shim *shim, const struct pod *pod)
{
    struct inheritance owners = pod_owners(shim, pod);
    return owners.count ? owners.chain[owners.count - 1].object : &pod->object;
}

static char *add_scheduler_name(const struct diagnosis *diagnosis, const struct shim *shim,
                                atom_t scheduler)
{
    SCOPED_BUFFER struct buffer setting = {0};
    buffer_add(&setting, "scheduler_names = [");
    VEC_EACH (name, &shim->policy->scheduler_names)
        buffer_printf(&setting, "\"%s\", ", *name);
    buffer_printf(&setting, "\"%s\"];", scheduler);
    return diagnosis_set(diagnosis, setting.data);
}

/* It follows takeover_advice. */
static void add_left_by_kueue(struct diagnosis *diagnosis, const struct shim *shim,
                              const struct object *object, atom_t scheduler, const char *state)
{
    struct findings *findings = &diagnosis->findings;
    struct subject subject = subject_of(object);
    if (!shim->policy->replaces_kueue)
        findings_add(findings, SEVERITY_ERROR, "stranded", subject,
                     diagnosis_set(diagnosis, "replace_kueue = true;"),
                     "%s, and Kueue does not run. monoq takes it over once %s", state,
                     shim->policy->awaits_kueue ? "Kueue's webhooks are deleted"
                                                : "monoq.conf has replace_kueue = true");
    else if (text_equal(scheduler, KUBE_SCHEDULER))
        findings_add(
            findings, SEVERITY_ERROR, "stranded", subject,
            findings_command(findings,
                             "kubectl label --overwrite namespace %s " MONOQ "scheduling=enabled",
                             object->namespace),
            "%s, and monoq takes it over only once its webhook covers the namespace", state);
    else
        findings_add(findings, SEVERITY_ERROR, "stranded", subject,
                     add_scheduler_name(diagnosis, shim, scheduler),
                     "%s, and monoq takes it over only once scheduler_names has %s", state,
                     scheduler);
}

/* Once Kueue has stopped, deleting its webhooks is the one cure for all that it has left. */
static bool is_kueues_concern(const struct diagnosis *diagnosis, const struct shim *shim)
{
    return shim->policy->awaits_kueue || (diagnosis->kueue_runs && !shim->policy->replaces_kueue);
}

static bool is_gone(const struct diagnosis *diagnosis, struct shim *shim, atom_t scheduler)
{
    if (text_equal(scheduler, KUBE_SCHEDULER) || shim_takes_scheduler(shim, scheduler))
        return false;
    /* The Deployment of a scheduler that monoq does not know is usually named after it. */
    return !VEC_ANY(name, &diagnosis->running_schedulers,
                    *name == scheduler ||
                        (!scheduler_is_peer(scheduler) && strstr(*name, scheduler)));
}

static void add_scheduler_gone(struct diagnosis *diagnosis, const struct shim *shim,
                               enum severity severity, const struct object *object,
                               atom_t scheduler, const char *state)
{
    findings_add(&diagnosis->findings, severity, "scheduler", subject_of(object),
                 add_scheduler_name(diagnosis, shim, scheduler),
                 "%s the scheduler %s, and no Deployment of that runs. If it is gone, add its name "
                 "to scheduler_names in monoq.conf",
                 state, scheduler);
}

static void add_reason(struct diagnosis *diagnosis, const struct object *object, enum reason reason,
                       const char *message)
{
    bool lacks_queue = reason == REASON_APPLICATION_REJECTED || reason == REASON_QUEUE_MISMATCH ||
                       reason == REASON_APPLICATION_NOT_FOUND;
    if (lacks_queue || reason == REASON_UNSUPPORTED)
        findings_add(&diagnosis->findings, SEVERITY_ERROR, lacks_queue ? "queue" : "unsupported",
                     subject_of(object), act_on(diagnosis, "edit", object, ""),
                     "it would never start: %s", message);
}

static void diagnose_waiting_pod(struct diagnosis *diagnosis, struct shim *shim,
                                 const struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    const struct object *top = top_of(shim, pod);
    if (common->leftovers & GATE_OF_KUEUE && !is_kueues_concern(diagnosis, shim) &&
        (pod->is_foreign || !shim->policy->replaces_kueue))
        add_left_by_kueue(diagnosis, shim, top, common->scheduler, "Kueue has gated it");
    else if (pod->is_foreign && is_gone(diagnosis, shim, common->scheduler))
        /* A scheduler that has answered may run where monoq cannot see it. */
        add_scheduler_gone(diagnosis, shim,
                           pod->facts.reason && !pod->facts.gated &&
                                   !scheduler_is_peer(common->scheduler)
                               ? SEVERITY_WARNING
                               : SEVERITY_ERROR,
                           top, common->scheduler, "it waits for");
    if (common->leftovers & GATE_OF_OTHERS)
        findings_add(&diagnosis->findings, SEVERITY_WARNING, "gated", subject_of(&pod->object),
                     act_on(diagnosis, "edit", &pod->object, ""),
                     "it has a scheduling gate that monoq does not lift. If the controller that "
                     "set it is gone, remove it from spec.schedulingGates");
    add_reason(diagnosis, top, pod->reason, pod->message);
}

static void diagnose_running_pod(struct diagnosis *diagnosis, struct shim *shim,
                                 const struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    const struct application *application = pod->application;
    const struct object *top = top_of(shim, pod);
    if (common->controlled && scheduler_is_peer(common->scheduler) &&
        is_gone(diagnosis, shim, common->scheduler))
        add_scheduler_gone(diagnosis, shim, SEVERITY_WARNING, top, common->scheduler,
                           "it runs, but its next pod would wait for");
    /* A peer that still decides its queue may know the name. */
    if (application && application_refusal(application) &&
        !(application->record->peer && !text_equal(common->scheduler, KUBE_SCHEDULER)))
        findings_add(&diagnosis->findings,
                     !pod->is_foreign || application->request->name ? SEVERITY_ERROR
                                                                    : SEVERITY_WARNING,
                     "queue", subject_of(top), act_on(diagnosis, "edit", top, ""),
                     "it runs outside all quota, and its next pod would not start: %s",
                     application_refusal(application));
}

static void diagnose_pod(struct diagnosis *diagnosis, struct shim *shim, const struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    if (facts->terminating && facts->common->leftovers & FINALIZER_OF_KUEUE &&
        !shim->policy->replaces_kueue && !is_kueues_concern(diagnosis, shim))
        add_left_by_kueue(diagnosis, shim, &pod->object, facts->common->scheduler,
                          "Kueue's finalizer keeps it from being deleted");
    if (!pod_is_live(pod) || facts->terminating || facts->is_demand || facts->common->is_mirror)
        return;
    if (facts->node)
        diagnose_running_pod(diagnosis, shim, pod);
    else
        diagnose_waiting_pod(diagnosis, shim, pod);
}

/* A job that has run and has no Workload was suspended by a person, and one that is marked by
 * monoq's webhook. */
static bool waits_for_kueue(const struct shim *shim, const struct job *job)
{
    if (!job->facts.is_suspended || (job->mode && job->is_ours))
        return false;
    struct inheritance owners = job_and_owners(shim, job);
    return workload_is_of_kueue(job) ||
           (job->facts.is_untouched && !job->facts.is_marked && !job->facts.has_unknown_owner &&
            job_queue_request(shim, job, &owners).is_local_queue);
}

static void diagnose_job(struct diagnosis *diagnosis, struct shim *shim, struct job *job)
{
    if (!job->facts.source || job->facts.has_other_manager ||
        (!job->mode && job_and_owners(shim, job).count > 1 && !job->facts.is_suspended))
        return;
    if (!job->sets.count && job->facts.is_suspended)
        job_read_sets(shim, job, false);
    const struct job_set *foreign =
        VEC_FIND(set, &job->sets, !shim_takes_scheduler(shim, set->facts.common->scheduler));
    atom_t scheduler = foreign ? foreign->facts.common->scheduler : NULL;
    bool is_covered = !foreign || takeover_covers(shim, job->object.namespace, scheduler);
    if (waits_for_kueue(shim, job) && !is_kueues_concern(diagnosis, shim) &&
        !(shim->policy->replaces_kueue && is_covered))
        add_left_by_kueue(diagnosis, shim, &job->object, scheduler,
                          "it is suspended until Kueue admits it");
    else if (foreign && !job_next_pod(job, NULL) && is_gone(diagnosis, shim, scheduler))
        add_scheduler_gone(diagnosis, shim, SEVERITY_ERROR, &job->object, scheduler,
                           "it waits for");
    add_reason(diagnosis, &job->object, job->reason, job->message);
}

void diagnose_work(struct diagnosis *diagnosis, struct shim *shim)
{
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod)
        diagnose_pod(diagnosis, shim, pod);
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++) {
        MAP_EACH (job, &shim->store.objects[kind], struct job)
            diagnose_job(diagnosis, shim, job);
    }
}

void diagnose_event(struct diagnosis *diagnosis, const struct shim *shim, const struct tree *event)
{
    const char *reason = tree_text_at(event, "reason");
    const struct tree *about = tree_get(event, "regarding");
    bool is_of_queue =
        words_find(WORDS("QueueOverridden", "QueueIgnored", "QueueLabelsDisagree"), reason) >= 0;
    bool is_ignored =
        words_find(WORDS("FeatureIgnored", "InvalidTaskGroups", "BudgetNotCounted"), reason) >= 0;
    enum kind kind = kind_find(tree_text_at(about, "apiVersion"), tree_text_at(about, "kind"));
    const struct object *object =
        (is_of_queue || is_ignored) && kind < KIND_WATCHED_COUNT
            ? store_find(&shim->store, kind, tree_text_at(about, "namespace"),
                         tree_text_at(about, "name"))
            : NULL;
    if (!object)
        return;
    if (kind == KIND_POD)
        object = top_of(shim, (const struct pod *)object);
    findings_add(&diagnosis->findings, SEVERITY_WARNING, is_of_queue ? "queue" : "ignored",
                 subject_of(object), act_on(diagnosis, "edit", object, ""), "%s",
                 tree_text_at(event, "note"));
}
