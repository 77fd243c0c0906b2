/* The planner's promises, over seeded queue trees and workloads whose victims are always replaced:
 * no victim could have been spared, no budget is overdrawn, no gang runs in part, every eviction is
 * followed by its beneficiary's start, and with no new input the evictions stop. Each seed is
 * played on a tree of guarantees, in a cohort with flavors, there with fair sharing, and with every
 * kind of move on, when each replacement must also land on its held node. */
#include <stdio.h>

#include "base/k8s/field.h"
#include "base/times.h"
#include "core/core.h"
#include "tests/unit/unit.h"

enum { NODES = 4, LEAVES = 4, WORKLOADS = 9, PODS = 2000, GRACE_MS = 30000, BUDGET = 1 };
enum { CPU, GPU, RESOURCES };

enum tree_style { GUARANTEES, MOVES, COHORT, FAIR_COHORT };
enum { FLAVORS = 2, TEAMS = 2, TOP = LEAVES + TEAMS, NO_LIMIT = 99 };

/* The leaves, their teams, and the top. Only a cohort has a queue at the top. */
#define PATHS                                                                                      \
    WORDS("root.c.t0.a", "root.c.t0.b", "root.c.t1.a", "root.c.t1.b", "root.c.t0", "root.c.t1",    \
          "root.c")
#define FLAVOR_NAMES WORDS("f0", "f1")

/* CPUs in one flavor or, on a tree of guarantees, in all. */
struct bounds {
    unsigned guaranteed, max, kept;
};

struct workload {
    struct app *app;
    struct requirements *requirements;
    labels_t labels;
    unsigned leaf, replicas, size[RESOURCES];
    int32_t priority;
    bool is_gang, has_budget;
};

struct test_pod {
    struct workload *workload;
    struct pod_info *info;
    char name[8];
    int node;           /* -1 while it waits. */
    atom_t destination; /* Of a pod that moves, and of its replacement. */
    int64_t created_ms, gone_ms;
    bool stopping, owed; /* The latter while others were evicted for it. */
};

struct world {
    struct core_policy policy;
    uint64_t seed;
    struct requirements_table requirements;
    struct core *core;
    atom_t node_names[NODES], namespace, pod_set;
    enum tree_style style;
    unsigned room[NODES][RESOURCES];
    struct bounds bounds[TOP + 1][FLAVORS];
    struct workload workloads[WORKLOADS];
    struct test_pod pods[PODS];
    size_t pod_count, evictions, moves;
    int64_t now_ms;
    VEC(struct test_pod *) victims, nominees; /* Of the decision in hand. */
    bool reclaimed;
    const char *broken;
};

#define EACH_POD(pod, world)                                                                       \
    for (struct test_pod *pod = (world)->pods; (pod) < (world)->pods + (world)->pod_count; (pod)++)

static void require(struct world *world, bool holds, const char *promise)
{
    if (!holds && !world->broken)
        world->broken = promise;
}

static void add_queue(struct world *world, struct core_policy *policy, unsigned index,
                      unsigned guarantee, unsigned max)
{
    struct queue_spec spec = {.path = xstrdup(PATHS[index]), .traits.weight = 1};
    world->bounds[index][0].max = max;
    spec.traits.preemption =
        (struct preemption){draw(&world->seed, 4), draw(&world->seed, 3),
                            .fence = draw(&world->seed, 10) == 0, .delay_ms = 30 * SECOND_MS};
    spec.traits.order = draw(&world->seed, 3);
    spec.traits.priority_offset = draw(&world->seed, 10) == 0;
    if (guarantee)
        resources_set(&spec.quota.guaranteed, "cpu", guarantee * AMOUNT_ONE);
    if (draw(&world->seed, 5) == 0)
        resources_set(&spec.quota.guaranteed, "gpu", AMOUNT_ONE);
    resources_set(&spec.quota.max, "cpu", max * AMOUNT_ONE);
    VEC_PUSH(&policy->queues, spec);
}

static void draw_guarantees(struct world *world, struct core_policy *policy)
{
    world->bounds[TOP][0].max = NO_LIMIT;
    for (unsigned team = 0; team < TEAMS; team++) {
        unsigned guarantees[] = {draw(&world->seed, 3) * 4, draw(&world->seed, 3) * 3};
        unsigned max = draw(&world->seed, 2) ? 14 + draw(&world->seed, 4) : NO_LIMIT;
        add_queue(world, policy, LEAVES + team,
                  draw(&world->seed, 2) * (guarantees[0] + guarantees[1]), max);
        for (unsigned leaf = team * 2; leaf < team * 2 + 2; leaf++)
            add_queue(world, policy, leaf, guarantees[leaf % 2],
                      draw(&world->seed, 3) ? NO_LIMIT : 8 + draw(&world->seed, 4));
    }
}

static unsigned parent_of(unsigned index)
{
    return index < LEAVES ? LEAVES + index / 2 : TOP;
}

static struct queue_traits draw_cohort_traits(struct world *world)
{
    static const enum reclaim reclaims[] = {RECLAIM_NOTHING, RECLAIM_LOWER, RECLAIM_ANY,
                                            RECLAIM_ANY};
    struct queue_traits traits = {.cohort = true, .weight = 1 + draw(&world->seed, 3)};
    traits.strict = draw(&world->seed, 4) == 0;
    traits.preemption.reclaim = reclaims[draw(&world->seed, 4)];
    traits.preemption.reach = draw(&world->seed, 2);
    traits.preemption.newer_equal = draw(&world->seed, 2);
    traits.preemption.while_borrowing = traits.preemption.reclaim && draw(&world->seed, 2);
    traits.preemption.borrow_threshold = (int32_t)draw(&world->seed, 3);
    traits.fungibility.avoids_borrowing = draw(&world->seed, 2);
    traits.fungibility.stops_at_eviction = draw(&world->seed, 4) == 0;
    traits.fungibility.prefers_eviction = draw(&world->seed, 6) == 0;
    return traits;
}

static void draw_cohort(struct world *world, struct core_policy *policy)
{
    for (unsigned i = 0; i < FLAVORS * (TOP + 1); i++) {
        unsigned index = i / FLAVORS;
        struct bounds *bounds = &world->bounds[index][i % FLAVORS];
        bounds->guaranteed += draw(&world->seed, index < LEAVES ? 5 : 2);
        bounds->max = draw(&world->seed, 4) ? NO_LIMIT : bounds->guaranteed + draw(&world->seed, 4);
        bounds->kept = draw(&world->seed, 4) ? 0 : bounds->guaranteed / 2;
        if (index == TOP)
            *bounds = (struct bounds){bounds->guaranteed, bounds->guaranteed};
        else
            world->bounds[parent_of(index)][i % FLAVORS].guaranteed += bounds->guaranteed;
    }
    for (unsigned index = TOP + 1; index-- > 0;) {
        struct queue_spec spec = {xstrdup(PATHS[index]), index >= LEAVES,
                                  .traits = draw_cohort_traits(world)};
        struct resource_group group = {0};
        atoms_add(&group.resources, "cpu");
        for (unsigned flavor = 0; flavor < FLAVORS; flavor++) {
            const struct bounds *bounds = &world->bounds[index][flavor];
            const char *name = FLAVOR_NAMES[flavor];
            atoms_add(&group.flavors, name);
            resources_set_flavored(&spec.quota.guaranteed, "cpu", name,
                                   bounds->guaranteed * AMOUNT_ONE);
            resources_set_flavored(&spec.quota.max, "cpu", name, bounds->max * AMOUNT_ONE);
            resources_set_flavored(&spec.quota.kept, "cpu", name, bounds->kept * AMOUNT_ONE);
        }
        VEC_PUSH(&spec.groups, group);
        VEC_PUSH(&policy->queues, spec);
    }
    for (unsigned i = 0; i < FLAVORS; i++) {
        struct flavor flavor = {atom_new(FLAVOR_NAMES[i])};
        labels_add(&flavor.node_labels, "flavor", flavor.name);
        VEC_PUSH(&policy->flavors, flavor);
    }
}

static void turn_moves_on(struct world *world, struct core_policy *policy)
{
    struct move_policy *moves = &policy->moves;
    *moves = (struct move_policy){.per_minute = 1 + draw(&world->seed, 4),
                                  .per_node = 9,
                                  .per_namespace = 9,
                                  .patience_ms = 5 * MINUTE_MS,
                                  .rest_ms = 30 * MINUTE_MS};
    for (enum move_kind kind = 0; kind < MOVE_KINDS; kind++)
        moves->rules[kind] = (struct move_rule){true, .least_age_ms = kind ? 5 * MINUTE_MS : 0};
    resources_set(&moves->rules[MOVE_SPREAD].thresholds.high, "cpu",
                  (50 + draw(&world->seed, 40)) * AMOUNT_ONE);
    resources_copy(&moves->rules[MOVE_SPREAD].thresholds.low,
                   &moves->rules[MOVE_SPREAD].thresholds.high);
    resources_set(&moves->rules[MOVE_PACK].thresholds.low, "cpu",
                  (20 + draw(&world->seed, 60)) * AMOUNT_ONE);
    policy->binpacking = draw(&world->seed, 2);
}

static void build_cluster(struct world *world)
{
    world->policy = (struct core_policy){.patience.overtake_ms = 1000 * HOUR_MS,
                                         .patience.budget_ms = 1000 * HOUR_MS,
                                         .fair_sharing = world->style == FAIR_COHORT};
    resources_set(&world->policy.node_weights, "cpu", AMOUNT_ONE);
    (world->style < COHORT ? draw_guarantees : draw_cohort)(world, &world->policy);
    if (world->style == MOVES)
        turn_moves_on(world, &world->policy);
    core_set_policy(world->core, &world->policy);
    core_set_has_autoscaler(world->core, false);
    for (size_t i = 0; i < NODES; i++) {
        SCOPED(node_spec_clear) struct node_spec spec = {0};
        world->room[i][CPU] = 4 + draw(&world->seed, 5);
        world->room[i][GPU] = draw(&world->seed, 3);
        resources_set(&spec.allocatable, "cpu", world->room[i][CPU] * AMOUNT_ONE);
        resources_set(&spec.allocatable, "gpu", world->room[i][GPU] * AMOUNT_ONE);
        labels_add(&spec.labels, "flavor", FLAVOR_NAMES[i % FLAVORS]);
        world->node_names[i] = atom_new((char[]){(char)('0' + i), '\0'});
        core_set_node(world->core, world->node_names[i], &spec);
    }
}

static void put_pod(struct world *world, struct test_pod *pod)
{
    const struct workload *workload = pod->workload;
    struct pod_info_spec spec = {
        .app = workload->app,
        .node = pod->node < 0 ? NULL : world->node_names[pod->node],
        .namespace = world->namespace,
        .name = pod->name,
        .labels = &workload->labels,
        .requirements = workload->requirements,
        .priority = workload->priority,
        .terminating = pod->stopping,
        .created_ms = pod->created_ms,
        .pod_set = world->pod_set,
        .controller = workload->labels.items[0].value,
        /* These controllers make a replacement only after an eviction. */
        .disruption = {.evictable = pod->node >= 0,
                       .surge_obstacle = STAY_LONE_NO_DEPLOYMENT,
                       .may_stop_first = true,
                       .grace_ms = GRACE_MS,
                       .leaves_by_ms = pod->stopping ? pod->gone_ms + LEAVING_SLACK_MS : 0},
        .owner = pod,
    };
    pod->info = core_pod_put(world->core, pod->info, &spec);
}

static void add_pod(struct world *world, struct workload *workload)
{
    require(world, world->pod_count < PODS, "the evictions stop");
    if (world->pod_count == PODS)
        return;
    struct test_pod *pod = &world->pods[world->pod_count++];
    *pod = (struct test_pod){.workload = workload, .node = -1, .created_ms = world->now_ms};
    snprintf(pod->name, sizeof pod->name, "%04u", (unsigned)world->pod_count % 10000);
    put_pod(world, pod);
}

static void add_workload(struct world *world, size_t index)
{
    struct workload *workload = &world->workloads[index];
    char name[] = {(char)('a' + index), '\0'};
    workload->leaf = draw(&world->seed, LEAVES);
    workload->replicas = 1 + draw(&world->seed, 4);
    workload->size[CPU] = 1 + draw(&world->seed, 4);
    workload->size[GPU] = draw(&world->seed, 5) == 0;
    workload->priority = (int32_t)draw(&world->seed, 3);
    workload->is_gang = draw(&world->seed, 4) == 0;
    workload->has_budget = draw(&world->seed, 5) == 0;
    labels_add(&workload->labels, "app", name);
    struct requirements draft = {0};
    resources_set(&draft.request, "cpu", workload->size[CPU] * AMOUNT_ONE);
    resources_set(&draft.request, "gpu", workload->size[GPU] * AMOUNT_ONE);
    resources_round(&draft.request);
    struct node_rules rules = {0};
    if (world->style == MOVES && draw(&world->seed, 2)) {
        struct node_preference preference = {.weight = 1};
        atoms_add(&selector_require(&preference.term, "flavor", OP_IN)->values,
                  FLAVOR_NAMES[draw(&world->seed, FLAVORS)]);
        VEC_PUSH(&rules.preferred, preference);
    }
    workload->requirements = requirements_intern(&world->requirements, &draft, &rules);
    workload->app = core_app_new(world->core, &(struct app_spec){.name = name,
                                                                 .queue = PATHS[workload->leaf],

                                                                 .created_ms = world->now_ms});
    struct pod_set_spec pod_set = {world->pod_set, workload->replicas,
                                   .requirements = workload->requirements};
    if (workload->is_gang)
        core_app_set_gang(world->core, workload->app,
                          &(struct gang_spec){world->namespace, {&pod_set, 1}, 15 * MINUTE_MS});
    for (unsigned i = 0; i < workload->replicas; i++)
        add_pod(world, workload);
}

static bool runs(const struct test_pod *pod)
{
    return pod->info && pod->node >= 0 && !pod->stopping;
}

static unsigned count_running(struct world *world, const struct workload *workload)
{
    unsigned count = 0;
    EACH_POD (pod, world)
        count += pod->workload == workload && runs(pod);
    return count;
}

static void publish_budget(struct world *world, const struct workload *workload)
{
    SCOPED(selector_clear) struct selector selector = {0};
    atom_t name = workload->labels.items[0].value;
    atoms_add(&selector_require(&selector, "app", OP_IN)->values, name);
    int64_t allowed = (int64_t)count_running(world, workload) - (workload->replicas - BUDGET);
    core_set_budget(world->core, world->namespace, name, &selector,
                    (struct budget_status){MAX(allowed, 0)});
}

/* A pod that took from a cohort may have been allowed to only if its queue borrows nothing. */
static bool quota_fits(const struct world *world, unsigned charged[TOP + 1][FLAVORS], bool sparing)
{
    bool fits = true;
    for (unsigned i = 0; i < FLAVORS * (TOP + 1); i++) {
        unsigned index = i / FLAVORS, flavor = i % FLAVORS, own = charged[index][flavor];
        const struct bounds *bounds = &world->bounds[index][flavor];
        fits &= own <= bounds->max;
        if (index != TOP)
            charged[parent_of(index)][flavor] += MAX(own, bounds->kept);
    }
    VEC_EACH (nominee, &world->nominees) {
        unsigned leaf = (*nominee)->workload->leaf;
        unsigned flavor = (unsigned)(core_pod_nomination((*nominee)->info)[0] - '0') % FLAVORS;
        if (sparing && world->style == COHORT && world->reclaimed)
            fits &= charged[leaf][flavor] <= world->bounds[leaf][flavor].guaranteed;
    }
    return fits;
}

/* Whether nodes and quota hold everyone who runs or is nominated, and also `spared` or its gang. */
static bool all_fits(struct world *world, const struct test_pod *spared, bool with_stopping)
{
    unsigned used[NODES][RESOURCES] = {{0}}, charged[TOP + 1][FLAVORS] = {{0}};
    EACH_POD (pod, world) {
        atom_t nominated = with_stopping ? NULL : core_pod_nomination(pod->info);
        bool returns = spared && (pod == spared ||
                                  (spared->workload->is_gang && pod->workload == spared->workload &&
                                   pod->gone_ms == spared->gone_ms));
        int node = nominated ? nominated[0] - '0' : pod->node;
        if (!pod->info || node < 0 || (pod->stopping && !returns && !with_stopping))
            continue;
        used[node][CPU] += pod->workload->size[CPU];
        used[node][GPU] += pod->workload->size[GPU];
        charged[pod->workload->leaf][world->style < COHORT ? 0 : node % FLAVORS] +=
            pod->workload->size[CPU];
    }
    bool fits = true;
    for (size_t i = 0; i < NODES; i++)
        fits &= used[i][CPU] <= world->room[i][CPU] && used[i][GPU] <= world->room[i][GPU];
    return fits && quota_fits(world, charged, spared != NULL);
}

static void note_action(const struct action *action, void *context)
{
    struct world *world = context;
    struct test_pod *pod = action->owner;
    if (action->kind == ACTION_BIND) {
        pod->node = action->node[0] - '0';
        pod->owed = false;
        require(world, !pod->destination || pod->destination == action->node,
                "each replacement lands on its held node");
    } else if (action->kind == ACTION_NOMINATE) {
        VEC_PUSH(&world->nominees, pod);
    } else {
        world->reclaimed |= action->rule == EVICT_RECLAIM;
        pod->destination = action->destination;
        world->moves += action->rule == EVICT_MOVE;
        pod->stopping = true;
        pod->gone_ms = world->now_ms + GRACE_MS;
        VEC_PUSH(&world->victims, pod);
    }
}

/* By a higher priority, or by another queue's guarantee or share. */
static bool may_take_over(const struct world *world, const struct test_pod *nominee,
                          const struct test_pod *holder)
{
    bool has_right = world->style >= COHORT ||
                     VEC_ANY(queue, &world->policy.queues,
                             queue->quota.guaranteed.count &&
                                 text_starts(PATHS[nominee->workload->leaf], queue->path));
    return holder->workload->priority < nominee->workload->priority ||
           (has_right && holder->workload->leaf != nominee->workload->leaf);
}

static void check_decision(struct world *world)
{
    require(world, all_fits(world, NULL, true), "nothing is overfilled now");
    /* A move that waits its turn is still in the way. */
    require(world, world->style == MOVES || all_fits(world, NULL, false),
            "nor once the plans are through");
    VEC_EACH (victim, &world->victims) {
        const struct workload *workload = (*victim)->workload;
        require(world, (*victim)->destination || !all_fits(world, *victim, false),
                "no victim could have been spared");
        require(world,
                !workload->has_budget ||
                    count_running(world, workload) + BUDGET >= workload->replicas,
                "no budget is overdrawn");
    }
    VEC_EACH (nominee, &world->nominees) {
        (*nominee)->owed |= world->victims.count > 0;
        /* Whoever takes over the room also takes over the debt. */
        EACH_POD (pod, world) {
            if (pod->owed && !core_pod_nomination(pod->info) &&
                may_take_over(world, *nominee, pod)) {
                pod->owed = false;
                (*nominee)->owed = true;
            }
            if (pod->node < 0 && !core_pod_nomination(pod->info) &&
                may_take_over(world, *nominee, pod))
                pod->destination = NULL;
        }
    }
    EACH_ROW(workload, world->workloads)
    {
        unsigned running = workload->is_gang ? count_running(world, workload) : 0;
        require(world, running == 0 || running == workload->replicas, "no gang runs in part");
    }
    world->evictions += world->victims.count;
    VEC_EACH (victim, &world->victims) {
        add_pod(world, (*victim)->workload);
        world->pods[world->pod_count - 1].destination = (*victim)->destination;
    }
    world->victims.count = world->nominees.count = 0;
    world->reclaimed = false;
}

/* Plays until nothing more would happen within the hour. */
static void come_to_rest(struct world *world)
{
    for (int64_t next_ms = world->now_ms; next_ms < world->now_ms + HOUR_MS && !world->broken;) {
        world->now_ms = next_ms;
        next_ms = INT64_MAX;
        EACH_POD (pod, world) {
            if (pod->info && pod->stopping && pod->gone_ms <= world->now_ms) {
                core_pod_free(world->core, pod->info);
                pod->info = NULL;
            } else if (pod->info) {
                put_pod(world, pod);
                next_ms = pod->stopping ? MIN(next_ms, pod->gone_ms) : next_ms;
            }
        }
        EACH_ROW(workload, world->workloads)
        {
            if (workload->has_budget)
                publish_budget(world, workload);
        }
        while (!world->broken && core_schedule(world->core, world->now_ms, &(int64_t){INT64_MAX},
                                               note_action, world)) {
            check_decision(world);
            next_ms = world->now_ms;
        }
        next_ms = MIN(next_ms, core_next_ms(world->core));
    }
    EACH_POD (pod, world)
        require(world, !pod->owed, "every eviction is followed by its beneficiary's start");
}

static void tear_down(struct world *world)
{
    EACH_POD (pod, world)
        core_pod_free(world->core, pod->info);
    EACH_ROW(workload, world->workloads)
    {
        core_app_free(world->core, workload->app);
        requirements_drop(workload->requirements);
        labels_clear(&workload->labels);
    }
    core_free(world->core);
    core_policy_clear(&world->policy);
    requirements_table_clear(&world->requirements);
    EACH_ROW(name, world->node_names)
    atom_drop(*name);
    atom_drop(world->namespace);
    atom_drop(world->pod_set);
    VEC_CLEAR(&world->victims);
    VEC_CLEAR(&world->nominees);
    free(world);
}

/* Returns the number of evictions. */
static size_t play(int64_t seed, enum tree_style style)
{
    struct world *world = xcalloc(1, sizeof *world);
    world->seed = (uint64_t)seed;
    world->style = style;
    world->core = core_new();
    world->namespace = atom_new("default");
    world->pod_set = atom_new("worker");
    build_cluster(world);
    for (size_t i = 0; i < WORKLOADS; i++) {
        world->now_ms += HOUR_MS;
        add_workload(world, i);
        come_to_rest(world);
    }
    SCOPED_TEXT char *name =
        xasprintf("seed %lld, style %d: %s", (long long)seed, style, text_or(world->broken, ""));
    CHECK_ROW(name, !world->broken);
    size_t evictions = style == MOVES ? world->moves : world->evictions;
    tear_down(world);
    return evictions;
}

static void plans_take_the_least_always_help_and_come_to_rest(void)
{
    int64_t seeds = 5000;
    text_to_int(text_or(getenv("PLANNER_SEEDS"), ""), &seeds);
    for (enum tree_style style = GUARANTEES; style <= FAIR_COHORT; style++) {
        size_t evictions = 0;
        for (int64_t seed = 1; seed <= seeds; seed++)
            evictions += play(seed, style);
        CHECK(evictions > (size_t)seeds);
    }
}

static void reclaim_from_higher_priority_does_not_go_round_in_three(void)
{
    CHECK(play(11924, GUARANTEES) > 0 && play(17687, GUARANTEES) > 0);
}

static void a_plan_is_not_lost_by_waiting_for_anothers_victims(void)
{
    CHECK(play(63763, GUARANTEES) > 0);
}

CU_TestInfo planner_tests[] = {
    TEST(plans_take_the_least_always_help_and_come_to_rest),
    TEST(reclaim_from_higher_priority_does_not_go_round_in_three),
    TEST(a_plan_is_not_lost_by_waiting_for_anothers_victims),
    CU_TEST_INFO_NULL,
};
