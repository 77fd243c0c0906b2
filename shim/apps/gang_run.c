/* The members are visited from oldest to youngest. A member begins a new run if all before it had
 * ended by the time it started, its pod set already has a member in the run, and it is neither a
 * replacement nor a surplus member. */
#include "shim/apps/gang_run.h"

#include "shim/apps/job_gang.h"

struct run {
    int64_t started_ms, ended_ms;
    struct counts seen, succeeded; /* These count pods by pod set. */
    struct counts controllers;
};

typedef VEC(const struct pod *) pods_t;

static int64_t start_of(const struct pod *pod)
{
    return pod_node(pod) ? MAX(pod->facts.bound_ms, pod->facts.created_ms) : NEVER;
}

/* Returns the uid of a controller that makes pods for one run only, or NULL. A pod does not count
 * as one, since it may launch one run after another. */
static atom_t controller_of(const struct pod *pod)
{
    return pod_is_controlled_by_pod(pod) ? NULL : pod->facts.common->controller_uid;
}

static void run_clear(struct run *run)
{
    counts_clear(&run->seen);
    counts_clear(&run->succeeded);
    counts_clear(&run->controllers);
    *run = (struct run){.started_ms = NEVER};
}

static void run_add(struct run *run, const struct pod *pod)
{
    int64_t ended_ms = pod_is_live(pod) ? NEVER : MAX(pod->facts.finished_ms, start_of(pod));
    run->started_ms = MIN(run->started_ms, start_of(pod));
    run->ended_ms = MAX(run->ended_ms, ended_ms);
    counts_add(&run->seen, pod_set_name_of(pod), 1);
    counts_add(&run->succeeded, pod_set_name_of(pod), pod->facts.phase == PHASE_SUCCEEDED);
    counts_add(&run->controllers, controller_of(pod), 1);
}

/* `peers` counts the pod and the younger members of its pod set. */
static bool begins_run(const struct run *run, const struct pod *pod, int64_t least, int64_t peers)
{
    bool came_after_end = pod->facts.created_ms >= run->ended_ms;
    if (run->ended_ms == NEVER || start_of(pod) < run->ended_ms ||
        !counts_get(&run->seen, pod_set_name_of(pod)) ||
        (pod->facts.created_ms <= run->started_ms && !came_after_end))
        return false;
    if (controller_of(pod))
        return !counts_get(&run->controllers, controller_of(pod));
    return peers >= least ||
           (came_after_end && counts_get(&run->succeeded, pod_set_name_of(pod)) >= least);
}

static int compare_ages(const void *a, const void *b)
{
    const struct pod *x = *(const struct pod *const *)a, *y = *(const struct pod *const *)b;
    int order = COMPARE(x->facts.created_ms, y->facts.created_ms);
    order = order ? order : COMPARE(start_of(x), start_of(y));
    return order ? order : strcmp(x->object.name, y->object.name);
}

/* Fills in the latest run. Returns true if there was an earlier one. */
static bool find_last_run(pods_t *pods, const struct counts *least, struct run *run)
{
    SCOPED(counts_clear) struct counts peers = {0};
    bool has_one_controller = true, is_rerun = false;
    VEC_EACH (pod, pods) {
        counts_add(&peers, pod_set_name_of(*pod), 1);
        has_one_controller &=
            controller_of(*pod) && controller_of(*pod) == controller_of(pods->items[0]);
    }
    if (!has_one_controller)
        VEC_SORT(pods, compare_ages);
    VEC_EACH (pod, pods) {
        atom_t pod_set = pod_set_name_of(*pod);
        if (begins_run(run, *pod, counts_get(least, pod_set), counts_get(&peers, pod_set))) {
            run_clear(run);
            is_rerun = true;
        }
        run_add(run, *pod);
        counts_add(&peers, pod_set, -1);
    }
    return is_rerun;
}

/* The finished pods of a gang that was launched under another id are no earlier run of this
 * gang. */
static bool is_in_gang(const struct gang_state *state, const struct pod *leader,
                       const struct pod *pod)
{
    const struct job_gang *own = pod->job_gang, *leaders = leader ? leader->job_gang : NULL;
    return gang_state_of(pod) == state &&
           !(own && leaders && own != leaders && own->is_declared && leaders->is_declared &&
             ordered_linked(&pod_rare(leader)->declarer) && !pod_is_live(pod));
}

bool gang_run_count(const struct gang_state *state, pod_set_specs_t *pod_sets)
{
    const struct application *application = state->application;
    const struct pod *leader = gang_leader(state);
    bool is_launched = state->further || leader != application_leader(application);
    if (!application->pinned || !pod_sets->count ||
        !(application_pods(application)->inactive.count || is_launched))
        return false;
    SCOPED(counts_clear) struct counts least = {0};
    VEC_EACH (pod_set, pod_sets)
        counts_add(&least, pod_set->name, pod_set->least);
    pods_t pods = {0};
    LIST_EACH (pod, &application_pods(application)->inactive, struct pod, inactive) {
        if (pod->facts.phase != PHASE_LIVE && pod->facts.node &&
            counts_get(&least, pod_set_name_of(pod)) && is_in_gang(state, leader, pod))
            VEC_PUSH(&pods, pod);
    }
    ORDERED_EACH (pod, &application_pods(application)->members, struct pod, member) {
        if (counts_get(&least, pod_set_name_of(pod)) && is_in_gang(state, leader, pod))
            VEC_PUSH(&pods, pod);
    }
    SCOPED(run_clear) struct run run = {.started_ms = NEVER};
    bool is_rerun = find_last_run(&pods, &least, &run);
    VEC_CLEAR(&pods);
    VEC_EACH (pod_set, pod_sets)
        pod_set->succeeded = counts_get(&run.succeeded, pod_set->name);
    return (is_rerun || is_launched) && run.started_ms == NEVER;
}
