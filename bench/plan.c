/* Times the planner on 5,000 full nodes with 100,000 pods: one pod's plan, and a gang's. */
#include <stdio.h>

#include "base/os/clock.h"
#include "base/times.h"
#include "core/core.h"

enum { NODES = 5000, PODS_PER_NODE = 20, PODS = NODES * PODS_PER_NODE, GANG = 256, ROUNDS = 9 };

struct bench {
    struct core_policy policy;
    struct core *core;
    struct requirements_table requirements;
    atom_t namespace;
    size_t evictions;
};

static struct requirements *requirements_of(struct bench *bench, int cpus)
{
    struct requirements draft = {0};
    resources_set(&draft.request, "cpu", cpus * AMOUNT_ONE);
    resources_set(&draft.request, "memory", cpus * (AMOUNT_ONE << 30));
    resources_set(&draft.request, "pods", AMOUNT_ONE);
    return requirements_intern(&bench->requirements, &draft,
                               &(struct node_rules){.shared.table = NULL});
}

static void fill(struct bench *bench)
{
    bench->policy = (struct core_policy){.patience.overtake_ms = HOUR_MS};
    VEC_PUSH(&bench->policy.queues, {.path = xstrdup("root.q"),
                                     .traits = {.weight = 1, .preemption.reach = REACH_OWN_QUEUE}});
    resources_set(&bench->policy.node_weights, "cpu", AMOUNT_ONE);
    core_set_policy(bench->core, &bench->policy);
    SCOPED(node_spec_clear) struct node_spec node = {0};
    resources_set(&node.allocatable, "cpu", AMOUNT_ONE * 2 * PODS_PER_NODE);
    resources_set(&node.allocatable, "memory", AMOUNT_ONE << 37);
    resources_set(&node.allocatable, "pods", 110 * AMOUNT_ONE);
    struct app *app = NULL;
    for (unsigned i = 0; i < PODS; i++) {
        SCOPED_TEXT char *name = xasprintf("pod-%u", i);
        SCOPED_TEXT char *host = xasprintf("node-%u", i % NODES);
        if (i % 100 == 0)
            app = core_app_new(bench->core, &(struct app_spec){.name = name, .queue = "root.q"});
        uint64_t noise = hash_bytes(&i, sizeof i);
        struct pod_info_spec spec = {
            .app = app,
            .node = atom_new(host),
            .namespace = bench->namespace,
            .name = name,
            .labels = &(labels_t){0},
            .requirements = requirements_of(bench, i / NODES % 2 ? 1 : 3),
            .priority = (int32_t)(noise % 5),
            .created_ms = (int64_t)(noise >> 40),
            .disruption.evictable = true,
        };
        core_set_node(bench->core, spec.node, &node);
        core_pod_put(bench->core, NULL, &spec);
    }
}

static void count_eviction(const struct action *action, void *context)
{
    ((struct bench *)context)->evictions += action->kind == ACTION_EVICT;
}

/* All the core's work, from the pods' arrival until nothing is left to decide. */
static double plan_ms(struct bench *bench, int members, int round)
{
    SCOPED_TEXT char *name = xasprintf("urgent-%d-%d", members, round);
    struct pod_set_spec pod_set = {
        .name = atom_new("worker"), .least = members, .requirements = requirements_of(bench, 8)};
    struct pod_info_spec spec = {.namespace = bench->namespace,
                                 .name = name,
                                 .labels = &pod_set.labels,
                                 .requirements = pod_set.requirements,
                                 .priority = 100,
                                 .pod_set = pod_set.name};
    int64_t began_ns = clock_cpu_ns();
    spec.app = core_app_new(bench->core, &(struct app_spec){.name = name, .queue = "root.q"});
    if (members > 1)
        core_app_set_gang(bench->core, spec.app,
                          &(struct gang_spec){bench->namespace, {&pod_set, 1}, HOUR_MS});
    for (int i = 0; i < members; i++)
        core_pod_put(bench->core, NULL, &spec);
    while (core_schedule(bench->core, HOUR_MS, &(int64_t){INT64_MAX}, count_eviction, bench))
        continue;
    return (double)(clock_cpu_ns() - began_ns) / 1e6;
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

int main(void)
{
    static struct bench bench;
    bench = (struct bench){.core = core_new(), .namespace = atom_new("default")};
    fill(&bench);
    for (int members = 1; members <= GANG; members *= GANG) {
        double ms[ROUNDS];
        bench.evictions = 0;
        for (int round = 0; round < ROUNDS; round++)
            ms[round] = plan_ms(&bench, members, round);
        qsort(ms, ROUNDS, sizeof *ms, compare_doubles);
        printf("plan for %3d: median %.1f ms, worst %.1f ms, %.1f victims each\n", members,
               ms[ROUNDS / 2], ms[ROUNDS - 1], (double)bench.evictions / ROUNDS / members);
    }
    return bench.evictions ? EXIT_SUCCESS : EXIT_FAILURE;
}
