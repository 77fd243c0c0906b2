/* Runs one scenario through a storm of faults, and then until nothing more happens.
 * Usage: run SEED FILE [-v] */
#include <stdio.h>

#include "base/doc/json.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"
#include "cli/inputs.h"
#include "shim/apps/job.h"
#include "shim/report/view.h"
#include "shim/simulated_webhook.h"
#include "shim/store/state.h"
#include "tests/sim/actors.h"
#include "tests/sim/audit.h"
#include "tests/sim/audit_checks.h"
#include "tests/sim/audit_cluster.h"
#include "tests/sim/audit_decision.h"
#include "tests/sim/audit_devices.h"
#include "tests/sim/audit_holds.h"
#include "tests/sim/audit_jobs.h"
#include "tests/sim/audit_moves.h"
#include "tests/sim/audit_plans.h"
#include "tests/sim/audit_state.h"
#include "tests/sim/audit_tenants.h"
#include "tests/sim/audit_time.h"
#include "tests/sim/changes.h"
#include "tests/sim/objects.h"
#include "tests/sim/trace.h"
#include "tests/sim/violation.h"

#define STUCK "sim.monoq.dev/stuck-for"

enum {
    QUIET_MS = HOUR_MS,
    LONGEST_MS = 12 * HOUR_MS,
    STEPS_BETWEEN_CRASHES = 150,
    HOLD_RESTARTS_MAX = 2,
    STEPS_BETWEEN_RECOUNTS = 8,
    STEPS_MAX = 200000
};

struct trial {
    struct inputs inputs;
    struct network network;
    struct simulated_webhook webhook;
    struct actors actors;
    struct shim *shim;
    bool is_traced;
    struct tree *bound_records; /* What each pod's Binding records, by the pod's UID. */
    struct tree *move_notes;
    struct tree *starts; /* For audit_time_write. */
    int64_t idle_ms;     /* When monoq last had no policy. */
    struct tree *holds;  /* Before a restart that has just been made to test them. */
    int hold_restarts;
    /* What the audits have last seen. */
    struct core_watch state_watch, plans_watch;
    uint64_t cluster_version, placed_version, known_version, jobs_version, cured_version;
};

static void trace_failure(void *trial)
{
    trace_state(((struct trial *)trial)->shim);
}

static void inspect_write(const struct network *network, const struct write *write)
{
    const struct trial *trial = CONTAINER_OF(network, struct trial, network);
    if (trial->is_traced)
        trace_write(network, write);
    if (text_equal(write->subresource, "binding"))
        tree_set_text(trial->bound_records, tree_text_at(write->body, "metadata.uid"),
                      annotation(write->body, ASSIGNMENT));
    audit_allocations(network);
    if (!audit_is_overtaken(trial->shim, write))
        audit_write(network, write);
    audit_move_write(network, write, trial->move_notes);
    audit_time_write(network, write, trial->starts);
    audit_check_write(network, write, trial->actors.approvals);
    audit_tenant_write(network, write);
}

/* With its webhook's configuration among the objects, monoq runs as it does once installed. It then
 * writes Workloads, waits for their checks, and stores past usage every minute. */
static struct shim_options options_for(const struct network *network)
{
    bool is_installed = network->truth[KIND_WEBHOOK].count;
    return (struct shim_options){.simulated = !is_installed,
                                 .admits = is_installed,
                                 .namespace = SIM_NAMESPACE,
                                 .instance = "monoq"};
}

static enum kind find_unlistable(const struct network *network)
{
    SCOPED_TREE struct tree *named = json_parse_text(scenario_note(network, "unlistable"));
    return kind_find(tree_text_at(named, "apiVersion"), tree_text_at(named, "kind"));
}

static void restart(struct trial *trial)
{
    if (trial->is_traced)
        trace_restart(&trial->network);
    shim_free(trial->shim);
    sim_deliver(trial->network.sim);
    trial->network.unlistable = find_unlistable(&trial->network);
    struct shim_options options = options_for(&trial->network);
    trial->shim = shim_new(&trial->network.cluster, &options);
    trial->shim->core_meter.is_on = false;
    shim_set_files(trial->shim, &trial->inputs.sources);
    struct cluster_listener listener = shim_listener(trial->shim);
    network_connect(&trial->network, &listener);
}

/* After the storm, deleted pods stop on time again. */
static void cure_stuck_pods(struct network *network)
{
    EACH_POD (pod, network) {
        if (!annotation(pod->tree, STUCK) || tree_at(pod->tree, "metadata.finalizers"))
            continue;
        SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
        tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP), STUCK, NULL);
        struct cluster *server = sim_cluster(network->sim);
        server->write(server, &(struct write){VERB_PATCH, KIND_POD,
                                              tree_text_at(pod->tree, "metadata.namespace"),
                                              name_of(pod->tree), .body = patch});
    }
}

/* Sometimes deletes the last good configuration, so that a restart has none to fall back on. */
static void lose_last_good(struct network *network)
{
    struct cluster *server = sim_cluster(network->sim);
    SCOPED_TREE struct tree *options = tree_add_map(NULL, NULL);
    if (network->now_ms / SECOND_MS % 2)
        server->write(server, &(struct write){VERB_DELETE, KIND_CONFIG_MAP, "monoq",
                                              "monoq-last-good", .body = options});
}

static bool has_risen(uint64_t *seen, uint64_t version)
{
    bool rose = *seen != version;
    *seen = version;
    return rose;
}

/* The embedded cluster keeps no index of the policy's objects or of Workloads. */
static uint64_t indexed_version(const struct network *network)
{
    uint64_t version = 0;
    for (enum kind kind = KIND_NAMESPACE; kind < KIND_WATCHED_COUNT; kind++)
        version = kind == KIND_WORKLOAD ? version : MAX(version, network->versions[kind]);
    return version;
}

static void pass_time(struct trial *trial, int64_t now_ms)
{
    struct network *network = &trial->network;
    if (now_ms > network->now_ms && !network->storm_end_ms && shim_policy(trial->shim) &&
        has_risen(&trial->jobs_version, network->version))
        audit_job_instant(network, trial->idle_ms);
    bool is_later = now_ms > network->now_ms;
    if (is_later)
        audit_tenant_instant(network, now_ms);
    network->now_ms = MAX(now_ms, network->now_ms);
    violation_set_time(network->now_ms);
    if (trial->shim && !shim_policy(trial->shim))
        trial->idle_ms = network->now_ms;
    else if (is_later && shim_is_ready(trial->shim))
        audit_time_instant(network, trial->idle_ms);
}

static void audit_scheduler(struct trial *trial, bool has_heard_all, bool recounts)
{
    struct core *core = trial->shim->core;
    /* What the webhook has promised is charged, but has no pod that a recount could find. */
    if (!trial->shim->promises.count && core_watch_is_due(&trial->state_watch, core)) {
        audit_state(core, &shim_policy(trial->shim)->core);
        core_watch_note(&trial->state_watch, core);
    }
    if (recounts && core_watch_is_due(&trial->plans_watch, core)) {
        audit_plans(core);
        core_watch_note(&trial->plans_watch, core);
    }
    if (recounts)
        audit_free_volumes(trial->shim);
    if (has_heard_all && has_risen(&trial->known_version, trial->network.version)) {
        audit_knowledge(&trial->network, trial->shim);
        audit_job_knowledge(&trial->network, trial->shim);
        audit_tenant_charges(&trial->network, trial->shim);
    }
}

/* Returns the time of the next step. */
static int64_t step(struct trial *trial, bool recounts)
{
    struct network *network = &trial->network;
    trial->webhook.is_down = network_strikes(network, 10);
    bool is_planned = sim_advance(network->sim, network->now_ms);
    if (recounts && has_risen(&trial->cluster_version, indexed_version(network)))
        audit_cluster(network->sim);
    if (is_planned)
        lose_last_good(network);
    if (is_planned || !trial->shim || network_strikes(network, STEPS_BETWEEN_CRASHES))
        restart(trial);
    if (network->now_ms >= SIM_EPOCH_MS + STORM_MS &&
        network_has_changed(network, KIND_POD, &trial->cured_version))
        cure_stuck_pods(network);
    bool carried = network_carry(network);
    bool answers = !trial->webhook.is_down && shim_is_ready(trial->shim);
    actors_act(&trial->actors, answers ? trial->shim : NULL);
    carried |= network_carry(network);
    bool has_heard_all = network_is_quiet(network);
    if (carried)
        trial->known_version = 0;
    int64_t next_ms = shim_step(trial->shim, network->now_ms);
    if (shim_is_ready(trial->shim))
        audit_scheduler(trial, has_heard_all, recounts);
    else if (!shim_policy(trial->shim))
        audit_idling(trial->shim);
    if (has_risen(&trial->placed_version, network->placed_version)) {
        audit_topology(network);
        /* When the watch is late, a Binding may take the room that the webhook has promised. */
        if (!network->storm_end_ms)
            audit_tenant_quota(network);
        audit_service(network, trial->move_notes);
    }
    int64_t others_ms[] = {carried ? network->now_ms : NEVER, network_next_ms(network),
                           sim_next_ms(network->sim), actors_next_ms(&trial->actors)};
    for (size_t i = 0; i < ARRAY_COUNT(others_ms); i++)
        next_ms = MIN(next_ms, others_ms[i]);
    return next_ms;
}

/* A restart at random seldom falls in a replacement's minute, so a seed without a storm gets a few
 * there. Returns the time of the next step. */
static int64_t test_holds(struct trial *trial, int64_t next_ms)
{
    struct network *network = &trial->network;
    if (network->storm_end_ms || next_ms <= network->now_ms || !shim_is_ready(trial->shim))
        return next_ms;
    audit_holds(trial->shim->core, trial->holds);
    tree_free(trial->holds);
    bool is_due = next_ms > network->now_ms + SECOND_MS && !trial->shim->config_fault &&
                  trial->hold_restarts < HOLD_RESTARTS_MAX;
    trial->holds = is_due ? holds_note(trial->shim->core) : NULL;
    if (!trial->holds)
        return next_ms;
    trial->hold_restarts++;
    if (trial->is_traced)
        trace_state(trial->shim);
    restart(trial);
    return network->now_ms;
}

static bool has_reservations(const struct core *core)
{
    return core->advances.all.count || core->moves.active.count ||
           VEC_ANY(node, &core->nodes.sorted, (*node)->reservation_count);
}

/* A strict queue gets another first in line as past usage fades, which may take over an hour. */
static bool awaits_sample(const struct core *core)
{
    return timer_is_set(&core->accounts.past.timer);
}

/* A pod that fell back asks for its preferred node for ever, so there may be no last step. It is at
 * rest once nothing is to come, and nothing has been bound or evicted for QUIET_MS. */
static bool is_at_rest(const struct trial *trial, int64_t began_ms, int64_t next_ms)
{
    const struct sim_history *history = sim_history(trial->network.sim);
    const struct sim_action *last =
        history->actions.count ? &history->actions.items[history->actions.count - 1] : NULL;
    int64_t acted_ms = MAX(began_ms, SIM_EPOCH_MS + (last ? last->at_ms : 0));
    if (last && acted_ms > began_ms + LONGEST_MS)
        violation("it never comes to rest, and still moves %s", last->pod->name);
    if (next_ms <= trial->network.now_ms || next_ms <= acted_ms + QUIET_MS)
        return false;
    return next_ms > began_ms + LONGEST_MS ||
           (sim_next_ms(trial->network.sim) > began_ms + LONGEST_MS &&
            actors_next_ms(&trial->actors) == NEVER && !has_reservations(trial->shim->core) &&
            !awaits_sample(trial->shim->core));
}

static void run_to_rest(struct trial *trial)
{
    struct network *network = &trial->network;
    int64_t began_ms = network->now_ms, next_ms = began_ms;
    for (int steps = 0; !is_at_rest(trial, began_ms, next_ms); steps++) {
        if (steps > STEPS_MAX)
            violation("it spins");
        pass_time(trial, next_ms);
        next_ms = test_holds(trial, step(trial, steps % STEPS_BETWEEN_RECOUNTS == 0));
    }
    if (audit_bindings_seen() == 0 && sim_history(network->sim)->actions.count &&
        !sim_history(network->sim)->actions.items[0].evicts)
        violation("the audit of decisions is not linked in");
    if (!shim_is_ready(trial->shim))
        violation("it never gets ready");
    audit_tenant_instant(network, network->now_ms + QUIET_MS);
    audit_check_rest(network);
    if (trial->actors.was_unwarned)
        audit_named(network);
    audit_job_rest(network, trial->shim);
    audit_move_rest(network);
    audit_rest(network, trial->shim);
    audit_device_rest(network, trial->shim);
}

static void note_queue(const struct pod_view *pod, void *queues)
{
    tree_add_text(queues, pod->uid, pod->queue);
}

/* A job that waits has no pods, so its queue is noted by its own UID. */
static void note_queues_of_jobs(const struct shim *shim, struct tree *queues)
{
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++) {
        MAP_EACH (job, &shim->store.objects[kind], struct job) {
            if (job->application)
                tree_set_text(queues, job->object.uid, job->application->record->queue);
        }
    }
}

/* A real leader stores past usage within a minute, but a simulated one only when asked. Without the
 * record, the new process would put the local queues of a strict queue in another order. */
static void store_usage(struct trial *trial)
{
    shim_store_usage(trial->shim, trial->network.now_ms);
    network_carry(&trial->network);
}

/* A restart places an application that had not started afresh, by rules that may have changed. In
 * its new queue it may preempt, so this judges the first pod that is bound from action `next` on.
 */
static bool starts_in_another_queue(const struct trial *trial, size_t next,
                                    const struct tree *queues)
{
    const struct sim_history *history = sim_history(trial->network.sim);
    while (next < history->actions.count && history->actions.items[next].evicts)
        next++;
    if (next == history->actions.count)
        return false;
    const char *uid = history->actions.items[next].pod->uid;
    SCOPED_TREE struct tree *record =
        json_parse_text(tree_text(tree_get(trial->bound_records, uid)));
    const char *owner = text_or(tree_text_at(record, "ownerUid"), ""),
               *old_queue =
                   text_or(tree_text(tree_get(queues, uid)), tree_text(tree_get(queues, owner))),
               *new_queue = tree_text_at(record, "queue");
    return old_queue && new_queue && !text_equal(old_queue, new_queue);
}

/* A new process has no stale state, so whatever it can still place, the old one overlooked. */
static void check_nothing_was_overlooked(struct trial *trial)
{
    const struct sim_history *history = sim_history(trial->network.sim);
    size_t done = history->actions.count;
    SCOPED_TREE struct tree *queues = tree_add_map(NULL, NULL);
    shim_each_pod(trial->shim, &(struct visibility){.sees_all = true}, note_queue, queues);
    note_queues_of_jobs(trial->shim, queues);
    /* If the restart came sooner, it would take a service's new pod for a replacement. */
    trial->network.now_ms =
        MAX(trial->network.now_ms + 2 * REPLACEMENT_MS, SIM_EPOCH_MS + STORM_MS);
    if (trial->is_traced)
        trace_state(trial->shim);
    store_usage(trial);
    int64_t restart_ms = trial->network.now_ms;
    restart(trial);
    run_to_rest(trial);
    if (history->actions.count == done)
        return;
    const struct sim_action *first = &history->actions.items[done];
    if (SIM_EPOCH_MS + first->at_ms > restart_ms + QUIET_MS / 2)
        skip("the restart check, since time alone changed something long after the restart");
    else if (starts_in_another_queue(trial, done, queues))
        skip("the restart check, since the restart chose another queue");
    else
        violation("only a restart %s %s", first->evicts ? "evicted" : "placed", first->pod->name);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    SCOPED_TREE struct tree *bound_records = tree_add_map(NULL, NULL),
                            *starts = tree_add_map(NULL, NULL);
    SCOPED_TREE struct tree *move_notes = tree_add_map(NULL, NULL);
    struct trial trial = {.move_notes = move_notes,
                          .inputs.sim = sim_new(),
                          .is_traced = argc > 3,
                          .bound_records = bound_records,
                          .starts = starts};
    SCOPED(atoms_clear) atoms_t paths = {0};
    atoms_add(&paths, argv[2]);
    inputs_read(&trial.inputs, &paths);
    inputs_check(&trial.inputs);
    bool is_valid = inputs_report(&trial.inputs);
    simulated_webhook_init(&trial.webhook, SIM_NAMESPACE, &trial.inputs.sources);
    sim_set_webhook(
        trial.inputs.sim,
        &(struct sim_webhook){&trial.webhook, simulated_webhook_observe, simulated_webhook_mutate});
    network_init(&trial.network, trial.inputs.sim, strtoull(argv[1], NULL, 10));
    trial.actors = (struct actors){&trial.network, .approvals = tree_add_map(NULL, NULL)};
    trial.network.inspect = inspect_write;
    trial.network.now_ms = SIM_EPOCH_MS;
    /* One seed in four has no storm. No event is late then, so the audit can be strict. */
    trial.network.storm_end_ms = network_roll(&trial.network, 4) ? SIM_EPOCH_MS + STORM_MS : 0;
    if (trial.is_traced)
        violation_set_hook(trace_failure, &trial);
    log_set_least(trial.is_traced ? LOG_INFO : LOG_ERROR);
    if (is_valid) {
        run_to_rest(&trial);
        check_nothing_was_overlooked(&trial);
    }
    shim_free(trial.shim);
    actors_clear(&trial.actors);
    simulated_webhook_clear(&trial.webhook);
    network_clear(&trial.network);
    sim_free(trial.inputs.sim);
    inputs_clear(&trial.inputs);
    return is_valid ? 0 : 2;
}
