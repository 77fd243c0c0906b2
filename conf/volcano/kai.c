/* Reads one of KAI's Queues. */
#include "base/text.h"
#include "conf/common/draft.h"
#include "conf/volcano/volcano.h"

enum { DEFAULT_PRIORITY = 100, UNLIMITED = -1 };
/* A weight must be positive. With this one, a queue goes after its siblings. */
#define LEAST_WEIGHT 0.001

/* The first that has a weight gives the queue its own. */
static const struct unit {
    const char *key, *resource;
    amount_t amount; /* What 1 stands for. */
} units[] = {
    {"gpu", "nvidia.com/gpu", AMOUNT_ONE},
    {"cpu", "cpu", AMOUNT_ONE / 1000},
    {"memory", "memory", AMOUNT_ONE * 1000 * 1000},
};

/* Returns a plain number, which may have a fraction, in thousandths; or UNLIMITED. */
static amount_t read_number(struct faults *faults, const struct tree *at)
{
    const char *text = at ? value_text(faults, at) : NULL;
    if (!text)
        return 0;
    if (words_find(WORDS("-1", "-1.0"), text) >= 0)
        return UNLIMITED;
    amount_t number = 0;
    if (text[strspn(text, "0123456789.e+")] || !quantity_parse(text, &number, &(struct error){0}))
        fault(faults, at,
              "\"%.40s\" is not a number of 0 or more, or -1; KAI counts GPUs, millicores and "
              "megabytes, with no unit",
              text);
    return number;
}

static amount_t read_amount(struct faults *faults, const struct tree *at, const struct unit *unit)
{
    amount_t number = read_number(faults, at);
    return number == UNLIMITED ? UNLIMITED : MIN(number * unit->amount / AMOUNT_ONE, AMOUNT_MAX);
}

/* Returns true if the quota is unlimited. */
static bool read_resource(struct faults *faults, const struct tree *at, const struct unit *unit,
                          struct quota *quota)
{
    field_check_spelling(faults, at, WORDS("quota", "limit", "overQuotaWeight"));
    amount_t deserved = read_amount(faults, tree_get(at, "quota"), unit);
    amount_t limit =
        tree_get(at, "limit") ? read_amount(faults, tree_get(at, "limit"), unit) : deserved;
    if (limit != UNLIMITED) {
        resources_set(&quota->max, unit->resource, limit);
        deserved = deserved == UNLIMITED ? limit : MIN(deserved, limit);
    }
    if (deserved > 0)
        resources_set(&quota->guaranteed, unit->resource, deserved);
    return deserved == UNLIMITED;
}

static void read_weight(struct faults *faults, const struct tree *resources,
                        struct queue_traits *traits)
{
    const struct unit *first = NULL;
    for (const struct unit *unit = units; unit < units + ARRAY_COUNT(units); unit++) {
        const struct tree *at = tree_get(tree_get(resources, unit->key), "overQuotaWeight");
        double weight = amount_to_double(read_number(faults, at)) / amount_to_double(AMOUNT_ONE);
        weight = MAX(weight, LEAST_WEIGHT);
        if (at && !first) {
            first = unit;
            traits->weight = weight;
        } else if (at && weight != traits->weight) {
            fault_warn(faults, at, "has no effect, since a queue has one weight, here that of %s",
                       first->key);
        }
    }
}

static void read_resources(struct faults *faults, const struct tree *spec,
                           struct queue_object *queue)
{
    const struct tree *resources = field_map(faults, spec, "resources"),
                      *where = resources ? resources : queue->source->document;
    struct quota *quota = &queue->spec.quota;
    bool is_unlimited = true, has_gpu_quota = true;
    field_check_spelling(faults, resources, WORDS("gpu", "cpu", "memory"));
    for (const struct unit *unit = units; unit < units + ARRAY_COUNT(units); unit++) {
        const struct tree *at = field_map(faults, resources, unit->key);
        bool is_gpu = unit == units;
        /* Under KAI such a Queue runs next to nothing, which nobody means. */
        if (!at && !is_gpu)
            fault_warn(faults, where, "has no %s, so monoq does not limit that; add its limit",
                       unit->key);
        bool has_all = (at || is_gpu) && read_resource(faults, at, unit, quota);
        is_unlimited &= has_all;
        if (is_gpu)
            has_gpu_quota = has_all || quota->guaranteed.count;
    }
    /* Otherwise a quota of CPUs would let its pods reclaim GPUs. */
    if (!has_gpu_quota && quota->guaranteed.count)
        resources_set(&quota->guaranteed, units[0].resource, 0);
    queue->spec.traits.preemption.exempt = is_unlimited;
    read_weight(faults, resources, &queue->spec.traits);
}

void kai_read(struct queue_object *queue, struct faults *faults)
{
    const struct tree *spec = field_map(faults, queue->source->document, "spec");
    field_check_spelling(faults, spec,
                         WORDS("displayName", "parentQueue", "resources", "priority",
                               "preemptMinRuntime", "reclaimMinRuntime"));
    field_ignore(spec, WORDS("displayName"));
    queue->parent = text_or(field_text(faults, spec, "parentQueue"), NULL);
    read_resources(faults, spec, queue);
    int64_t priority = field_int(faults, spec, "priority", INT32_MIN + DEFAULT_PRIORITY, INT32_MAX,
                                 DEFAULT_PRIORITY);
    queue->spec.traits.priority_offset = (int32_t)(priority - DEFAULT_PRIORITY);
    for (const char *const *key = WORDS("preemptMinRuntime", "reclaimMinRuntime"); *key; key++) {
        if (tree_get(spec, *key))
            fault_warn(faults, tree_get(spec, *key),
                       "has no effect, so the Queue's pods may be evicted sooner");
    }
}
