/* Creates and deletes pods as the API server does. A deleted pod stays for its grace period. */
#include "base/os/log.h"
#include "sim/controllers.h"

enum { DEFAULT_GRACE_SECONDS = 30 };

labels_t pod_labels(const struct tree *pod)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    labels_t labels = {0};
    field_labels(&checked_already, tree_get(pod, "metadata"), "labels", &labels);
    return labels;
}

struct tree *pod_condition(const struct tree *pod, const char *type)
{
    return tree_find(tree_at(pod, "status.conditions"), "type", type);
}

void pod_set_condition(struct tree *pod, const struct tree *condition)
{
    tree_free(pod_condition(pod, tree_text(tree_get(condition, "type"))));
    tree_add_copy(tree_ensure(pod, "status.conditions", TREE_LIST), NULL, condition);
}

void pod_mark(const struct sim *sim, struct tree *pod, const char *type, bool status)
{
    struct tree *old = pod_condition(pod, type);
    if (old && flag_at(old, "status") == status)
        return;
    tree_free(old);
    struct tree *condition = tree_add_map(tree_ensure(pod, "status.conditions", TREE_LIST), NULL);
    tree_add_text(condition, "type", type);
    tree_add_text(condition, "status", status ? "True" : "False");
    tree_add_text(condition, "lastTransitionTime", timestamp_format(sim->now_ms).text);
}

static void remove_pod(struct sim *sim, struct entry *entry)
{
    /* A recreated owner may be waiting for this name, although the pod is not its own. */
    controller_wake(sim, entry_named_owner(sim, entry));
    entry_remove(sim, entry);
    for (struct entry *child;
         (child = LIST_FIRST(entry_children(sim, entry), struct entry, in_family));) {
        entry_leave_family(sim, child);
        sim_delete(sim, child);
    }
}

static void make_ephemeral_pvcs(struct sim *sim, const struct entry *entry)
{
    TREE_EACH (volume, tree_at(entry_tree(entry), "spec.volumes")) {
        const struct tree *template = tree_at(volume, "ephemeral.volumeClaimTemplate");
        if (!template)
            continue;
        SCOPED_TEXT char *name =
            xasprintf("%s-%s", entry->name, text_or(tree_text(tree_get(volume, "name")), ""));
        pvc_ensure(sim, entry->namespace, name, template, entry);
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
    packed_store_compact(&sim->packed_store);
    struct entry *entry = entry_create(sim, KIND_POD, tree);
    entry->pod = xmalloc(sizeof *entry->pod);
    *entry->pod = (struct sim_pod){
        .namespace = atom_hold(entry->namespace),
        .name = xstrdup(entry->name),
        .uid = xstrdup(tree_text_at(tree, "metadata.uid")),
        .created_ms = sim->now_ms - SIM_EPOCH_MS,
        .ready_ms = -1,
        .ended_ms = -1,
    };
    entry_note_ancestors(sim, entry);
    if (object_label(tree, "monoq.dev/demand"))
        VEC_PUSH(&sim->demand_pods, entry->pod);
    else
        VEC_PUSH(&sim->history.pods, entry->pod);
    pod_review(sim, entry);
    entry_reindex(sim, entry);
    make_ephemeral_pvcs(sim, entry);
    if (tree_at(tree, "metadata.deletionTimestamp"))
        pod_stop(sim, entry, SIM_DELETED);
    return entry;
}

static void vanish(struct timer *timer, void *context)
{
    remove_pod(context, CONTAINER_OF(timer, struct entry, vanish));
}

static void set_deadline(struct sim *sim, struct entry *entry, int64_t grace_ms)
{
    int64_t deadline_ms = SIM_EPOCH_MS + entry->pod->ended_ms + grace_ms;
    struct tree *metadata = tree_get(entry_tree(entry), "metadata");
    tree_set_text(metadata, "deletionTimestamp", timestamp_format(deadline_ms).text);
    tree_set_int(metadata, "deletionGracePeriodSeconds", grace_ms / SECOND_MS);
    timer_set(&sim->timers, &entry->vanish,
              MAX(deadline_ms + annotated_duration(entry, SIM "stuck-for", 0), sim->now_ms),
              vanish);
    entry_changed(sim, entry);
}

void pod_delete(struct sim *sim, struct entry *entry, enum sim_state outcome, int64_t grace_ms)
{
    if (entry->removed)
        return;
    /* A further deletion can only shorten the grace period. */
    if (entry->terminating && grace_ms &&
        grace_ms >=
            SECOND_MS * number_at(entry_tree(entry), "metadata.deletionGracePeriodSeconds", 0))
        return;
    if (pod_is_active(entry)) {
        entry->pod->state = outcome;
        entry->pod->ended_ms = sim->now_ms - SIM_EPOCH_MS;
        controller_note_loss(sim, entry);
    }
    entry->terminating = true;
    timer_cancel(&sim->timers, &entry->warm_up);
    timer_cancel(&sim->timers, &entry->finish);
    if (!grace_ms || !entry->pod->node || entry->finished)
        remove_pod(sim, entry);
    else
        set_deadline(sim, entry, grace_ms);
}

int64_t pod_grace_ms(const struct entry *entry, const struct tree *options)
{
    int64_t seconds = number_at(
        options, "gracePeriodSeconds",
        number_at(entry_tree(entry), "spec.terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS));
    return SECOND_MS * (seconds < 0 ? 1 : MIN(seconds, INT32_MAX));
}

void pod_stop(struct sim *sim, struct entry *entry, enum sim_state outcome)
{
    pod_delete(sim, entry, outcome, pod_grace_ms(entry, NULL));
}
