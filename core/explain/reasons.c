/* Tells each waiting ask why, and only when the cause changes. */
#include "core/cycle/attempt.h"
#include "core/cycle/demand.h"
#include "core/explain/describe.h"
#include "core/nodes/fit.h"
#include "core/pending/unit.h"

enum { CHOICES_SHOWN_MAX = 4, SUGGESTIONS_MAX = 20 };

struct telling {
    struct core *core;
    int64_t now_ms;
    reason_receiver *receive;
    void *context;
};

struct reason {
    enum wait_reason kind;
    uint64_t cause;
    atom_t message;
};

static bool is_refused(const struct pod_info *pod)
{
    const struct pod_info *first_refused = pod->eclass->first_refused;
    return first_refused && !pending_pod_before(pod, first_refused);
}

/* What the ask was refused: for a lone one, in the choice that the lane's refusal is about. */
static const resources_t *refused_charge(const struct pod_info *pod)
{
    const struct equivalence_class *eclass = pod->eclass;
    if (pod->unit)
        return &pod->unit->request;
    VEC_EACH (choice, &eclass->choices) {
        if (resources_find(choice_charge(choice), eclass->refusal.resource))
            return choice_charge(choice);
    }
    return choice_charge(eclass->choices.items);
}

static struct reason reason_in_words(enum wait_reason kind, const char *text)
{
    return (struct reason){kind, hash_bytes(text, strlen(text)), atom_new(text)};
}

static struct reason reason_of_diagnosis(const struct diagnosis *diagnosis)
{
    return (struct reason){diagnosis->reason, diagnosis->causes, atom_hold(diagnosis->text)};
}

static struct reason reason_of_refusal(const struct refusal *refusal, const resources_t *charge,
                                       const struct pod_info *pod)
{
    SCOPED_BUFFER struct buffer text = {0};
    describe_refusal(refusal, charge, unit_is_gang(pod->unit) ? "gang" : "pod", &text);
    return reason_in_words(refusal->claimed ? WAIT_IN_LINE : WAIT_OVER_QUOTA, text.data);
}

static struct reason reason_of_choice(struct core *core, const struct choice *choice,
                                      const struct pod_info *pod)
{
    if (choice->refusal.account)
        return reason_of_refusal(&choice->refusal, choice_charge(choice), pod);
    diagnose(core, choice->shape, pod, "", "", &choice->shape->diagnosis);
    return reason_of_diagnosis(&choice->shape->diagnosis);
}

/* Each flavor has its own obstacle. The kind is that of the one nearest to being overcome. */
static struct reason reason_of_choices(struct core *core, const struct pod_info *pod)
{
    static const int nearness[] = {
        [WAIT_OVER_QUOTA] = 0, [WAIT_IN_LINE] = 1, [WAIT_UNSCHEDULABLE] = 2};
    const struct equivalence_class *eclass = pod->eclass;
    struct reason all = {WAIT_OVER_QUOTA};
    SCOPED_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < eclass->choices.count; i++) {
        const struct choice *choice = &eclass->choices.items[i];
        struct reason one = reason_of_choice(core, choice, pod);
        all.kind = nearness[one.kind] > nearness[all.kind] ? one.kind : all.kind;
        all.cause = all.cause * 31 + one.cause;
        if (i < CHOICES_SHOWN_MAX) {
            buffer_add(&text, i ? "; " : "");
            if (!choice->refusal.account) {
                buffer_add(&text, "in ");
                assignment_describe(choice->shape->requirements, &text);
                buffer_add(&text, ", ");
            }
            buffer_add(&text, one.message);
        }
        atom_drop(one.message);
    }
    if (eclass->choices.count > CHOICES_SHOWN_MAX)
        buffer_printf(&text, "; and %u more in other flavors",
                      eclass->choices.count - CHOICES_SHOWN_MAX);
    all.message = atom_new(text.data);
    return all;
}

/* The caller drops the message. */
static struct reason reason_for(struct core *core, const struct pod_info *pod)
{
    const struct equivalence_class *eclass = pod->eclass;
    if (eclass->obstacle == OBSTACLE_ORDER) {
        SCOPED_TEXT char *text = xasprintf(
            "queue %s is strict, and an earlier pod in it still waits", eclass->queue->spec.path);
        return reason_in_words(WAIT_IN_LINE, text);
    }
    if (eclass->would_evict && !is_refused(pod))
        return reason_in_words(WAIT_UNSCHEDULABLE, "no node can take it, even with evictions; once "
                                                   "one can, it will get its quota by preemption");
    if (is_refused(pod) && (pod->unit || eclass->obstacle == OBSTACLE_NODES))
        return reason_of_refusal(&eclass->refusal, refused_charge(pod), pod);
    if (pod->unit)
        return reason_of_diagnosis(&pod->unit->diagnosis);
    if (eclass->why_no_choice)
        return reason_in_words(WAIT_OVER_QUOTA, eclass->why_no_choice);
    return eclass->choices.items[0].shape->requirements->flavors.count
               ? reason_of_choices(core, pod)
               : reason_of_choice(core, eclass->choices.items, pod);
}

/* False if the ask has stood in this lane since it was last told the same. */
static bool tell(const struct telling *telling, struct pod_info *pod, const struct reason *reason)
{
    const struct requirements *shown = pod->demand;
    if (reason->kind == WAIT_UNSCHEDULABLE)
        demand_choose(telling->core, pod);
    else
        demand_show(pod, NULL);
    bool was_filed = pod->news.list != NULL,
         is_news = pod->told != reason->cause || pod->demand != shown;
    list_remove(&pod->news);
    pod->told = reason->cause;
    if (reason->kind == WAIT_UNSCHEDULABLE && !pod->unschedulable)
        pod->unschedulable_since_ms = telling->now_ms;
    pod->unschedulable = reason->kind == WAIT_UNSCHEDULABLE;
    if (is_news)
        telling->receive(pod->owner, reason->kind, reason->message, telling->context);
    return is_news || was_filed;
}

/* Asks that were told their reason before form the tail of the stretch, so the walk ends at the
 * first of them. New ones behind it are in the untold list. */
static void tell_tail(const struct telling *telling, struct pod_info *pod)
{
    struct reason reason = reason_for(telling->core, pod);
    while (pod && tell(telling, pod, &reason))
        pod = ORDERED_NEXT(pod, struct pod_info, in_eclass);
    atom_drop(reason.message);
}

static void tell_within_headroom(const struct telling *telling, struct equivalence_class *eclass,
                                 struct pod_info *pod)
{
    struct reason reason = reason_for(telling->core, pod);
    for (; pod != eclass->first_refused; pod = ORDERED_NEXT(pod, struct pod_info, in_eclass))
        tell(telling, pod, &reason);
    atom_drop(reason.message);
}

static void tell_gang(const struct telling *telling, const struct pod_info *leader)
{
    struct reason reason = reason_for(telling->core, leader);
    LIST_EACH (pod, &leader->app->waiting, struct pod_info, member) {
        if (pod->unit == leader->unit)
            tell(telling, pod, &reason);
    }
    atom_drop(reason.message);
}

static void tell_eclass(const struct telling *telling, struct equivalence_class *eclass)
{
    struct pod_info *first = eclass_first(eclass);
    if (!demand_is_rationed(eclass))
        tell_tail(telling, first);
    else if (first != eclass->first_refused)
        tell_within_headroom(telling, eclass, first);
    if (eclass->first_refused)
        tell_tail(telling, eclass->first_refused);
    if (unit_is_gang(first->unit))
        tell_gang(telling, first);
}

bool core_report_reasons(struct core *core, int64_t now_ms, int64_t *budget,
                         reason_receiver *receive, void *context)
{
    assert(!core->unfiled.count && pending_stands_still(core));
    struct telling telling = {core, now_ms, receive, context};
    core->deadline_ms = demand_measure(core, now_ms);
    demand_keep_nodes(core);
    uint64_t before = core->work;
    size_t left = core->eclasses.count;
    /* Each goes to the back once it is told, so the next call begins with the others. */
    for (; left > 0 && (int64_t)(core->work - before) < *budget; left--) {
        struct equivalence_class *eclass =
            LIST_FIRST(&core->eclasses, struct equivalence_class, link);
        tell_eclass(&telling, eclass);
        list_remove(&eclass->link);
        list_append(&core->eclasses, &eclass->link);
    }
    while (!left && core->untold.count)
        tell_tail(&telling, LIST_FIRST(&core->untold, struct pod_info, news));
    *budget -= (int64_t)(core->work - before);
    core->changed = left > 0;
    return !left;
}

int64_t core_deadline_ms(const struct core *core)
{
    return core->changed ? 0 : core->deadline_ms;
}

/* Counts afresh, and puts what is free into the diagnosis until the caller drops it. */
static void diagnose_in_detail(struct core *core, struct shape *shape)
{
    const struct wait_entry *wait_entry = LIST_FIRST(&shape->blocked, struct wait_entry, link);
    atom_assign(&shape->diagnosis.text, NULL);
    if (!wait_entry)
        return;
    SCOPED_BUFFER struct buffer room = {0};
    describe_free_room(core, shape, &room);
    diagnose(core, shape, eclass_first(wait_entry->eclass), "", buffer_text(&room),
             &shape->diagnosis);
}

void core_describe_waiting(struct core *core, detail_receiver *receive, void *context)
{
    VEC(struct pod_info *) pods = {0};
    LIST_EACH (app, &core->apps, struct app, link) {
        LIST_EACH (pod, &app->waiting, struct pod_info, member)
            VEC_PUSH(&pods, pod);
    }
    VEC_SORT(&pods, pending_compare_pods);
    LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep)
        diagnose_in_detail(core, shape);
    size_t place = 0, searches = core->moves.policy.rules[MOVE_MAKE_ROOM].on ? 0 : SUGGESTIONS_MAX;
    VEC_EACH (each, &pods) {
        const struct pod_info *pod = (*each)->unit ? (*each)->unit->leader : *each;
        place = each > pods.items && each[-1]->app->queue == pod->app->queue ? place + 1 : 1;
        struct reason reason = reason_for(core, pod);
        SCOPED_BUFFER struct buffer text = {0};
        buffer_add(&text, reason.message);
        if (reason.kind == WAIT_OVER_QUOTA && is_refused(pod) && pod->eclass->choices.count == 1)
            describe_headroom(&pod->eclass->refusal, refused_charge(pod), &text);
        if (pod->eclass->obstacle == OBSTACLE_ORDER)
            buffer_printf(&text, ": %s", eclass_first(pod->eclass->queue->stalled)->name);
        if (searches && reason.kind == WAIT_UNSCHEDULABLE &&
            pod->eclass->obstacle == OBSTACLE_NODES && *each == eclass_first(pod->eclass)) {
            attempt_suggest_moves(core, pod->eclass, &text);
            searches--;
        }
        atom_assign(&reason.message, text.data);
        receive((*each)->owner, reason.kind, reason.message, place, context);
        atom_drop(reason.message);
    }
    LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep)
        atom_assign(&shape->diagnosis.text, NULL);
    VEC_CLEAR(&pods);
}

void core_judge_nodes(struct core *core, const struct pod_info_spec *spec,
                      filter_result_receiver *receive, void *context)
{
    struct pod_info *pod = pod_info_new(core, spec);
    struct shape *shape = shape_for(core, pod);
    VEC_EACH (node, &core->nodes.sorted) {
        struct filter_failure failure = fit_judge(core, shape, pod, *node);
        SCOPED_BUFFER struct buffer text = {0};
        if (failure.cause)
            filter_failure_describe(&failure, pod->requirements, 1, &text);
        receive((*node)->name, text.data, context);
    }
    shape_drop(core, shape);
    pod_info_delete(core, pod);
}
