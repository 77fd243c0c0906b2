/* queues.yaml: queue properties. YuniKorn never refuses one, so here a bad one is a warning. */
#include "base/text.h"
#include "base/times.h"
#include "conf/yunikorn.h"

enum property {
    SORT_POLICY,
    SORT_PRIORITY,
    PRIORITY_POLICY,
    PRIORITY_OFFSET,
    PREEMPTION_POLICY,
    PREEMPTION_DELAY,
    QUOTA_PREEMPTION_DELAY,
    BACKOFF,
    BACKOFF_DELAY,
};

static const char *const keys[] = {
    "application.sort.policy",
    "application.sort.priority",
    "priority.policy",
    "priority.offset",
    "preemption.policy",
    "preemption.delay",
    "quota.preemption.delay",
    "application.unschedasks.backoff",
    "application.unschedasks.backoff.delay",
    NULL,
};

/* The first word is the default. */
static int choose(struct faults *faults, const struct tree *entry, const char *value,
                  const char *const *words)
{
    int index = words_find(words, value);
    if (index < 0) {
        SCOPED_TEXT char *advice = words_advice(words, value);
        fault_warn(faults, entry, "\"%.64s\" is unknown, so monoq uses %s; %s", value, words[0],
                   advice);
    }
    return MAX(index, 0);
}

static int32_t read_offset(struct faults *faults, const struct tree *entry, const char *value)
{
    int64_t offset = 0;
    if (text_to_int(value, &offset) && offset >= INT32_MIN && offset <= INT32_MAX)
        return (int32_t)offset;
    fault_warn(faults, entry, "\"%.64s\" is not a 32-bit whole number, so monoq uses 0; correct it",
               value);
    return 0;
}

static void read_property(struct faults *faults, const struct tree *entry,
                          struct queue_traits *traits)
{
    const char *value = text_or(value_text(faults, entry), "");
    SCOPED_TEXT char *lower = text_lower(xstrdup(value));
    switch (words_find(keys, entry->key)) {
    case SORT_POLICY:
        traits->order = choose(faults, entry, value, WORDS("fifo", "fair", "stateaware")) == 1
                            ? ORDER_FAIR
                            : ORDER_FIFO;
        break;
    case SORT_PRIORITY:
        traits->priority_last = choose(faults, entry, lower, WORDS("enabled", "disabled"));
        break;
    case PRIORITY_POLICY:
        traits->priority_fence = choose(faults, entry, lower, WORDS("default", "fence"));
        break;
    case PRIORITY_OFFSET:
        traits->priority_offset = read_offset(faults, entry, value);
        break;
    case PREEMPTION_POLICY:
    case PREEMPTION_DELAY:
    case QUOTA_PREEMPTION_DELAY:
        fault_warn(faults, entry, "this version of monoq does not preempt, so it has no effect");
        break;
    case BACKOFF:
    case BACKOFF_DELAY:
        fault_warn(faults, entry,
                   "monoq ignores it: pods that fit nowhere sleep until room appears, so they need "
                   "no back-off");
        break;
    default: {
        SCOPED_TEXT char *advice = words_advice(keys, entry->key);
        fault_warn(faults, entry, "unknown property, which monoq ignores; %s", advice);
    }
    }
}

void yunikorn_read_properties(struct faults *faults, const struct tree *properties,
                              struct queue_traits *traits)
{
    TREE_EACH (entry, properties)
        read_property(faults, entry, traits);
}
