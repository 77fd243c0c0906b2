/* Every cache has a slow twin. A seeded run changes nodes, pods and quota at random, and after each
 * step the core must agree with a recount and with a new core that is given the same facts. */
#include <stdio.h>

#include "core/promise.h"
#include "shim/pods/pod.h"
#include "tests/unit/unit.h"

enum { SEEDS = 40, STEPS = 150, NODES = 9, PODS = 40, APPS = 4 };

struct test_pod {
    struct pod_info_spec spec;
    struct pod_info *info;
    labels_t labels;
    char name[8];
    size_t app;
    bool told;
};

struct world {
    uint64_t seed;
    struct sharing sharing;
    struct core *core;
    struct app *apps[APPS];
    int max_cpu; /* Of root.q0. */
    atom_t node_names[NODES], namespace, cpu;
    struct node_spec nodes[NODES];
    bool present[NODES];
    struct test_pod pods[PODS];
    struct core_policy policy;
    size_t wrong, decisions, waits, pauses;
};

static void set_policy(struct world *world)
{
    struct core_policy *policy = &world->policy;
    core_policy_clear(policy);
    policy->patience.overtake_ms = 1000;
    VEC_PUSH(&policy->queues, {.path = xstrdup("root.q0"),
                               .traits = {.order = (unsigned)world->max_cpu % 3, .weight = 1}});
    resources_set(&policy->queues.items[0].quota.max, "cpu", world->max_cpu * AMOUNT_ONE);
    resources_set(&policy->node_weights, "cpu", AMOUNT_ONE);
    core_set_policy(world->core, policy);
}

static void change_node(struct world *world)
{
    unsigned i = draw(&world->seed, NODES), zone = draw(&world->seed, 4);
    struct node_spec *spec = &world->nodes[i];
    node_spec_clear(spec);
    world->present[i] = draw(&world->seed, 5);
    labels_add(&spec->labels, "host", world->node_names[i]);
    if (zone < 3)
        labels_add(&spec->labels, "zone", WORDS("a", "b", "c")[zone]);
    if (draw(&world->seed, 5) == 0)
        taints_add(&spec->taints, "t", "", EFFECT_NO_SCHEDULE);
    resources_set(&spec->allocatable, "cpu", (2U << draw(&world->seed, 3)) * AMOUNT_ONE);
    resources_set(&spec->allocatable, "pods", 5 * AMOUNT_ONE);
    core_set_node(world->core, world->node_names[i], world->present[i] ? spec : NULL);
}

static struct requirements *draw_requirements(struct world *world, const labels_t *labels)
{
    const char *const *rules =
        WORDS("affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{",
              "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{",
              "topologySpreadConstraints: [{maxSkew: 1, nodeTaintsPolicy: Honor, ");
    const char *const *extras =
        WORDS("tolerations: [{operator: Exists}]", "nodeSelector: {zone: a}", "x: y", "x: y");
    unsigned rule = draw(&world->seed, 6), key = draw(&world->seed, 2),
             group = draw(&world->seed, 3);
    unsigned cpu = draw(&world->seed, 4), port = draw(&world->seed, 6) == 0,
             extra = draw(&world->seed, 4);
    SCOPED_TEXT char *term =
        rule < 3 ? xasprintf("%stopologyKey: %s, labelSelector: {matchLabels: {g: '%u'}}}]%s,",
                             rules[rule], key ? "host" : "zone", group, rule < 2 ? "}}" : "")
                 : NULL;
    SCOPED_TREE struct tree *spec = parse_yaml(
        "{%s %s, containers: [{ports: [{hostPort: %u}], resources: {requests: {cpu: %u}}}]}",
        text_or(term, ""), extras[extra], port, cpu);
    SCOPED(faults_clear) struct faults faults = {0};
    struct requirements *requirements = pod_read_requirements(
        &(struct reading){&faults, &world->sharing, .spec = spec}, labels, NULL);
    CHECK_TEXT(faults_first_error(&faults), NULL);
    return requirements;
}

static void remove_pod(struct world *world, struct test_pod *pod)
{
    core_pod_free(world->core, pod->info);
    requirements_drop(pod->spec.requirements);
    labels_clear(&pod->labels);
    *pod = (struct test_pod){0};
}

static void change_pod(struct world *world, int step)
{
    unsigned i = draw(&world->seed, PODS);
    struct test_pod *pod = &world->pods[i];
    remove_pod(world, pod);
    if (draw(&world->seed, 5) == 0)
        return;
    snprintf(pod->name, sizeof pod->name, "p%u", i);
    labels_add(&pod->labels, "g", WORDS("0", "1", "2")[draw(&world->seed, 3)]);
    pod->app = draw(&world->seed, APPS);
    pod->spec = (struct pod_info_spec){.app = world->apps[pod->app],
                                       .namespace = world->namespace,
                                       .name = pod->name,
                                       .labels = &pod->labels,
                                       .created_ms = step,
                                       .owner = pod};
    pod->spec.requirements = draw_requirements(world, &pod->labels);
    pod->spec.priority = (int32_t)draw(&world->seed, 2);
    if (draw(&world->seed, 8) == 0) {
        pod->spec.node = world->node_names[draw(&world->seed, NODES)];
        pod->spec.terminating = draw(&world->seed, 2);
    }
    pod->info = core_pod_put(world->core, NULL, &pod->spec);
}

static amount_t cpu_of(const struct world *world, const struct test_pod *pod)
{
    return resources_get(&pod->spec.requirements->request, world->cpu);
}

/* As the node policy counts it; with no node, of root.q0. */
static amount_t recount_cpu(const struct world *world, atom_t node)
{
    amount_t sum = 0;
    EACH_ROW(pod, world->pods)
    {
        if (pod->spec.node && (node ? pod->spec.node == node : pod->app % 2 == 0))
            sum += node ? MAX(cpu_of(world, pod), AMOUNT_ONE / 10) : cpu_of(world, pod);
    }
    return sum;
}

static bool quota_admits(const struct world *world, const struct test_pod *pod)
{
    return pod->app % 2 ||
           recount_cpu(world, NULL) + cpu_of(world, pod) <= world->max_cpu * AMOUNT_ONE;
}

struct choice {
    const struct world *world;
    atom_t node;
    double fullness;
};

static void prefer_emptiest(atom_t node, const char *failure, void *context)
{
    struct choice *choice = context;
    const struct world *world = choice->world;
    double fullness = (double)recount_cpu(world, node) /
                      (double)resources_get(&world->nodes[node[1] - '0'].allocatable, world->cpu);
    if (!failure && (!choice->node || MIN(fullness, 4) < choice->fullness))
        *choice = (struct choice){world, node, MIN(fullness, 4)};
}

/* Where a core with no history, looking at every node, would put the pod. */
static atom_t slow_choice(const struct world *world, const struct test_pod *subject)
{
    struct core *twin = core_new();
    struct pod_info *infos[PODS] = {0};
    for (size_t i = 0; i < NODES; i++)
        core_set_node(twin, world->node_names[i], world->present[i] ? &world->nodes[i] : NULL);
    for (size_t i = 0; i < PODS; i++) {
        struct pod_info_spec spec = world->pods[i].spec;
        spec.app = NULL;
        infos[i] = spec.node ? core_pod_put(twin, NULL, &spec) : NULL;
    }
    struct choice choice = {.world = world};
    core_judge_nodes(twin, &subject->spec, prefer_emptiest, &choice);
    for (size_t i = 0; i < PODS; i++)
        core_pod_free(twin, infos[i]);
    core_free(twin);
    return choice.node;
}

static void note_told(void *owner, enum wait_reason reason UNUSED, atom_t message,
                      void *context UNUSED)
{
    ((struct test_pod *)owner)->told = *message != '\0';
}

static void check_binding(const struct action *action, void *context)
{
    struct world *world = context;
    struct test_pod *pod = action->owner;
    world->wrong += !quota_admits(world, pod) || slow_choice(world, pod) != action->node;
    pod->spec.node = world->node_names[action->node[1] - '0'];
}

static void schedule_and_check(struct world *world)
{
    /* A budget only pauses the work, so the least one must lead to the same state. */
    int64_t budget = draw(&world->seed, 2) ? INT64_MAX : 1;
    for (enum progress progress;
         (progress = core_schedule(world->core, 1, &(int64_t){budget}, check_binding, world));)
        ++*(progress == PROGRESS_MORE ? &world->pauses : &world->decisions);
    core_report_reasons(world->core, &(int64_t){INT64_MAX}, note_told, NULL);
    EACH_ROW(pod, world->pods)
    {
        bool waits = pod->info && !pod->spec.node;
        world->waits += waits;
        world->wrong +=
            waits && (!pod->told || (quota_admits(world, pod) && slow_choice(world, pod)));
    }
    struct queue_view queue = {0};
    world->wrong += !core_find_queue(world->core, "root.q0", &queue) ||
                    resources_get(queue.usage, world->cpu) != recount_cpu(world, NULL);
}

static void play(struct world *world)
{
    set_policy(world);
    for (size_t i = 0; i < APPS; i++)
        world->apps[i] =
            core_app_new(world->core, &(struct app_spec){.name = WORDS("a", "b", "c", "d")[i],
                                                         .queue = i % 2 ? "root.q1" : "root.q0"});
    for (int step = 0; step < STEPS; step++) {
        unsigned what = step < NODES ? 0 : draw(&world->seed, 20);
        if (what < 4) {
            change_node(world);
        } else if (what == 4) {
            world->max_cpu = (int)draw(&world->seed, 16);
            set_policy(world);
        } else {
            change_pod(world, step);
        }
        if (draw(&world->seed, 2))
            schedule_and_check(world);
    }
    EACH_ROW(pod, world->pods)
    remove_pod(world, pod);
    for (size_t i = 0; i < APPS; i++)
        core_app_free(world->core, world->apps[i]);
}

static void caches_agree_with_their_slow_twins(void)
{
    size_t decisions = 0, waits = 0, pauses = 0;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        struct world world = {.seed = seed,
                              .core = core_new(),
                              .max_cpu = 10,
                              .namespace = atom_new("default"),
                              .cpu = atom_new("cpu")};
        for (size_t i = 0; i < NODES; i++)
            world.node_names[i] = atom_new((char[]){'n', (char)('0' + i), '\0'});
        play(&world);
        SCOPED_TEXT char *name = xasprintf("seed %u", seed);
        CHECK_ROW(name, world.wrong == 0);
        core_free(world.core);
        core_policy_clear(&world.policy);
        CHECK_ROW(name, world.sharing.requirements.requirements.count == 0 &&
                            world.sharing.requirements.node_rules.count == 0);
        requirements_table_clear(&world.sharing.requirements);
        for (size_t i = 0; i < NODES; i++) {
            node_spec_clear(&world.nodes[i]);
            atom_drop(world.node_names[i]);
        }
        atom_drop(world.namespace);
        atom_drop(world.cpu);
        decisions += world.decisions;
        waits += world.waits;
        pauses += world.pauses;
    }
    CHECK(decisions > 1000 && waits > 1000 && pauses > 100);
}

static void count_action(const struct action *action UNUSED, void *count)
{
    ++*(int *)count;
}

static int count_decisions(struct core *core)
{
    int count = 0;
    while (core_schedule(core, 1, &(int64_t){INT64_MAX}, count_action, &count))
        continue;
    return count;
}

/* As when another webhook refuses the pod that monoq's has admitted. */
static void a_gang_gets_the_quota_of_a_pod_that_never_came(void)
{
    struct world world = {.core = core_new(), .max_cpu = 4};
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED_TREE struct tree *spec = parse_yaml("{containers: [{resources: {requests: {cpu: 4}}}]}");
    const labels_t none = {0};
    struct requirements *requirements = pod_read_requirements(
        &(struct reading){&faults, &world.sharing, .spec = spec}, &none, NULL);
    SCOPED(node_spec_clear) struct node_spec node = {0};
    atom_t name = atom_new("name");
    resources_copy(&node.allocatable, &requirements->request);
    core_set_node(world.core, name, &node);
    set_policy(&world);

    struct promise *promise = core_promise_new(
        world.core, &(struct promise_spec){{"other", "root.q0"}, .requirements = requirements});
    core_promise_set_charged(world.core, promise, true);
    struct app *app = core_app_new(world.core, &(struct app_spec){"gang", "root.q0"});
    core_app_set_gang(world.core, app,
                      &(struct gang_spec){name, {&(struct pod_set_spec){name, .least = 1}, 1}});
    struct pod_info *member =
        core_pod_put(world.core, NULL,
                     &(struct pod_info_spec){app, .namespace = name, .name = name, .labels = &none,
                                             .requirements = requirements, .pod_set = name});
    CHECK(count_decisions(world.core) == 0);
    core_promise_free(world.core, promise);
    CHECK(count_decisions(world.core) == 1);

    core_pod_free(world.core, member);
    core_app_free(world.core, app);
    core_free(world.core);
    core_policy_clear(&world.policy);
    requirements_drop(requirements);
    requirements_table_clear(&world.sharing.requirements);
    atom_drop(name);
}

CU_TestInfo core_tests[] = {
    TEST(caches_agree_with_their_slow_twins),
    TEST(a_gang_gets_the_quota_of_a_pod_that_never_came),
    CU_TEST_INFO_NULL,
};
