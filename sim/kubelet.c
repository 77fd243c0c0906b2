/* Pods start the moment they are bound, run for as long as they say, and take their grace period to
 * stop. */
#include "base/log.h"
#include "sim/state.h"

enum { OWNERS_MAX = 8, DEFAULT_GRACE_SECONDS = 30 };

static const char *topmost_owner(const struct sim *sim, const struct entry *entry)
{
    const struct entry *owner = NULL;
    for (int i = 0; i < OWNERS_MAX && (owner = entry_owner(sim, entry)); i++)
        entry = owner;
    return text_or(tree_text(tree_get(object_controller(entry_tree(entry)), "name")), entry->name);
}

void pod_name_workload(const struct sim *sim, struct entry *entry)
{
    atom_assign(&entry->pod->workload, topmost_owner(sim, entry));
}

void pod_set_condition(struct tree *pod, const struct tree *condition)
{
    struct tree *conditions = tree_ensure(pod, "status.conditions", TREE_LIST);
    tree_free(tree_find(conditions, "type", tree_text(tree_get(condition, "type"))));
    tree_add_copy(conditions, NULL, condition);
}

static void remove_pod(struct sim *sim, struct entry *entry)
{
    entry_remove(sim, entry);
    for (struct entry *claim;
         (claim = LIST_FIRST(entry_children(sim, entry), struct entry, in_family));) {
        entry_leave_family(sim, claim);
        sim_delete(sim, claim);
    }
}

static void finish(struct timer *timer, void *context)
{
    struct sim *sim = context;
    struct entry *entry = CONTAINER_OF(timer, struct entry, finish);
    struct tree *status = tree_ensure(entry_tree(entry), "status", TREE_MAP);
    tree_set_text(status, "phase", "Succeeded");
    tree_unset(status, "containerStatuses");
    struct tree *container = tree_add_map(tree_add_list(status, "containerStatuses"), NULL);
    tree_add_text(tree_ensure(container, "state.terminated", TREE_MAP), "finishedAt",
                  timestamp_format(sim->now_ms).text);
    entry->finished = true;
    entry->pod->state = SIM_SUCCEEDED;
    entry_changed(sim, entry);
}

void pod_review(struct sim *sim, struct entry *entry)
{
    struct sim_pod *pod = entry->pod;
    const char *node = text_or(tree_text_at(entry_tree(entry), "spec.nodeName"), NULL),
               *phase = tree_text_at(entry_tree(entry), "status.phase");
    pod->gated = tree_first(tree_at(entry_tree(entry), "spec.schedulingGates")) != NULL;
    if (node && !pod->node) {
        pod->node = atom_new(node);
        pod->bound_ms = sim->now_ms - SIM_EPOCH_MS;
        pod->state = SIM_RUNNING;
        SCOPED_TREE struct tree *ready = tree_add_map(NULL, NULL);
        tree_add_text(ready, "type", "Ready");
        tree_add_text(ready, "status", "True");
        pod_set_condition(entry_tree(entry), ready);
    }
    if (!entry->terminating && (text_equal(phase, "Succeeded") || text_equal(phase, "Failed"))) {
        entry->finished = true;
        pod->state = text_equal(phase, "Failed") ? SIM_FAILED : SIM_SUCCEEDED;
    }
    timer_cancel(&sim->timers, &entry->finish);
    const char *run_for = object_annotation(entry_tree(entry), SIM "run-for");
    int64_t run_ms = 0;
    struct error checked_already;
    /* Time must pass, or a Deployment's pods would replace each other for ever at one instant. */
    if (pod_is_ready(entry) && run_for && duration_parse(run_for, &run_ms, &checked_already))
        timer_set(&sim->timers, &entry->finish,
                  MAX(SIM_EPOCH_MS + pod->bound_ms + MAX(run_ms, 1), sim->now_ms), finish);
}

static void make_ephemeral_claims(struct sim *sim, const struct entry *entry)
{
    TREE_EACH (volume, tree_at(entry_tree(entry), "spec.volumes")) {
        const struct tree *template = tree_at(volume, "ephemeral.volumeClaimTemplate");
        if (!template)
            continue;
        SCOPED_TEXT char *name =
            xasprintf("%s-%s", entry->name, text_or(tree_text(tree_get(volume, "name")), ""));
        claim_ensure(sim, entry->namespace, name, template, entry);
    }
}

static bool is_refused(struct sim *sim, struct tree *tree)
{
    bool full = sim->history.pods.count >= SIM_PODS_MAX;
    if (!full && admit_pod(sim, tree))
        return false;
    if (!full && !object_controller(tree))
        log_say(LOG_WARNING, "pod %s is refused: PriorityClass %s does not exist at %s",
                tree_text_at(tree, "metadata.name"), tree_text_at(tree, "spec.priorityClassName"),
                duration_format(sim->now_ms - SIM_EPOCH_MS).text);
    if (full && !sim->said_full)
        log_say(LOG_WARNING, "the simulation has made %d pods, and makes no more", SIM_PODS_MAX);
    sim->said_full |= full;
    return true;
}

struct entry *pod_create(struct sim *sim, struct tree *tree)
{
    if (is_refused(sim, tree)) {
        tree_free(tree);
        return NULL;
    }
    shelf_tidy(&sim->shelf);
    /* A copy of a dumped pod brings its uid along, and a real server would give it a new one. */
    const char *given_uid = tree_text_at(tree, "metadata.uid");
    bool keeps_uid = !text_is_empty(given_uid) && !map_get(&sim->given_uids, given_uid);
    if (given_uid && !keeps_uid)
        tree_unset(tree_get(tree, "metadata"), "uid");
    struct entry *entry = entry_create(sim, KIND_POD, tree);
    entry->pod = xmalloc(sizeof *entry->pod);
    *entry->pod = (struct sim_pod){
        .namespace = atom_hold(entry->namespace),
        .name = xstrdup(entry->name),
        .uid = xstrdup(tree_text_at(tree, "metadata.uid")),
        .created_ms = sim->now_ms - SIM_EPOCH_MS,
    };
    if (keeps_uid)
        map_put(&sim->given_uids, entry->pod->uid, entry->pod);
    if (object_label(tree, "monoq.dev/demand"))
        VEC_PUSH(&sim->demand_pods, entry->pod);
    else
        VEC_PUSH(&sim->history.pods, entry->pod);
    pod_name_workload(sim, entry);
    pod_review(sim, entry);
    make_ephemeral_claims(sim, entry);
    if (tree_at(tree, "metadata.deletionTimestamp"))
        pod_stop(sim, entry, SIM_DELETED);
    return entry;
}

static void vanish(struct timer *timer, void *context)
{
    remove_pod(context, CONTAINER_OF(timer, struct entry, vanish));
}

void pod_delete(struct sim *sim, struct entry *entry, enum sim_state outcome, int64_t grace_ms)
{
    if (entry->removed || (entry->terminating && grace_ms))
        return;
    if (pod_is_active(entry)) {
        entry->pod->state = outcome;
        controller_note_loss(sim, entry);
    }
    entry->terminating = true;
    timer_cancel(&sim->timers, &entry->finish);
    if (!grace_ms || !entry->pod->node || entry->finished) {
        remove_pod(sim, entry);
        return;
    }
    struct tree *metadata = tree_get(entry_tree(entry), "metadata");
    tree_set_text(metadata, "deletionTimestamp", timestamp_format(sim->now_ms + grace_ms).text);
    int64_t stuck_ms = 0;
    struct error checked_already;
    duration_parse(text_or(object_annotation(entry_tree(entry), SIM "stuck-for"), "0s"), &stuck_ms,
                   &checked_already);
    timer_set(&sim->timers, &entry->vanish, sim->now_ms + grace_ms + stuck_ms, vanish);
    entry_changed(sim, entry);
}

void pod_stop(struct sim *sim, struct entry *entry, enum sim_state outcome)
{
    pod_delete(
        sim, entry, outcome,
        number_at(entry_tree(entry), "spec.terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS) *
            SECOND_MS);
}
