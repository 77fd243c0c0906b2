#include "sim/controllers.h"
#include "sim/loads.h"

/* Writes in flight are limited as on a real server, so that a large backlog is not all sent at
 * once. */
enum { WINDOW = 1024 };

static size_t room(const struct cluster *cluster)
{
    return WINDOW - MIN(CONTAINER_OF(cluster, struct sim, cluster)->answers.count, WINDOW);
}

struct sim *sim_new(void)
{
    struct sim *sim = xmalloc(sizeof *sim);
    *sim = (struct sim){.cluster = {.write = server_write, .room = room}, .now_ms = SIM_EPOCH_MS};
    return sim;
}

static void workload_clear(struct sim_workload *workload)
{
    atom_drop(workload->kind);
    atom_drop(workload->name);
}

static void sim_pod_free(struct sim_pod *pod)
{
    atom_drop(pod->namespace);
    workload_clear(&pod->workload);
    atom_drop(pod->node);
    free(pod->name);
    free(pod->uid);
    free(pod);
}

static void history_clear(struct sim_history *history)
{
    VEC_EACH (pod, &history->pods)
        sim_pod_free(*pod);
    VEC_EACH (job, &history->jobs) {
        atom_drop(job->namespace);
        atom_drop(job->name);
        atom_drop(job->uid);
        workload_clear(&job->workload);
    }
    VEC_EACH (action, &history->actions)
        atom_drop(action->message);
    VEC_EACH (event, &history->events) {
        atom_t atoms[] = {event->kind, event->namespace, event->name,
                          event->type, event->reason,    event->note};
        for (size_t i = 0; i < ARRAY_COUNT(atoms); i++)
            atom_drop(atoms[i]);
    }
    VEC_CLEAR(&history->pods);
    VEC_CLEAR(&history->jobs);
    VEC_CLEAR(&history->actions);
    VEC_CLEAR(&history->events);
    atoms_clear(&history->nodes);
}

static void forget_news(struct sim *sim)
{
    LIST_EACH (entry, &sim->changed, struct entry, changed) {
        list_remove(&entry->changed);
        if (entry->removed)
            entry_free(sim, entry);
    }
    VEC_CLEAR(&sim->answers);
}

void sim_free(struct sim *sim)
{
    if (!sim)
        return;
    timed_manifests_clear(sim);
    autoscaler_clear(sim);
    named_nodes_clear(sim);
    loads_clear(sim);
    VEC_EACH (pod, &sim->demand_pods)
        sim_pod_free(*pod);
    VEC_CLEAR(&sim->demand_pods);
    forget_news(sim);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        LIST_EACH (entry, &sim->stored[kind], struct entry, stored)
            entry_free(sim, entry);
        map_clear(&sim->entries[kind]);
        MAP_EACH (uid, &sim->given_uids[kind], char)
            free(uid);
        map_clear(&sim->given_uids[kind]);
    }
    map_clear(&sim->families);
    map_clear(&sim->nodes_seen);
    history_clear(&sim->history);
    timers_clear(&sim->timers);
    packed_store_clear(&sim->packed_store);
    free(sim);
}

struct cluster *sim_cluster(struct sim *sim)
{
    return &sim->cluster;
}

const struct sim_history *sim_history(const struct sim *sim)
{
    return &sim->history;
}

void sim_begin_trial(struct sim *sim)
{
    sim->is_trial = true;
}

void sim_hold_only_a_part(struct sim *sim)
{
    sim->is_partial = true;
}

int64_t sim_next_ms(const struct sim *sim)
{
    return timers_next_ms(&sim->timers);
}

static void tell(struct sim *sim, const struct entry *entry)
{
    const struct cluster_listener *listener = &sim->listener;
    SCOPED_TREE struct tree *copy = packed_tree_copy(&entry->object);
    (entry->removed ? listener->remove : listener->put)(listener->context, entry->kind,
                                                        copy ? copy : entry_tree(entry));
}

void sim_connect(struct sim *sim, const struct cluster_listener *listener)
{
    sim->listener = *listener;
    forget_news(sim);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        listener->list_begin(listener->context, kind);
        LIST_EACH (entry, &sim->stored[kind], struct entry, stored)
            tell(sim, entry);
        listener->list_end(listener->context, kind);
    }
}

bool sim_advance(struct sim *sim, int64_t now_ms)
{
    sim->now_ms = now_ms;
    sim->restart = false;
    timers_fire(&sim->timers, now_ms, sim);
    webhook_review_submitted(sim);
    autoscaler_mend(sim);
    controllers_settle(sim);
    return sim->restart;
}

bool sim_deliver(struct sim *sim)
{
    const struct cluster_listener *listener = &sim->listener;
    controllers_settle(sim);
    if (!sim->answers.count && !sim->changed.count)
        named_nodes_retry(sim);
    bool has_news = sim->answers.count || sim->changed.count;
    /* The autoscaler scans only once the scheduler has nothing more to do, since the real one's
     * scans are seconds apart. */
    if (!has_news && sim->autoscaler.scanned_version != sim->last_version) {
        sim->autoscaler.scanned_version = sim->last_version;
        autoscaler_scan(sim);
        has_news = sim->changed.count; /* It may have answered a ProvisioningRequest. */
    }
    VEC_EACH (answer, &sim->answers)
        listener->reply(listener->context, answer->ticket, answer->status, answer->message);
    LIST_EACH (entry, &sim->changed, struct entry, changed) {
        if (entry->kind < KIND_WATCHED_COUNT)
            tell(sim, entry);
    }
    forget_news(sim);
    return has_news;
}
