/* Each container against a plain array, over a long seeded run of changes. */
#include "base/counts.h"
#include "base/doc/packed_store.h"
#include "base/interned.h"
#include "base/k8s/labels.h"
#include "base/map.h"
#include "base/ordered.h"
#include "base/timers.h"
#include "base/worklist.h"
#include "tests/unit/unit.h"

enum { KEYS = 97, STEPS = 20000 };

static void map_agrees_with_an_array(void)
{
    unsigned keys[KEYS];
    bool present[KEYS] = {0};
    SCOPED(map_clear) struct map map = {0};
    uint64_t seed = 1;
    size_t wrong = 0, count = 0;
    for (unsigned i = 0; i < KEYS; i++)
        keys[i] = i;
    for (int step = 0; step < STEPS; step++) {
        unsigned key = draw(&seed, KEYS), probe = draw(&seed, KEYS);
        count -= present[key];
        present[key] = draw(&seed, 2);
        count += present[key];
        if (present[key])
            map_put_bytes(&map, &keys[key], sizeof key, &keys[key]);
        else
            map_remove_bytes(&map, &key, sizeof key);
        wrong += map.count != count || map_get_bytes(&map, &probe, sizeof probe) !=
                                           (present[probe] ? &keys[probe] : NULL);
    }
    CHECK(wrong == 0);
}

static void map_finds_keys_inside_and_outside_its_values(void)
{
    struct item {
        unsigned other, key;
    } items[KEYS];
    unsigned outside = KEYS;
    SCOPED(map_clear) struct map map = {0};
    for (unsigned i = 0; i < KEYS; i++) {
        items[i].key = i;
        map_put_bytes(&map, &items[i].key, sizeof i, &items[i]);
    }
    CHECK(!map.keys);
    map_put_bytes(&map, &outside, sizeof outside, &map);
    CHECK(map_get_bytes(&map, &outside, sizeof outside) == &map);
    for (unsigned i = 0; i < KEYS; i += 2)
        map_remove_bytes(&map, &i, sizeof i);
    unsigned more[4 * KEYS];
    for (unsigned i = 0; i < ARRAY_COUNT(more); i++) {
        more[i] = KEYS + 1 + i;
        map_put_bytes(&map, &more[i], sizeof i, &map);
    }
    size_t wrong = 0;
    for (unsigned i = 0; i < KEYS; i++)
        wrong += map_get_bytes(&map, &i, sizeof i) != (i % 2 ? &items[i] : NULL);
    CHECK(wrong == 0 && map.count == KEYS / 2 + 1 + ARRAY_COUNT(more));
}

static void drop_atom_at(void *slot)
{
    atom_drop(*(atom_t *)slot);
}

static void equal_values_are_interned_once(void)
{
    struct interner interner = {sizeof(atom_t), drop_atom_at};
    const atom_t *first = intern_value(&interner, &(atom_t){atom_new("a")}),
                 *again = intern_value(&interner, &(atom_t){atom_new("a")}),
                 *other = intern_value(&interner, &(atom_t){atom_new("b")});
    CHECK(first == again && first != other && interner.table.count == 2);
    interned_drop(&interner, first);
    CHECK(strcmp(*again, "a") == 0 && interner.table.count == 2);
    interned_drop(&interner, again);
    interned_drop(&interner, other);
    CHECK(!interner.table.entries);
}

static void counts_know_their_least_and_most(void)
{
    enum { FEW = 7 };
    int64_t values[FEW] = {0};
    SCOPED(counts_clear) struct counts counts = {0};
    uint64_t seed = 2;
    size_t wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        unsigned key = draw(&seed, FEW);
        int64_t delta = values[key] > 3 || (values[key] && draw(&seed, 3) == 0) ? -1 : 1,
                least = INT64_MAX, most = 0;
        values[key] += delta;
        counts_add(&counts, &values[key], delta);
        for (size_t i = 0; i < FEW; i++) {
            least = MIN(least, values[i]);
            most = MAX(most, values[i]);
            wrong += counts_get(&counts, &values[i]) != values[i];
        }
        wrong += counts_least(&counts, FEW) != least || counts_most(&counts) != most;
    }
    CHECK(wrong == 0);
    CHECK(counts_least(&counts, FEW + 1) == 0);
}

struct item {
    struct ordered_link link;
    unsigned value;
    int step;
    unsigned size, least_size; /* Its own, and its subtree's. */
};

static bool item_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return CONTAINER_OF(a, struct item, link)->value < CONTAINER_OF(b, struct item, link)->value;
}

static void ordered_set_is_sorted_and_stable(void)
{
    struct item items[KEYS] = {0};
    struct ordered set = {0};
    uint64_t seed = 3;
    size_t wrong = 0, linked = 0;
    for (int step = 0; step < STEPS; step++) {
        struct item *changed = &items[draw(&seed, KEYS)];
        linked -= ordered_linked(&changed->link);
        ordered_remove(&set, &changed->link);
        *changed = (struct item){.value = draw(&seed, 20), .step = step};
        if (draw(&seed, 3))
            ordered_insert(&set, &changed->link, item_before);
        linked += ordered_linked(&changed->link);
        size_t seen = 0;
        const struct item *last = NULL;
        ORDERED_EACH (item, &set, struct item, link) {
            wrong += last && (last->value > item->value ||
                              (last->value == item->value && last->step > item->step));
            last = item;
            seen++;
        }
        wrong += seen != linked || set.count != linked || set.last != (last ? &last->link : NULL);
    }
    CHECK(wrong == 0);
}

static void summarize_sizes(struct ordered_link *link)
{
    struct item *item = CONTAINER_OF(link, struct item, link);
    item->least_size = item->size;
    for (int side = 0; side < 2; side++) {
        if (link->child[side])
            item->least_size = MIN(item->least_size,
                                   CONTAINER_OF(link->child[side], struct item, link)->least_size);
    }
}

struct size_search {
    unsigned room;
    size_t visits;
};

static bool has_small_item(const struct ordered_link *link, void *context)
{
    struct size_search *search = context;
    search->visits++;
    return CONTAINER_OF(link, struct item, link)->least_size <= search->room;
}

static bool is_small_item(const struct ordered_link *link, void *search)
{
    return CONTAINER_OF(link, struct item, link)->size <= ((struct size_search *)search)->room;
}

static void summaries_lead_to_the_first_match_in_few_steps(void)
{
    struct item items[KEYS] = {0};
    struct ordered set = {0};
    uint64_t seed = 4;
    size_t wrong = 0, scanned = 0;
    struct size_search search = {0};
    for (int step = 0; step < STEPS; step++) {
        struct item *changed = &items[draw(&seed, KEYS)];
        ordered_remove_summarized(&set, &changed->link, summarize_sizes);
        *changed = (struct item){.value = draw(&seed, 1000), .size = draw(&seed, 1000)};
        ordered_insert_summarized(&set, &changed->link, item_before, summarize_sizes);
        search.room = draw(&seed, 10);
        struct ordered_link *expected = &changed->link;
        for (; expected && !is_small_item(expected, &search); scanned++)
            expected = ordered_next(expected);
        wrong += ordered_find(&changed->link, has_small_item, is_small_item, &search) != expected;
    }
    CHECK(wrong == 0);
    CHECK(search.visits < scanned / 4);
}

static void note_firing(struct timer *timer, void *log)
{
    buffer_printf(log, "%d ", (int)timer->at_ms);
}

static void timers_fire_in_order_and_only_when_due(void)
{
    struct timers timers = {0};
    struct timer each[4] = {0};
    SCOPED_BUFFER struct buffer log = {0};
    for (size_t i = 0; i < ARRAY_COUNT(each); i++)
        timer_set(&timers, &each[i], 40 - 10 * (int64_t)i, note_firing);
    timer_cancel(&timers, &each[2]);
    timer_set(&timers, &each[0], 5, note_firing);
    timers_fire(&timers, 29, &log);
    CHECK_TEXT(log.data, "5 10 ");
    CHECK(timers_next_ms(&timers) == 30);
    timers_clear(&timers);
}

struct numbered_timer {
    struct timer timer;
    /* Orders timers by their time, and then by when they were set. 0 while the timer is not set. */
    int64_t order;
};

static void expect_later(struct timer *timer, void *context)
{
    int64_t *last = context, *order = &CONTAINER_OF(timer, struct numbered_timer, timer)->order;
    CHECK(*order > *last);
    *last = *order;
    *order = 0;
}

static void timers_due_together_fire_as_they_were_set(void)
{
    enum { COUNT = 200 };
    struct timers timers = {0};
    struct numbered_timer each[COUNT] = {0};
    uint64_t seed = 1;
    for (int64_t step = 1; step < STEPS; step++) {
        struct numbered_timer *one = &each[draw(&seed, COUNT)];
        int64_t at_ms = draw(&seed, 10);
        one->order = at_ms ? at_ms * STEPS + step : 0;
        if (at_ms)
            timer_set(&timers, &one->timer, at_ms, expect_later);
        else
            timer_cancel(&timers, &one->timer);
    }
    timers_fire(&timers, NEVER, &(int64_t){0});
    EACH_ROW(one, each)
    CHECK(!one->order && !timer_is_set(&one->timer));
    timers_clear(&timers);
}

static void a_packed_store_gives_back_what_it_was_given(void)
{
    enum { COUNT = 600 };
    static const char text[] = "a: {b: [1, true, ~, {}], n: %d}\n\nc:\n  d:\n    e: |\n      x\n";
    struct packed_store packed_store = {0};
    struct packed_tree each[COUNT] = {0};
    for (int i = 0; i < COUNT; i++)
        packed_tree_put(&each[i], &packed_store, parse_yaml(text, i));
    packed_store_compact(&packed_store);
    CHECK(!each[0].tree && packed_store.branches.count == 2);
    tree_set_text(packed_tree_get(&each[0]), "changed", "yes");
    for (int i = 1; i < COUNT; i++) {
        SCOPED_TREE struct tree *expected = parse_yaml(text, i);
        const struct tree *tree = packed_tree_get(&each[i]), *block = tree_at(tree, "c.d.e");
        CHECK(tree_hash(tree) == tree_hash(expected) && tree_count(tree_at(tree, "a.b")) == 4);
        CHECK(block->line == 5 && block->is_block);
        packed_store_compact(&packed_store);
    }
    CHECK(!each[0].tree);
    CHECK_TEXT(tree_text_at(packed_tree_get(&each[0]), "changed"), "yes");
    EACH_ROW(one, each)
    packed_tree_clear(one);
    CHECK(!packed_store.branches.count && !packed_store.open.count);
    packed_store_clear(&packed_store);
}

static void equal_labels_are_shared_while_any_holds_them(void)
{
    SCOPED(labels_clear) labels_t labels = {0};
    labels_add(&labels, "app", "etl");
    const labels_t *first = labels_share(&labels), *second = labels_share(&labels);
    labels_add(&labels, "role", "driver");
    const labels_t *longer = labels_share(&labels);
    labels_clear(&labels);
    CHECK(first == second && first != longer);
    labels_unshare(first);
    CHECK_TEXT(labels_lookup(longer, "role"), "driver");
    labels_unshare(longer);
    CHECK(second->count == 1);
    CHECK_TEXT(labels_lookup(second, "app"), "etl");
    labels_unshare(second);
}

/* How many of the keys follow the first slot that is taken without a gap. */
static size_t first_run(const uint64_t *keys, size_t count)
{
    SCOPED(map_clear) struct map map = {0};
    for (size_t i = 0; i < count; i++)
        map_put_bytes(&map, &keys[i], sizeof *keys, &map);
    size_t start = 0, run = 0;
    map_next(&map, &start);
    while (map.entries && start + run <= map.capacity && map.entries[start + run - 1].value)
        run++;
    return run;
}

/* Whether the key would take the first slot of any map that has up to 1024. */
static bool lands_in_first_slot(uint64_t key)
{
    SCOPED(map_clear) struct map map = {0};
    map_put_bytes(&map, &key, sizeof key, &map);
    return map.entries[0].value && map.entries[0].hash < UINT32_MAX / 1024;
}

static void keys_made_to_collide_do_not_under_a_secret(void)
{
    uint64_t keys[200];
    for (uint64_t key = 0, found = 0; found < ARRAY_COUNT(keys); key++) {
        if (lands_in_first_slot(key))
            keys[found++] = key;
    }
    CU_ASSERT_EQUAL(first_run(keys, ARRAY_COUNT(keys)), ARRAY_COUNT(keys));
    map_set_secret((const unsigned char[MAP_SECRET_SIZE]){1, 2, 3});
    size_t run = first_run(keys, ARRAY_COUNT(keys));
    map_set_secret((const unsigned char[MAP_SECRET_SIZE]){0});
    CU_ASSERT(run < 20);
}

struct chore {
    struct work_mark mark;
    struct list_link link;
};

static void a_worklist_keeps_the_order_of_a_list(void)
{
    struct chore chores[50] = {0};
    struct worklist worklist = {0}, other = {0};
    struct list list = {0};
    bool agrees = true;
    for (uint64_t step = 0; step < 5000; step++) {
        uint64_t drawn = hash_bytes(&step, sizeof step);
        struct chore *chore = &chores[drawn % ARRAY_COUNT(chores)];
        /* It fills and drains by turns. */
        if ((drawn >> 32) % 10 < (step / 500 % 2 ? 1 : 8)) {
            worklist_append(&worklist, &chore->mark);
            list_append(&list, &chore->link);
        } else {
            worklist_remove(&worklist, &chore->mark);
            list_remove(&chore->link);
        }
        worklist_remove(&other, &chore->mark);
        const struct chore *expected = LIST_FIRST(&list, struct chore, link);
        WORKLIST_EACH (each, &worklist, struct chore, mark) {
            agrees &= each == expected && worklist_has(&worklist, &each->mark);
            expected = LIST_NEXT(expected, struct chore, link);
        }
        agrees &= !expected && worklist.count == list.count &&
                  worklist.marks.count < 4 * (list.count + 1);
    }
    CHECK(agrees);
    WORKLIST_EACH (each, &worklist, struct chore, mark)
        worklist_remove(&worklist, &each->mark);
    CHECK(!worklist.count && !worklist_next(&worklist, NULL));
    worklist_clear(&worklist);
}

static void a_key_is_found_only_if_each_byte_matches(void)
{
    char key[300] = "";
    for (size_t size = 1; size < sizeof key; size++) {
        key[size - 1] = 'a';
        SCOPED_TREE struct tree *map = tree_add_map(NULL, NULL);
        tree_add_text(tree_add_map(map, key), key, "found");
        SCOPED_TREE struct tree *copy = tree_add_copy(NULL, NULL, map);
        SCOPED_TEXT char *path = xasprintf("%s.%s", key, key);
        bool is_right = text_equal(tree_text_at(copy, path), "found");
        for (size_t i = 0; i < size; i++) {
            key[i] = 'b';
            is_right &= !tree_get(copy, key);
            key[i] = 'a';
        }
        CHECK(is_right);
    }
}

CU_TestInfo container_tests[] = {
    TEST(keys_made_to_collide_do_not_under_a_secret),
    TEST(map_agrees_with_an_array),
    TEST(map_finds_keys_inside_and_outside_its_values),
    TEST(equal_values_are_interned_once),
    TEST(counts_know_their_least_and_most),
    TEST(ordered_set_is_sorted_and_stable),
    TEST(summaries_lead_to_the_first_match_in_few_steps),
    TEST(timers_fire_in_order_and_only_when_due),
    TEST(timers_due_together_fire_as_they_were_set),
    TEST(a_packed_store_gives_back_what_it_was_given),
    TEST(a_worklist_keeps_the_order_of_a_list),
    TEST(a_key_is_found_only_if_each_byte_matches),
    TEST(equal_labels_are_shared_while_any_holds_them),
    CU_TEST_INFO_NULL,
};
