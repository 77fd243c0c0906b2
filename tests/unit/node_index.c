/* Over several blocks, and with memos that outlive many changes, the index picks what a scan does.
 */
#include <stdio.h>

#include "core/nodes/nodes.h"
#include "tests/unit/unit.h"

enum { NODES = 300, QUESTIONS = 6, STEPS = 6000 };

struct question {
    struct bitmap among;
    resources_t request;
    struct index_memo memo;
};

struct world {
    uint64_t seed;
    struct nodes nodes;
    struct question questions[QUESTIONS];
    atom_t cpu;
    unsigned mood; /* Changes which nodes the judge refuses or dislikes. */
};

static bool judge(const void *context, const struct node *node, struct node_score *score)
{
    const struct world *world = context;
    *score = (struct node_score){0};
    unsigned whim = (node->slot * 7 + world->mood) % 11;
    score->spread = world->mood % 3 == 0 && whim > 2;
    score->replicas = world->mood % 3 == 1 && whim % 2;
    return whim != 1;
}

static bool has_room(const struct node *node, const resources_t *request)
{
    VEC_EACH (wanted, request) {
        if (wanted->amount > node_free_amount(node, wanted->name))
            return false;
    }
    return true;
}

static struct node *scan(const struct world *world, const struct node_query *query)
{
    struct node *best = NULL;
    int64_t least = INT64_MAX;
    VEC_EACH (each, &world->nodes.sorted) {
        struct node *node = *each;
        struct node_score score;
        if (!bitmap_has(query->among, node->slot) || !has_room(node, query->request) ||
            (query->within && !bitmap_has(query->within, node->slot)) ||
            !judge(world, node, &score))
            continue;
        int64_t sixteenths = (int64_t)(16 * resources_get(&node->used, world->cpu) /
                                       node->spec.allocatable.items[0].amount);
        int64_t cost = score.spread * 100 + score.replicas * 20 +
                       (world->nodes.index.policy->binpacking ? 16 - sixteenths : sixteenths);
        best = cost < least ? node : best;
        least = MIN(least, cost);
    }
    return best;
}

static void fill(struct world *world)
{
    for (unsigned i = 0; i < NODES; i++) {
        char text[8];
        snprintf(text, sizeof text, "n%u", i);
        atom_t name = atom_new(text);
        SCOPED(node_spec_clear) struct node_spec spec = {0};
        resources_set(&spec.allocatable, "cpu", (4U << draw(&world->seed, 3)) * AMOUNT_ONE);
        resources_set(&spec.allocatable, "gpu", draw(&world->seed, 3) * AMOUNT_ONE);
        nodes_set_spec(&world->nodes, nodes_ensure(&world->nodes, name), &spec);
        atom_drop(name);
    }
    for (unsigned i = 0; i < QUESTIONS; i++) {
        struct question *question = &world->questions[i];
        resources_set(&question->request, "cpu", (1 + i) * AMOUNT_ONE);
        resources_set(&question->request, "gpu", i % 2 * AMOUNT_ONE);
        for (size_t slot = 0; slot < NODES; slot++) {
            if (!draw(&world->seed, 1 + i))
                bitmap_add(&question->among, slot);
        }
    }
}

/* How often a node was found, or -1 if it was ever the wrong one. */
static int play(struct world *world)
{
    int found = 0;
    for (int step = 0; step < STEPS; step++) {
        struct question *question = &world->questions[draw(&world->seed, QUESTIONS)];
        const struct bitmap *within = &world->questions[draw(&world->seed, QUESTIONS)].among;
        world->mood = draw(&world->seed, 33);
        struct node_query query = {&question->among,         &question->request, &question->memo,
                                   step % 4 ? NULL : within, .judge = judge,     .context = world};
        struct node *node = node_index_search(&world->nodes, &query);
        if (node != scan(world, &query))
            return -1;
        found += node != NULL;
        if (node && draw(&world->seed, 9)) {
            resources_add(&node->used, &question->request, 1);
        } else {
            node = world->nodes.slots.items[draw(&world->seed, NODES)];
            resources_clear(&node->used);
        }
        node_index_update(&world->nodes.index, node);
    }
    return found;
}

static void the_index_picks_what_a_scan_picks(void)
{
    for (int binpacking = 0; binpacking < 2; binpacking++) {
        struct world world = {.seed = 1, .cpu = atom_new("cpu")};
        SCOPED(core_policy_clear) struct core_policy policy = {.binpacking = binpacking};
        resources_set(&policy.node_weights, "cpu", AMOUNT_ONE);
        world.nodes.index.policy = &policy;
        fill(&world);
        int found = play(&world);
        CHECK_ROW(binpacking ? "packing" : "spreading", found > STEPS / 2 && found < STEPS);
        for (size_t i = 0; i < QUESTIONS; i++) {
            bitmap_clear(&world.questions[i].among);
            resources_clear(&world.questions[i].request);
            VEC_CLEAR(&world.questions[i].memo.bounds);
        }
        nodes_clear(&world.nodes);
        atom_drop(world.cpu);
    }
}

CU_TestInfo node_index_tests[] = {
    TEST(the_index_picks_what_a_scan_picks),
    CU_TEST_INFO_NULL,
};
