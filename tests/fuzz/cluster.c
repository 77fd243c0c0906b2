/* Runs the embedded cluster for the targets, kept small and short. */
#include "base/k8s/field.h"
#include "base/text.h"
#include "base/timers.h"
#include "tests/fuzz/fuzz.h"

enum { COPIES_MAX = 32 };

#define NODE(name)                                                                                 \
    "---\n{apiVersion: v1, kind: Node, metadata: {name: " name ", labels: {zone: " name "}},"      \
    " status: {capacity: {cpu: 4, memory: 8Gi, pods: 9}}}\n"
#define POD(name, cpu, labels)                                                                     \
    "---\n{apiVersion: v1, kind: Pod, metadata: {name: " name ", labels: {" labels "}},"           \
    " spec: {containers: [{name: c, image: i, resources: {requests: {cpu: " cpu "}}}]}}\n"

static const char *const world[] = {
    "partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [\n"
    "  {name: a, resources: {guaranteed: {vcore: 2}, max: {vcore: 4}}},\n"
    "  {name: b, parent: true, queues: [{name: c}]}]}]}]\n",
    NODE("n1"),
    NODE("n2"),
    POD("runs", "3", "monoq.dev/queue: root.a, applicationId: etl"),
    POD("waits", "3", "monoq.dev/queue: root.a, applicationId: etl"),
    POD("big", "9", "monoq.dev/queue: root.b.c"),
    POD("lost", "1", "monoq.dev/queue: root.nowhere"),
};

void cluster_read(struct simulation *simulation, const char *text, size_t size)
{
    SCOPED(atoms_clear) atoms_t paths = {0};
    atoms_add(&paths, "-");
    outside_set_input(text, size);
    inputs_read(&simulation->inputs, &paths);
    inputs_check(&simulation->inputs);
}

void cluster_start(struct simulation *simulation)
{
    SCOPED_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_COUNT(world); i++)
        buffer_add(&text, world[i]);
    simulation_init(simulation);
    cluster_read(simulation, text.data, text.size);
    REQUIRE(!simulation->inputs.faults.errors);
    simulation->keeps_timeline = true;
    simulation_run(simulation, 0);
}

static double count_copies(const struct tree *tree)
{
    double copies = 0;
    if (tree_text(tree) && (strcasestr(tree->key, "replicas") ||
                            words_find(WORDS("parallelism", "min", "minSize"), tree->key) >= 0))
        copies = MAX(strtod(tree->text, NULL), 0);
    /* A declared gang fills whatever room there is with reservations. */
    if (tree_text(tree) && text_equal(tree->key, "pods"))
        copies = MAX(strtod(tree->text, NULL), 0) / 1000;
    TREE_EACH (child, tree)
        copies += count_copies(child);
    return copies;
}

bool cluster_is_small(const char *text)
{
    SCOPED(documents_clear) documents_t documents = {0};
    double copies = 0;
    bool ok = documents_read(text, &documents);
    VEC_EACH (document, &documents)
        copies += count_copies(*document);
    return (ok || !documents.count) && copies <= COPIES_MAX;
}

void cluster_run(struct simulation *simulation, size_t instants)
{
    simulation_run(simulation, 0);
    while (--instants && simulation->cut_short) {
        int64_t shim_ms = shim_step(simulation->shim, simulation->now_ms);
        int64_t cluster_ms = sim_next_ms(simulation->sim);
        if (MIN(shim_ms, cluster_ms) == NEVER)
            break;
        simulation->now_ms = MAX(simulation->now_ms, MIN(shim_ms, cluster_ms));
        simulation_run(simulation, 0);
    }
}

static void pass_over(void *list UNUSED, enum kind kind UNUSED)
{
}

static void keep_object(void *list, enum kind kind UNUSED, const struct tree *object)
{
    tree_add_copy(list, NULL, object);
}

struct tree *cluster_dump(const char *text, size_t instants)
{
    SCOPED(simulation_clear) struct simulation simulation;
    simulation_init(&simulation);
    cluster_read(&simulation, text, strlen(text));
    if (simulation.inputs.faults.errors || !cluster_is_small(text))
        return NULL;
    cluster_run(&simulation, instants);
    struct tree *list = tree_add_list(NULL, NULL);
    sim_connect(simulation.sim,
                &(struct cluster_listener){list, pass_over, pass_over, keep_object});
    return list;
}
