/* The kubelets. A pod starts the moment it is bound, and its annotations say when it turns Ready
 * and how long it runs. A phase or Ready condition that a manifest or the scheduler sets is left
 * alone. Without a phase, a pod does not start until its claims are reserved for it. */
#include "sim/devices.h"

void pod_prepare_start(const struct sim *sim, struct tree *pod)
{
    struct tree *status = tree_get(pod, "status");
    if (text_equal(tree_text(tree_get(status, "phase")), "Pending"))
        tree_unset(status, "phase");
    tree_free(pod_condition(pod, "Ready"));
    pod_mark(sim, pod, "PodScheduled", true);
}

void pod_succeed(struct sim *sim, struct entry *entry)
{
    struct tree *status = tree_ensure(entry_tree(entry), "status", TREE_MAP);
    tree_set_text(status, "phase", "Succeeded");
    tree_unset(status, "containerStatuses");
    struct tree *container = tree_add_map(tree_add_list(status, "containerStatuses"), NULL);
    tree_add_text(tree_ensure(container, "state.terminated", TREE_MAP), "finishedAt",
                  timestamp_format(sim->now_ms).text);
    pod_review(sim, entry);
    entry_changed(sim, entry);
}

static void finish(struct timer *timer, void *context)
{
    pod_succeed(context, CONTAINER_OF(timer, struct entry, finish));
}

static void fail_overdue(struct timer *timer, void *context)
{
    struct entry *entry = CONTAINER_OF(timer, struct entry, finish);
    struct tree *status = tree_ensure(entry_tree(entry), "status", TREE_MAP);
    tree_set_text(status, "phase", "Failed");
    tree_set_text(status, "reason", "DeadlineExceeded");
    tree_set_text(status, "message",
                  "Pod was active on the node longer than the specified deadline");
    pod_review(context, entry);
    entry_changed(context, entry);
}

static void warm_up(struct timer *timer, void *context)
{
    struct entry *entry = CONTAINER_OF(timer, struct entry, warm_up);
    pod_review(context, entry);
    entry_changed(context, entry);
}

static void start(struct sim *sim, struct entry *entry, const char *node)
{
    entry->pod->node = atom_new(node);
    entry->pod->bound_ms = sim->now_ms - SIM_EPOCH_MS;
    entry->pod->state = SIM_RUNNING;
    struct tree *status = tree_ensure(entry_tree(entry), "status", TREE_MAP);
    if (!tree_get(status, "startTime"))
        tree_set_text(status, "startTime", timestamp_format(sim->now_ms).text);
}

static void end(struct sim *sim, struct entry *entry, enum sim_state state)
{
    entry->finished = true;
    entry->pod->state = state;
    entry->pod->ended_ms = (entry->overdue_ms ? entry->overdue_ms : sim->now_ms) - SIM_EPOCH_MS;
    if (pod_condition(entry_tree(entry), "Ready"))
        pod_mark(sim, entry_tree(entry), "Ready", false);
}

/* The kubelet sets no Ready condition until the pod is Ready, so an existing one came from a
 * manifest or from earlier, and stands. */
static void review_readiness(struct sim *sim, struct entry *entry)
{
    struct tree *tree = entry_tree(entry);
    if (pod_is_pending(entry)) {
        tree_free(pod_condition(tree, "Ready"));
    } else if (!pod_condition(tree, "Ready")) {
        int64_t ready_ms =
            SIM_EPOCH_MS + entry->pod->bound_ms + annotated_duration(entry, SIM "ready-after", 0);
        if (ready_ms > sim->now_ms)
            timer_set(&sim->timers, &entry->warm_up, ready_ms, warm_up);
        else
            pod_mark(sim, tree, "Ready", true);
    }
    entry->ready = flag_at(pod_condition(tree, "Ready"), "status");
    if (entry->ready && entry->pod->ready_ms < 0)
        entry->pod->ready_ms = sim->now_ms - SIM_EPOCH_MS;
}

static void pass_deadline(struct timer *timer, void *context)
{
    struct entry *entry = CONTAINER_OF(timer, struct entry, finish);
    entry->overdue_ms = ((const struct sim *)context)->now_ms;
    pod_review(context, entry);
}

/* Like a deleted pod, one that passes its activeDeadlineSeconds takes all of its grace period. */
static void set_ending(struct sim *sim, struct entry *entry)
{
    int64_t bound_ms = SIM_EPOCH_MS + entry->pod->bound_ms,
            run_ms = annotated_duration(entry, SIM "run-for", -1),
            seconds = number_at(entry_tree(entry), "spec.activeDeadlineSeconds", 0);
    /* Time must pass, or a Deployment's pods would replace each other for ever at one instant. */
    int64_t success_ms = run_ms < 0 ? NEVER : bound_ms + MAX(run_ms, 1),
            deadline_ms = seconds > 0
                              ? dump_start_ms(entry, bound_ms) + MIN(seconds, INT32_MAX) * SECOND_MS
                              : NEVER;
    if (entry->overdue_ms)
        timer_set(&sim->timers, &entry->finish, entry->overdue_ms + pod_grace_ms(entry, NULL),
                  fail_overdue);
    else if (deadline_ms < success_ms)
        timer_set(&sim->timers, &entry->finish, MAX(deadline_ms, sim->now_ms), pass_deadline);
    else if (success_ms != NEVER)
        timer_set(&sim->timers, &entry->finish, MAX(success_ms, sim->now_ms), finish);
}

void pod_review(struct sim *sim, struct entry *entry)
{
    struct sim_pod *pod = entry->pod;
    struct tree *tree = entry_tree(entry);
    const char *node = text_or(tree_text_at(tree, "spec.nodeName"), NULL),
               *phase = text_or(tree_text_at(tree, "status.phase"), NULL);
    pod->gated = tree_first(tree_at(tree, "spec.schedulingGates")) != NULL;
    timer_cancel(&sim->timers, &entry->warm_up);
    timer_cancel(&sim->timers, &entry->finish);
    list_remove(&entry->in_devices);
    if (!pod_is_active(entry))
        return;
    if (node && !pod->node)
        start(sim, entry, node);
    if (text_equal(phase, "Succeeded") || text_equal(phase, "Failed"))
        end(sim, entry, text_equal(phase, "Failed") ? SIM_FAILED : SIM_SUCCEEDED);
    if (!pod_is_placed(entry))
        return;
    if (!phase && pod_unready_claim(sim, entry)) {
        list_append(&sim->devices.unstarted, &entry->in_devices);
        return;
    }
    if (!phase)
        tree_set_text(tree_ensure(tree, "status", TREE_MAP), "phase", "Running");
    review_readiness(sim, entry);
    set_ending(sim, entry);
}

void pod_retry_start(struct sim *sim, struct entry *entry)
{
    const char *claim = pod_unready_claim(sim, entry);
    if (!claim) {
        pod_review(sim, entry);
        entry_changed(sim, entry);
    } else if (!entry->told_unstarted) {
        entry->told_unstarted = true;
        SCOPED_TEXT char *note = xasprintf(
            "its claim %s is not allocated and reserved for it, so it cannot start", claim);
        VEC_PUSH(&sim->history.events,
                 {sim->now_ms - SIM_EPOCH_MS, atom_new("Pod"), atom_hold(entry->namespace),
                  atom_new(entry->name), atom_new("Warning"),
                  atom_new("FailedPrepareDynamicResources"), atom_new(note)});
    }
}
