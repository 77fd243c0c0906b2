/* The drivers of devices, and the controller that deletes the pods on a device with a NoExecute
 * taint. A driver meets a device's binding conditions once the claim's ready-after has passed. */
#include "sim/controllers.h"
#include "sim/devices.h"

static bool evicts(const struct tree *taint)
{
    return text_equal(tree_text_at(taint, "effect"), "NoExecute");
}

void drivers_note_taints(struct sim *sim, struct entry *entry)
{
    bool has_any = evicts(tree_at(entry_tree(entry), "spec.taint"));
    TREE_EACH (device, tree_at(entry_tree(entry), "spec.devices"))
        has_any |= tree_find(tree_get(device, "taints"), "effect", "NoExecute") != NULL;
    list_remove(&entry->in_devices);
    if (has_any && !entry->removed) {
        list_append(&sim->devices.tainting, &entry->in_devices);
        sim->devices.taints_changed = true;
    }
}

/* Whether `pattern` has the same text under the key, or none. */
static bool admits(const struct tree *pattern, const struct tree *value, const char *key)
{
    const char *wanted = tree_text_at(pattern, key);
    return text_is_empty(wanted) || text_equal(wanted, tree_text_at(value, key));
}

static bool tolerates(const struct tree *toleration, const struct tree *taint)
{
    return admits(toleration, taint, "key") && admits(toleration, taint, "effect") &&
           (text_equal(tree_text_at(toleration, "operator"), "Exists") ||
            text_equal(text_or(tree_text_at(toleration, "value"), ""),
                       text_or(tree_text_at(taint, "value"), "")));
}

/* Returns when the taint ends the use of an allocated device, or NEVER. */
static int64_t deadline_of(const struct tree *taint, const struct tree *result)
{
    if (!evicts(taint))
        return NEVER;
    SCOPED(faults_clear) struct faults ignored = {0};
    int64_t added_ms = field_timestamp(&ignored, taint, "timeAdded"), at_ms = NEVER;
    bool is_tolerated = false;
    TREE_EACH (toleration, tree_get(result, "tolerations")) {
        if (!tolerates(toleration, taint))
            continue;
        is_tolerated = true;
        int64_t seconds = MIN(MAX(number_at(toleration, "tolerationSeconds", 0), 0), INT32_MAX);
        if (tree_get(toleration, "tolerationSeconds"))
            at_ms = MIN(at_ms, added_ms + seconds * SECOND_MS);
    }
    return is_tolerated ? at_ms : 0;
}

/* `spec` is that of a slice or a rule. */
static int64_t first_deadline(const struct tree *spec, const struct tree *result)
{
    const struct tree *selector = tree_get(spec, "deviceSelector");
    if (selector && admits(selector, result, "driver") && admits(selector, result, "pool") &&
        admits(selector, result, "device") && !tree_get(selector, "deviceClassName") &&
        !tree_get(selector, "selectors"))
        return deadline_of(tree_get(spec, "taint"), result);
    if (!text_equal(tree_text_at(spec, "driver"), tree_text_at(result, "driver")) ||
        !text_equal(tree_text_at(spec, "pool.name"), tree_text_at(result, "pool")))
        return NEVER;
    const struct tree *device =
        tree_find(tree_get(spec, "devices"), "name", text_or(tree_text_at(result, "device"), ""));
    int64_t at_ms = NEVER;
    TREE_EACH (taint, tree_get(device, "taints"))
        at_ms = MIN(at_ms, deadline_of(taint, result));
    return at_ms;
}

static const struct tree *results_of(const struct entry *claim)
{
    return tree_at(entry_tree(claim), "status.allocation.devices.results");
}

static void look_again(struct timer *timer, void *context)
{
    list_append(&((struct sim *)context)->unreconciled,
                &CONTAINER_OF(timer, struct entry, finish)->unreconciled);
}

static void review_taints(struct sim *sim, struct entry *claim)
{
    int64_t at_ms = NEVER;
    LIST_EACH (source, &sim->devices.tainting, struct entry, in_devices) {
        TREE_EACH (result, results_of(claim))
            at_ms = MIN(at_ms, first_deadline(tree_get(entry_tree(source), "spec"), result));
    }
    timer_cancel(&sim->timers, &claim->finish);
    if (at_ms > sim->now_ms) {
        if (at_ms != NEVER)
            timer_set(&sim->timers, &claim->finish, at_ms, look_again);
        return;
    }
    SCOPED(entries_clear) entries_t pods = {0};
    TREE_EACH (consumer, tree_at(entry_tree(claim), "status.reservedFor")) {
        struct entry *pod = claim_consumer(sim, claim, consumer);
        if (pod && pod_is_placed(pod))
            VEC_PUSH(&pods, pod);
    }
    VEC_EACH (pod, &pods) {
        pod_mark(sim, entry_tree(*pod), "DisruptionTarget", true);
        pod_stop(sim, *pod, SIM_DELETED);
    }
}

/* A status that the manifest gave is left alone, so that it can stand for a failure. */
static bool is_unreported(const struct entry *claim, const struct tree *result)
{
    TREE_EACH (status, tree_at(entry_tree(claim), "status.devices")) {
        if (admits(status, result, "driver") && admits(status, result, "pool") &&
            admits(status, result, "device") && admits(status, result, "shareID"))
            return false;
    }
    return tree_first(tree_get(result, "bindingConditions"));
}

static void report_ready(struct timer *timer, void *context)
{
    struct sim *sim = context;
    struct entry *claim = CONTAINER_OF(timer, struct entry, warm_up);
    TREE_EACH (result, results_of(claim)) {
        if (!is_unreported(claim, result))
            continue;
        struct tree *status =
            tree_add_map(tree_ensure(entry_tree(claim), "status.devices", TREE_LIST), NULL);
        for (const char *const *key = WORDS("driver", "pool", "device", "shareID"); *key; key++)
            tree_add_copy(status, *key, tree_get(result, *key));
        struct tree *conditions = tree_add_list(status, "conditions");
        TREE_EACH (type, tree_get(result, "bindingConditions")) {
            struct tree *condition = tree_add_map(conditions, NULL);
            tree_add_copy(condition, "type", type);
            tree_add_text(condition, "status", "True");
        }
    }
    entry_changed(sim, claim);
}

static void review_conditions(struct sim *sim, struct entry *claim)
{
    bool waits = false;
    TREE_EACH (result, results_of(claim))
        waits |= is_unreported(claim, result);
    int64_t delay_ms = annotated_duration(claim, SIM "ready-after", 0);
    if (!waits)
        timer_cancel(&sim->timers, &claim->warm_up);
    else if (!delay_ms)
        report_ready(&claim->warm_up, sim);
    else if (!timer_is_set(&claim->warm_up))
        timer_set(&sim->timers, &claim->warm_up, sim->now_ms + delay_ms, report_ready);
}

void drivers_review_claim(struct sim *sim, struct entry *claim)
{
    review_conditions(sim, claim);
    review_taints(sim, claim);
}

/* All the slices of one driver make one pool, which has the node's name. */
struct tree *drivers_draft_slice(const struct tree *all, const struct tree *spec, const char *node)
{
    const char *driver = text_or(tree_text_at(spec, "driver"), "");
    int64_t count = 0, index = 0;
    TREE_EACH (other, all) {
        index = other == spec ? count : index;
        count += text_equal(tree_text_at(other, "driver"), driver);
    }
    SCOPED_TEXT char *name = xasprintf("%s-%s-%lld", node, driver, (long long)index);
    struct tree *slice = manifest_new(KIND_RESOURCE_SLICE, NULL, name, NULL);
    struct tree *copy = tree_add_copy(slice, "spec", spec);
    tree_set_text(copy, "nodeName", node);
    struct tree *pool = tree_ensure(copy, "pool", TREE_MAP);
    tree_set_text(pool, "name", node);
    tree_set_int(pool, "generation", 1);
    tree_set_int(pool, "resourceSliceCount", count);
    return slice;
}

void drivers_leave_node(struct sim *sim, const struct entry *node)
{
    SCOPED(entries_clear) entries_t slices = {0};
    LIST_EACH (slice, &sim->stored[KIND_RESOURCE_SLICE], struct entry, stored) {
        if (text_equal(tree_text_at(entry_tree(slice), "spec.nodeName"), node->name))
            VEC_PUSH(&slices, slice);
    }
    VEC_EACH (slice, &slices)
        sim_delete(sim, *slice);
}
