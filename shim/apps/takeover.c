#include "shim/apps/takeover.h"

#include "base/text.h"
#include "shim/apps/governance.h"
#include "shim/apps/job.h"
#include "shim/apps/pod_group.h"
#include "shim/apps/queue_request.h"

#define KUEUE_PEER "kueue"

bool takeover_covers(const struct shim *shim, atom_t namespace, atom_t scheduler)
{
    return shim->policy->replaces_kueue && text_equal(scheduler, "default-scheduler") &&
           shim_governs(shim, namespace);
}

bool takeover_inherits(const struct shim *shim, const struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    if (!takeover_covers(shim, pod->object.namespace, facts->common->scheduler))
        return false;
    /* Older releases of Kueue put no label on a job's pods. */
    const struct job *job = job_above(shim, pod);
    return (job && job->mode) || facts->common->leftovers & GATE_OF_KUEUE ||
           labels_lookup(facts->labels, KUEUE "managed") ||
           labels_lookup(facts->labels, KUEUE "podset");
}

bool takeover_leaves_gated(struct shim *shim, const struct pod_facts *facts)
{
    unsigned gates = facts->common->leftovers;
    return gates & GATE_OF_OTHERS || (gates & GATE_OF_KUEUE && !shim->policy->replaces_kueue) ||
           (gates & GATE_OF_VOLCANO && !shim_replaces(shim, QUEUES_OF_VOLCANO));
}

char *takeover_advice(const struct shim *shim, atom_t namespace, atom_t scheduler)
{
    if (!shim->policy->replaces_kueue)
        return xstrdup("If Kueue is gone, set replace_kueue = true in monoq.conf");
    if (text_equal(scheduler, "default-scheduler"))
        return xasprintf("monoq takes it over once its webhook covers the namespace, by default "
                         "after: kubectl label namespace %s " MONOQ "scheduling=enabled",
                         namespace);
    return xasprintf("monoq takes it over once scheduler_names in monoq.conf has %.253s",
                     scheduler);
}

static bool names_local_queue(const struct shim *shim, const struct pod *pod)
{
    struct inheritance owners = pod_owners(shim, pod);
    return queue_request_find_kueues_label(&pod->facts.common->queues, &owners) != NULL;
}

bool takeover_was_missed(const struct shim *shim, const struct pod *pod)
{
    return shim->policy->awaits_kueue && !labels_lookup(pod->facts.labels, KUEUE "managed") &&
           pod->facts.created_ms < shim_kueue_since_ms(shim) && !job_above(shim, pod) &&
           names_local_queue(shim, pod);
}

const char *takeover_find_peer(const struct shim *shim, const struct application *application)
{
    const struct policy *policy = shim->policy;
    const struct pod *leader = application_leader(application);
    if (!leader || !(leader->is_foreign || policy->leave_to_kueue))
        return NULL;
    if (!policy->replaces_kueue && names_local_queue(shim, leader))
        return KUEUE_PEER;
    atom_t scheduler = leader->facts.common->scheduler;
    return leader->is_foreign && !text_equal(scheduler, KUEUE_PEER) ? scheduler : NULL;
}

bool takeover_voids(struct shim *shim, const struct record *record)
{
    if (text_equal(record->peer, KUEUE_PEER))
        return shim->policy->replaces_kueue;
    return record->peer && shim_takes_scheduler(shim, record->peer);
}
