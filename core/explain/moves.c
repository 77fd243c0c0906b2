/* The words for moves: which would make room for a pod, and what a rebalancing pass finds. */
#include "core/cycle/rebalance.h"
#include "core/explain/notes.h"

enum { MOVES_NAMED_MAX = 4, CLASSES_EXPLAINED_MAX = 50 };

#define NO_DEPLOYMENT "only a Deployment can start a second one first"
#define NO_STRATEGY "its Deployment's strategy (Recreate, or maxSurge 0) allows no second one"
#define NO_VOLUME "its volume is for one node at a time"
#define NO_QUOTA "quota has no room for a second one"
#define NO_ROOM "a second one fits on no suitable node while it runs"
#define LONE(cause)                                                                                \
    ("is its service's only Ready replica, and " cause                                             \
     " (annotate it monoq.dev/movable: \"true\" to accept a gap in service)")

/* Each follows a word for the pod. */
static const char *const stay_words[STAY_REASON_COUNT] = {
    [STAY_MARKED] = "is marked as unmovable",
    [STAY_OVER_LIMIT] = "is over one of monoq's size limits, so its rules cannot be checked",
    [STAY_JOB_WOULD_FAIL] = "belongs to a Job whose podFailurePolicy does not ignore disruption",
    [STAY_FOREIGN] = "is another scheduler's",
    [STAY_OWNED_BY_NODE] = "belongs to its node",
    [STAY_NO_CONTROLLER] = "has no controller to replace it",
    [STAY_IN_GANG] = "is in a gang",
    [STAY_CRITICAL] = "is system-critical",
    [STAY_EXEMPT_QUEUE] = "is in a queue that is exempt from evictions",
    [STAY_LOCAL_STORAGE] = "has local storage, such as an emptyDir",
    [STAY_LONE_NO_DEPLOYMENT] = LONE(NO_DEPLOYMENT),
    [STAY_LONE_STRATEGY] = LONE(NO_STRATEGY),
    [STAY_LONE_VOLUME] = LONE(NO_VOLUME),
    [STAY_LONE_QUOTA] = LONE(NO_QUOTA),
    [STAY_LONE_ROOM] = LONE(NO_ROOM),
    [STAY_NAMESPACE] = "is in a namespace that the policy leaves out",
    [STAY_LABELS] = "does not match the policy's label selector",
    [STAY_OWNER_KIND] = "has a kind of owner that the policy leaves out",
    [STAY_PRIORITY] = "is at or above the policy's priority threshold",
    [STAY_HAS_PVC] = "has a volume claim, which the policy spares",
    [STAY_HAS_CLAIMS] = "has a resource claim, which the policy spares",
    [STAY_NO_BUDGET] = "has no disruption budget, which the policy demands",
    [STAY_FEW_REPLICAS] = "has fewer replicas than the policy demands",
    [STAY_NODE] = "is on a node that the policy leaves out",
    [STAY_ZERO_LIMIT] = "falls under a limit of 0 evictions",
    [STAY_MOVED_ONCE] = "has been moved once already",
    [STAY_OTHER_QUEUE] = "is in a queue that this one may not disturb",
    [STAY_QUEUE_STOPPED] = "is in a stopped queue, where no replacement would start",
    [STAY_LEAVING] = "is already on its way",
    [STAY_NOT_EVICTABLE] = "cannot be evicted for now",
    [STAY_BACKOFF] = "is left alone for a while, since a move failed",
    [STAY_REPLICA_MOVES] = "waits for another replica's move",
    [STAY_REPLICA_UNREADY] = "waits for all its replicas to be ready",
    [STAY_BUDGET] = "is protected by its disruption budget",
    [STAY_DO_NOT_DISRUPT] = "is marked not to be disrupted for now",
    [STAY_TOO_YOUNG] = "has not run for long enough",
    [STAY_RATE_LIMIT] = "waits for the limit on moves in a minute",
    [STAY_NOT_EXAMINED] = "was not looked at, after so many that had nowhere to go",
    [STAY_NO_OTHER_NODE] = "fits on no other node",
    [STAY_NO_SUITABLE_NODE] = "finds no suitable node with room and quota",
    [STAY_NO_BETTER_NODE] = "finds no better node with room and quota",
    [STAY_NO_FULLER_NODE] = "finds no suitable node with room among the fuller ones",
    [STAY_WOULD_STRAND] = "would scatter or strand accelerators on any node that it could go to",
};

static void describe_no_surge(enum stay_reason obstacle, struct buffer *out)
{
    static const char *const causes[STAY_REASON_COUNT] = {
        [STAY_LONE_NO_DEPLOYMENT] = NO_DEPLOYMENT,
        [STAY_LONE_STRATEGY] = NO_STRATEGY,
        [STAY_LONE_VOLUME] = NO_VOLUME,
        [STAY_LONE_QUOTA] = NO_QUOTA,
        [STAY_LONE_ROOM] = NO_ROOM,
    };
    if (causes[obstacle])
        buffer_printf(out, " (it stops before its replacement is Ready, since %s)",
                      causes[obstacle]);
}

static const char *describe_step(const struct move *move)
{
    if (move->state == MOVE_QUEUED)
        return "and waits its turn with its room held";
    if (move->state == MOVE_SURGING)
        return "and keeps serving until its replacement is Ready";
    if (!move->pod)
        return "as the replacement of a pod that has gone, and is not Ready yet";
    return move->replacement ? "and has been evicted"
                             : "and has been evicted, with room held for its replacement";
}

/* The words for why the pods in the plan's way stay, with how many do. The commonest come first. */
static count_list_t rank_stays(const struct plan *plan)
{
    SCOPED(counts_clear) struct counts counts = {0};
    for (enum stay_reason reason = 0; reason < STAY_REASON_COUNT; reason++) {
        if (plan->stays[reason])
            counts_add(&counts, stay_words[reason], (int64_t)plan->stays[reason]);
    }
    return counts_rank(&counts);
}

const char *core_describe_stay(enum stay_reason reason)
{
    return stay_words[reason];
}

void describe_helpful_moves(struct core *core, struct pod_info *pod, struct buffer *out)
{
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, pod->unit, pod) || !plan_choose(&plan, AIM_MOVE, AIM_MOVE) ||
        !plan.moves.count)
        return;
    for (size_t i = 0; i < MIN(plan.moves.count, MOVES_NAMED_MAX); i++) {
        const struct footprint *moved = &plan.moves.items[i].pod->footprint;
        buffer_printf(out, "%s%s from %s to %s", i ? ", " : "; moving ",
                      moved->namespace == pod->footprint.namespace ? moved->name
                                                                   : "another namespace's pod",
                      moved->node->name, plan.moves.items[i].node->name);
    }
    if (plan.moves.count > MOVES_NAMED_MAX)
        buffer_printf(out, " and %u more", plan.moves.count - MOVES_NAMED_MAX);
    buffer_add(out, " would make room, but rebalance.make_room is off");
}

void explain_own_moves(const struct explainer *explainer, const struct scheduling_unit *unit)
{
    LIST_EACH (move, &explainer->core->moves.active, struct move, link) {
        if (move->waiter == unit && move->pod)
            note(explainer, (struct note){TOPIC_MOVES, .pod = move->pod->owner},
                 "is moving from %s to %s to make room, %s.", move->source, move->destination,
                 describe_step(move));
    }
    SAY(explainer, TOPIC_ADVICE,
        "Nothing has to change. Room is held for it until the pods in its way have moved.");
}

void explain_moves(const struct explainer *explainer)
{
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, explainer->core, explainer->pod->unit, explainer->pod))
        return;
    if (!plan_choose(&plan, AIM_MOVE, AIM_MOVE) || !plan.moves.count) {
        SAY(explainer, TOPIC_MOVES, "No pods can be moved to other nodes so that it fits.");
        SCOPED_VEC count_list_t stays = rank_stays(&plan);
        VEC_EACH (stay, &stays)
            SAY(explainer, TOPIC_MOVES, "A pod in the way %s.", (const char *)stay->key);
        return;
    }
    for (size_t i = 0; i < MIN(plan.moves.count, NOTES_LISTED_MAX); i++) {
        const struct relocation *move = &plan.moves.items[i];
        note(explainer, (struct note){TOPIC_MOVES, .pod = move->pod->owner},
             "could move from %s to %s.", move->pod->footprint.node->name, move->node->name);
    }
    if (explainer->core->policy->moves.rules[MOVE_MAKE_ROOM].on)
        SAY(explainer, TOPIC_MOVES, "That would make room, and is done when its turn comes.");
    else
        SAY(explainer, TOPIC_MOVES, "That would make room, but rebalance.make_room is off.");
}

struct listener {
    struct core *core;
    move_receiver *receive;
    void *context;
};

static void send_note(const struct listener *listener, struct move_note about, const char *text)
{
    about.text = text;
    about.is_on = listener->core->policy->moves.rules[about.kind].on;
    listener->receive(&about, listener->context);
}

static void describe_pod_finding(const struct finding *found, struct buffer *out)
{
    static const char *const aims[MOVE_KINDS] = {
        [MOVE_NODE_AFFINITY] = "off a node that no longer matches its selector or affinity",
        [MOVE_TAINT] = "off a node with a taint that it does not tolerate",
        [MOVE_POD_AFFINITY] = "to where pod affinity and anti-affinity hold",
        [MOVE_SKEW] = "to even out its topology spread",
        [MOVE_PREFERENCE] = "to a flavor or node that it prefers",
        [MOVE_NEIGHBOURS] = "to the neighbours that it prefers",
        [MOVE_DUPLICATES] = "away from too many of its replicas",
        [MOVE_SPREAD] = "to a node that stays within the threshold",
        [MOVE_PACK] = "to empty its node",
        [MOVE_RESTARTS] = "to start afresh after too many restarts",
        [MOVE_LIFETIME] = "to start afresh at the end of its lifetime",
    };
    if (found->reason && found->kind == MOVE_PACK) {
        buffer_printf(out, "its node would be emptied, but it %s", stay_words[found->reason]);
        return;
    }
    buffer_printf(out, "%s%s", found->reason ? "it would move " : "", aims[found->kind]);
    if (found->resource)
        buffer_printf(out, ", from one whose %s is at %.1f%%", found->resource, found->percent);
    if (found->reason)
        buffer_printf(out, ", but %s", stay_words[found->reason]);
    describe_no_surge(found->no_surge, out);
}

static void report_finding(const struct finding *found, void *listener)
{
    static const char *const outcomes[] = {
        [FOUND_NOT_ABOVE] = "it gives up no pod",
        [FOUND_ABOVE] = "it would give up pods, but too few nodes are under the lower threshold",
        [FOUND_TOO_FEW_UNDER] = "too few nodes are",
        [FOUND_EXPECTS_PODS] = "pods are to land on it",
        [FOUND_ENOUGH_MOVING] = "enough is moving for now",
    };
    SCOPED_BUFFER struct buffer text = {0};
    if (found->what == FOUND_POD)
        describe_pod_finding(found, &text);
    else if (found->what == FOUND_CONTENT)
        buffer_printf(&text, "%zu pod%s no better node to prefer, and no broken rule to mend",
                      found->count, found->count == 1 ? " has" : "s have");
    else if (found->resource)
        buffer_printf(&text, "its %s is at %.1f%%, %s %.4g%%, so %s", found->resource,
                      found->percent, found->what == FOUND_ABOVE ? "above" : "not above",
                      found->threshold,
                      found->kind == MOVE_PACK ? "it is not emptied" : outcomes[found->what]);
    else
        buffer_printf(&text, "it is under the threshold, but %s", outcomes[found->what]);
    struct move_note about = {
        found->kind, found->pod ? found->pod->owner : NULL, found->node ? found->node->name : NULL,
        found->destination ? found->destination->name : NULL, .reason = found->reason};
    send_note(listener, about, text.data);
}

static void explain_making_room(const struct listener *listener, struct pod_info *waiter)
{
    SCOPED(plan_clear) struct plan plan;
    if (plan_init(&plan, listener->core, waiter->unit, waiter) &&
        !plan_choose(&plan, AIM_MOVE, AIM_MOVE)) {
        SCOPED_BUFFER struct buffer text = {0};
        SCOPED_VEC count_list_t stays = rank_stays(&plan);
        buffer_add(&text, "no moves make room for it: ");
        if (!stays.count)
            buffer_add(&text, plan.costs_too_much ? "clearing a node for it would move too much"
                                                  : "no node can be cleared for it");
        VEC_EACH (stay, &stays)
            buffer_printf(&text, "%s%lld pod%s in the way %s %s", stay > stays.items ? "; " : "",
                          (long long)stay->value, plural((size_t)stay->value),
                          stay->value == 1 ? "is one that" : "are each one that",
                          (const char *)stay->key);
        send_note(listener, (struct move_note){MOVE_MAKE_ROOM, waiter->owner}, text.data);
    }
    VEC_EACH (move, &plan.moves) {
        struct move_note about = {MOVE_MAKE_ROOM, move->pod->owner, move->pod->footprint.node->name,
                                  move->node->name, waiter->owner};
        SCOPED_BUFFER struct buffer text = {0};
        buffer_add(&text, "to make room");
        describe_no_surge(move->no_surge, &text);
        send_note(listener, about, text.data);
    }
}

void core_explain_moves(struct core *core, move_receiver *receive, void *context)
{
    struct listener listener = {core, receive, context};
    LIST_EACH (move, &core->moves.active, struct move, link) {
        const struct pod_info *pod = move->pod ? move->pod : move->replacement;
        if (!pod || move->state == MOVE_WITHDRAWN)
            continue;
        struct move_note about = {move->kind, pod->owner, move->source, move->destination,
                                  .under_way = true};
        send_note(&listener, about, describe_step(move));
    }
    size_t explained = 0;
    EACH_ECLASS (eclass, core) {
        if (eclass->blocked && eclass->reason == WHY_NO_NODE &&
            ++explained <= CLASSES_EXPLAINED_MAX)
            explain_making_room(&listener, eclass_first(eclass));
    }
    /* The kinds that are on compete in one pass, as they really would. Of those that are off,
     * spreading and packing get a pass each, and the rest share one. */
    bool passes[4][MOVE_KINDS] = {{false}};
    for (enum move_kind kind = MOVE_MAKE_ROOM + 1; kind < MOVE_KINDS; kind++)
        passes[core->policy->moves.rules[kind].on
                   ? 0
                   : 1 + (kind >= MOVE_SPREAD) + (kind == MOVE_PACK)][kind] = true;
    for (size_t i = 0; i < ARRAY_COUNT(passes); i++) {
        struct rebalance_pass pass = {plan_empty(core, AIM_MOVE), report_finding, &listener};
        rebalance_run(&pass, passes[i]);
        plan_clear(&pass.plan);
    }
}
