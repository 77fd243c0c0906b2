/* How past usage bears on the order of queues and local queues. */
#include "core/explain/notes.h"
#include "core/quota/cohort.h"

struct shares {
    double present, past;
};

/* In percent. */
static struct shares shares_of(const struct core *core, const struct queue *queue)
{
    if (queue_is_in_cohort(queue))
        return (struct shares){cohort_share(queue, queue, NULL, 0) / 10, queue->past_share / 10};
    double present = dominant_share(core, &queue->account.usage, &queue->spec.quota.guaranteed);
    return (struct shares){100 * present / queue->spec.traits.weight, 100 * queue->past_share};
}

static bool has_waiter(const struct queue *queue)
{
    ORDERED_EACH (child, &queue->children, struct queue, sibling) {
        if (has_waiter(child))
            return true;
    }
    return LIST_ANY(app, &queue->apps, struct app, in_queue, app->waiting.count);
}

/* Whether shares decided between the two when they were last ranked. */
static bool go_by_shares(const struct queue *a, const struct queue *b)
{
    if (a->is_within_guarantee != b->is_within_guarantee || a->height != b->height)
        return false;
    return queue_is_in_cohort(a)
               ? !a->is_within_guarantee
               : a->priority == b->priority || a->parent->spec.traits.priority_last;
}

/* Of the siblings with waiters that only the past puts before the queue, the first; or NULL. */
static const struct queue *find_favoured(const struct core *core, const struct queue *queue)
{
    struct shares own = shares_of(core, queue);
    double least = own.present + own.past;
    const struct queue *first = NULL;
    ORDERED_EACH (other, &queue->parent->children, struct queue, sibling) {
        struct shares shares = shares_of(core, other);
        if (go_by_shares(queue, other) && shares.present >= own.present &&
            shares.present + shares.past < least && has_waiter(other)) {
            first = other;
            least = shares.present + shares.past;
        }
    }
    return first;
}

/* A queue that a rule created may be named after someone whom the reader may not see. */
static void explain_favoured(const struct explainer *explainer, const struct core *core,
                             const struct queue *queue)
{
    const struct queue *other = has_waiter(queue) ? find_favoured(core, queue) : NULL;
    if (!other)
        return;
    struct shares own = shares_of(core, queue), theirs = shares_of(core, other);
    note(explainer, (struct note){TOPIC_LINE, .queue = queue->spec.path},
         "Past usage puts %s behind %s: its share is %.1f%% now plus %.1f%% in the past, against "
         "%.1f%% plus %.1f%%.",
         queue->spec.path, other->origin == QUEUE_CONFIGURED ? other->spec.path : "a sibling",
         own.present, own.past, theirs.present, theirs.past);
}

static void explain_local_queues(const struct explainer *explainer, const struct queue *queue)
{
    SAY(explainer, TOPIC_LINE,
        "The LocalQueue with the least past usage for its weight goes first, whatever the "
        "priority.");
    const struct past_usage *own =
        explainer->pod ? explainer->pod->footprint.app->chain->local_queue : NULL;
    SCOPED(counts_clear) struct counts ahead = {0};
    double least = own ? own->rank : 0;
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        const struct past_usage *other = app->chain->local_queue;
        if (own && other && app->waiting.count && other->rank < own->rank) {
            counts_add(&ahead, other, 1);
            least = MIN(least, other->rank);
        }
    }
    if (own && ahead.size)
        SAY(explainer, TOPIC_LINE,
            "Past usage puts its LocalQueue %s behind %zu other%s: it has %.3g, and the first has "
            "%.3g.",
            own->local_queue, (size_t)ahead.size, plural(ahead.size), own->rank, least);
}

void explain_past_usage(const struct explainer *explainer, const struct core *core,
                        const struct queue *queue)
{
    int64_t half_life_ms = core->policy->usage_half_life_ms;
    if (half_life_ms && !explainer->pod && queue->parent) {
        struct shares own = shares_of(core, queue);
        SAY(explainer, TOPIC_LINE,
            "Among its siblings it goes by its share: %.1f%% now plus %.1f%% in the past, which "
            "fades by usage_half_life. Work within a guarantee goes first all the same.",
            own.present, own.past);
    }
    for (const struct queue *each = queue; half_life_ms && each->parent; each = each->parent)
        explain_favoured(explainer, core, each);
    if (queue_orders_by_local_queue(&core->accounts.past, queue))
        explain_local_queues(explainer, queue);
}
