/* A waiting pod's explanation as a whole, and its place in line. */
#include "core/cycle/demand.h"
#include "core/explain/notes.h"

enum { AHEAD_SHOWN_MAX = 3 };

void note(const struct explainer *explainer, struct note about, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    about.text = text;
    explainer->receive(&about, explainer->context);
}

bool core_is_at_rest(const struct core *core)
{
    return !core->incoming.count && !core->stale_gangs.count && !core->nodes.freed.count &&
           !core->accounts.relieved.count && !core->nodes.topology.grown.count &&
           !core->nodes.shapes.recheck_cross_node && !core->nodes.shapes.shrunk.size &&
           !core->waitlists.due.count && pending_stands_still(core);
}

bool unit_holds_nodes(const struct core *core, const struct scheduling_unit *unit)
{
    return unit && VEC_ANY(each, unit_reservations(unit),
                           (*each)->footprint.node->name != core->nodes.nowhere);
}

static void explain_order(const struct explainer *explainer, const struct queue *queue)
{
    static const char *const orders[] = {
        [ORDER_AGE] = "age",
        [ORDER_FIFO] = "the age of the application",
        [ORDER_FAIR] = "how little the application uses",
    };
    const struct queue_traits *traits = &queue->spec.traits;
    const char *order = orders[traits->order], *priority = "priority";
    SAY(explainer, TOPIC_LINE, "The line is ordered by %s, and then by %s. %s.",
        traits->priority_last ? order : priority, traits->priority_last ? priority : order,
        traits->strict ? "The queue is strict, so work that cannot start holds up all behind it"
                       : "Work that cannot start does not hold up the rest");
}

static size_t explain_line(const struct explainer *explainer, const struct pod_info *pod)
{
    const struct queue *queue = pod->footprint.app->queue;
    SCOPED_VEC pods_t ahead = {0};
    size_t waiting = 0;
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        waiting += app->waiting.count;
        EACH_WAITING (other, app) {
            if (other != pod && pending_before(other, pod))
                VEC_PUSH(&ahead, other);
        }
    }
    VEC_SORT(&ahead, pending_compare);
    size_t place = ahead.count + 1;
    note(explainer, (struct note){TOPIC_LINE, .queue = queue->spec.path},
         "It is number %zu of %zu in line in %s, with priority %d.", place, waiting,
         queue->spec.path, pod->footprint.priority);
    explain_past_usage(explainer, explainer->core, queue);
    explain_order(explainer, queue);
    for (size_t i = 0; i < MIN(ahead.count, AHEAD_SHOWN_MAX); i++)
        note(explainer, (struct note){TOPIC_LINE, .pod = ahead.items[i]->owner},
             "is number %zu, with priority %d.", i + 1, ahead.items[i]->footprint.priority);
    return place;
}

static void explain_gang(const struct explainer *explainer, const struct workload *gang)
{
    bool is_job = unit_is_of_job(&gang->unit);
    VEC_EACH (set, &gang->pod_sets) {
        SAY(explainer, TOPIC_LINE,
            "Its %s needs %lld pod%s of %s \"%s\": %lld on nodes, %lld waiting, %lld succeeded.",
            is_job ? "job" : "gang", (long long)set->least, plural((size_t)set->least),
            is_job ? "pod set" : "task group", set->name, (long long)set->placed,
            (long long)set->waiting, (long long)set->succeeded);
    }
}

static size_t explain_wait(struct core *core, struct pod_info *pod, note_receiver *receive,
                           void *context)
{
    struct pod_info *leader = pod->unit && pod->unit->leader ? pod->unit->leader : pod;
    struct explainer explainer = {core, leader, receive, context, &leader->footprint};
    if (pod->is_job && !pod->footprint.in_app.list) {
        explain_reservations(&explainer, &pod->footprint.app->gang->unit);
        return 0;
    }
    size_t place = explain_line(&explainer, pod);
    if (as_gang(pod->unit) && !pod->is_job)
        explain_gang(&explainer, as_gang(pod->unit));
    if (!leader->eclass || !leader->eclass->blocked) {
        SAY(&explainer, TOPIC_LINE,
            "The scheduler has not tried it since the cluster last changed.");
        return place;
    }
    if (core_is_at_rest(core)) {
        waitlist_find_holders(core, leader->eclass);
        headroom_measure(core);
    }
    const struct equivalence_class *stalled = leader->eclass->queue->stalled;
    if (leader->eclass->reason == WHY_STRICT_ORDER && stalled)
        note(&explainer, (struct note){TOPIC_LINE, .pod = eclass_first(stalled)->owner},
             "holds up the line, since it cannot start and the queue is strict.");
    explain_advances(&explainer);
    bool lacks_quota = explain_quota(&explainer);
    core->nodes.binding = leader->eclass->held_by;
    bool lacks_node = explain_nodes(&explainer);
    core->nodes.binding = 0;
    if (leader->eclass->reason == WHY_NO_NODE && !unit_holds_nodes(core, leader->unit))
        explain_moves(&explainer);
    if (lacks_quota || lacks_node || leader->unit)
        explain_preemption(&explainer);
    return place;
}

/* An idle core has not been told the time since its last step. */
size_t core_explain_pod(struct core *core, struct pod_info *pod, int64_t now_ms,
                        note_receiver *receive, void *context)
{
    int64_t real_ms = core->now_ms;
    core->now_ms = MAX(now_ms, real_ms);
    size_t place = explain_wait(core, pod, receive, context);
    core->now_ms = real_ms;
    return place;
}

void core_explain_queue(const struct core *core, const char *path, note_receiver *receive,
                        void *context)
{
    const struct queue *queue = map_get(&core->queues.by_path, path);
    struct explainer explainer = {.receive = receive, .context = context};
    if (queue)
        explain_past_usage(&explainer, core, queue);
    if (!queue || queue->spec.is_parent)
        return;
    explain_order(&explainer, queue);
    explain_preemption_policy(&explainer, queue);
    if (queue->spec.traits.preemption.exempt)
        SAY(&explainer, TOPIC_PREEMPTION, "Its own pods are exempt from preemption.");
}
