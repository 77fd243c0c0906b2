#include "core/cycle/demand.h"
#include "core/explain/notes.h"

enum { AHEAD_SHOWN_MAX = 3 };

void remark(const struct inquiry *inquiry, struct remark about, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    about.text = text;
    inquiry->receive(&about, inquiry->context);
}

bool core_is_at_rest(const struct core *core)
{
    return !core->unfiled.count && !core->stale_gangs.count && !core->fleet.freed.count &&
           !core->ledger.relieved.count && !core->census.grown.count && !core->shapes.disentangle &&
           line_stands_still(core);
}

static void remark_on_order(const struct inquiry *inquiry, const struct queue *queue)
{
    static const char *const orders[] = {
        [ORDER_AGE] = "the oldest pod",
        [ORDER_FIFO] = "the oldest application",
        [ORDER_FAIR] = "the application that uses least",
    };
    const struct queue_traits *traits = &queue->spec.traits;
    const char *order = orders[traits->order], *priority = "the highest priority";
    SAY(inquiry, TOPIC_LINE, "First goes %s, then %s; %s.",
        traits->priority_last ? order : priority, traits->priority_last ? priority : order,
        traits->strict ? "the queue is strict, so nobody passes a pod that cannot go"
                       : "a pod that cannot go is passed over");
}

static size_t inquire_line(const struct inquiry *inquiry, const struct ask *ask)
{
    const struct queue *queue = ask->app->queue;
    VEC(struct ask *) ahead = {0};
    size_t waiting = 0;
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        waiting += app->waiting.count;
        LIST_EACH (other, &app->waiting, struct ask, member) {
            if (other != ask && line_ask_before(other, ask))
                VEC_PUSH(&ahead, other);
        }
    }
    VEC_SORT(&ahead, line_compare_asks);
    size_t place = ahead.count + 1;
    remark(inquiry, (struct remark){TOPIC_LINE, .queue = queue->spec.path},
           "It is number %zu of %zu in line in %s, with priority %d.", place, waiting,
           queue->spec.path, ask->priority);
    remark_on_order(inquiry, queue);
    for (size_t i = 0; i < MIN(ahead.count, AHEAD_SHOWN_MAX); i++)
        remark(inquiry, (struct remark){TOPIC_LINE, .pod = ahead.items[i]->owner},
               "is number %zu, with priority %d.", i + 1, ahead.items[i]->priority);
    VEC_CLEAR(&ahead);
    return place;
}

static void inquire_gang(const struct inquiry *inquiry, const struct party *gang)
{
    VEC_EACH (role, &gang->roles) {
        SAY(inquiry, TOPIC_LINE,
            "Its gang needs %lld of task group \"%s\": %lld placed, %lld waiting, %lld succeeded.",
            (long long)role->least, role->name, (long long)role->placed, (long long)role->waiting,
            (long long)role->succeeded);
        int64_t missing = role->least - role->placed - role->waiting - role->succeeded;
        if (missing > 0 && !role->model)
            SAY(inquiry, TOPIC_ADVICE, "Create the gang's %lld missing member%s.",
                (long long)missing, missing == 1 ? "" : "s");
    }
}

size_t core_inquire(struct core *core, struct ask *ask, remark_receiver *receive, void *context)
{
    struct ask *leader = ask->party && ask->party->leader ? ask->party->leader : ask;
    struct inquiry inquiry = {core, leader, receive, context};
    size_t place = inquire_line(&inquiry, ask);
    if (party_is_gang(ask->party))
        inquire_gang(&inquiry, ask->party);
    if (!leader->lane || !leader->lane->parked) {
        SAY(&inquiry, TOPIC_LINE, "Its turn has not come since the last change.");
        return place;
    }
    if (core_is_at_rest(core))
        demand_measure(core, core->now_ms);
    const struct lane *stalled = leader->lane->queue->stalled;
    if (leader->lane->obstacle == OBSTACLE_ORDER && stalled) {
        remark(&inquiry, (struct remark){TOPIC_ADVICE, .pod = lane_first(stalled)->owner},
               "holds up the line; it must start or be deleted, unless this pod gets a higher "
               "priority.");
    }
    bool lacks_quota = inquire_quota(&inquiry), lacks_node = inquire_nodes(&inquiry);
    if (leader->lane->obstacle == OBSTACLE_NODES && !(leader->party && leader->party->holds.count))
        inquire_moves(&inquiry);
    if (lacks_quota || lacks_node || leader->party)
        inquire_preemption(&inquiry);
    return place;
}

void core_inquire_queue(const struct core *core, const char *path, remark_receiver *receive,
                        void *context)
{
    const struct queue *queue = map_get(&core->queues.by_path, path);
    struct inquiry inquiry = {.receive = receive, .context = context};
    if (!queue || queue->spec.is_parent)
        return;
    remark_on_order(&inquiry, queue);
    remark_on_preemption_policy(&inquiry, queue);
    if (queue->spec.traits.preemption.exempt)
        SAY(&inquiry, TOPIC_PREEMPTION, "Its own pods are exempt from preemption.");
}
