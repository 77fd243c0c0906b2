/* Reads the queue properties of queues.yaml. YuniKorn never refuses one, so a bad one is only a
 * warning. */
#include "base/text.h"
#include "base/times.h"
#include "conf/yunikorn/yunikorn.h"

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
    PREFER_WAIT,
    DEFAULT_TIME_LIMIT,
    MAX_TIME_LIMIT,
    MIN_RUN_TIME,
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
    "monoq.dev/prefer-wait",
    DEFAULT_TIME_LIMIT_KEY,
    MAX_TIME_LIMIT_KEY,
    MIN_RUN_TIME_KEY,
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

static int64_t read_delay(struct faults *faults, const struct tree *entry, const char *value,
                          int64_t default_ms)
{
    int64_t ms = 0;
    struct error err;
    if (duration_parse(value, &ms, &err) && ms > 0)
        return ms;
    fault_warn(faults, entry,
               "\"%.64s\" is not a duration above 0, so monoq uses the default; write it like 90s",
               value);
    return default_ms;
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
    case PREEMPTION_POLICY: {
        int policy = choose(faults, entry, lower, WORDS("default", "fence", "disabled"));
        traits->preemption.fence = policy == 1;
        traits->preemption.exempt = policy == 2;
        break;
    }
    case PREEMPTION_DELAY:
        traits->preemption.delay_ms = read_delay(faults, entry, value, 30 * SECOND_MS);
        break;
    case QUOTA_PREEMPTION_DELAY:
        traits->preemption.trim_delay_ms = read_delay(faults, entry, value, 0);
        break;
    case PREFER_WAIT:
        traits->prefer_wait_ms = read_delay(faults, entry, value, 0);
        break;
    case DEFAULT_TIME_LIMIT:
    case MAX_TIME_LIMIT:
    case MIN_RUN_TIME:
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
    /* These are monoq's own, and a limit that cannot be read must not be left out. */
    draft_read_prefixed_times(faults, properties, &traits->times);
}
