/* Tells each waiting pod why it waits, and only when the cause changes. */
#include "base/text.h"
#include "core/cycle/demand.h"
#include "core/explain/describe.h"

enum { CHOICES_SHOWN_MAX = 4, SUGGESTIONS_MAX = 20 };

struct reason {
    enum wait_reason kind;
    uint64_t cause; /* A hash of the message without its counts of nodes. */
};

static bool is_refused(const struct pod_info *pod)
{
    const struct pod_info *first_refused = pod->eclass->first_refused;
    return first_refused && !pending_before(pod, first_refused);
}

static uint64_t hash_text(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
}

static struct reason reason_in_words(enum wait_reason kind, const struct buffer *words,
                                     struct buffer *out)
{
    if (out)
        buffer_add(out, buffer_text(words));
    return (struct reason){kind, hash_bytes(buffer_text(words), words->size)};
}

static struct reason reason_of_refusal(const struct refusal *refusal, const resources_t *charge,
                                       const struct pod_info *pod, struct buffer *out)
{
    const struct account *account = refusal->account;
    atom_t resource = refusal->resource;
    if (out)
        describe_refusal(refusal, charge, waiter_noun(pod), out);
    uint64_t parts[] = {account->kind,
                        hash_text(account->name),
                        hash_text(account->queue->spec.path),
                        hash_text(resource),
                        refusal->is_reserved,
                        (uint64_t)(resource ? resources_get(&account->quota->max, resource)
                                            : account->quota->max_applications),
                        refusal->is_reserved ? 0 : (uint64_t)resources_get(charge, resource)};
    return (struct reason){refusal->is_reserved ? WAIT_IN_LINE : WAIT_OVER_QUOTA,
                           hash_bytes(parts, sizeof parts)};
}

/* The first limit is the cause. The others change with the work that runs, so they are no news
 * unless the queue's quota has changed. */
static struct reason reason_of_refusals(const struct pod_info *pod, struct buffer *out)
{
    struct refused first = refusals_first(pod);
    struct reason reason = reason_of_refusal(&first.refusal, first.charge, pod, out);
    if (pod->eclass->choices.count > 1) {
        VEC_EACH (max, &pod->eclass->queue->spec.quota.max)
            reason.cause = reason.cause * 31 + (uint64_t)max->amount;
    }
    SCOPED_VEC refusals_t all = {0};
    bool is_spoken_for = out && refusals_list(pod, &all);
    for (size_t i = 1; i < MIN(all.count, CHOICES_SHOWN_MAX); i++) {
        buffer_add(out, "; ");
        describe_refusal(&all.items[i].refusal, all.items[i].charge, waiter_noun(pod), out);
    }
    if (all.count > CHOICES_SHOWN_MAX)
        buffer_printf(out, "; and %u more in other flavors", all.count - CHOICES_SHOWN_MAX);
    if (is_spoken_for)
        buffer_add(out, "; what is free in other flavors is for work ahead of it in line");
    return reason;
}

static struct reason reason_of_why_not(const struct why_not *why, const struct pod_info *pod,
                                       struct buffer *out)
{
    /* Any other is WAIT_UNSCHEDULABLE, which is what makes autoscalers add nodes. */
    static const enum wait_reason kinds[WHY_COUNT] = {
        [WHY_STRICT_ORDER] = WAIT_IN_LINE,     [WHY_ADMISSIONS_PAUSED] = WAIT_IN_LINE,
        [WHY_NO_FLAVOR] = WAIT_OVER_QUOTA,     [WHY_NOT_COVERED] = WAIT_OVER_QUOTA,
        [WHY_MEMBERS_MISSING] = WAIT_FOR_GANG, [WHY_MEMBER_CANNOT_BIND] = WAIT_FOR_GANG,
        [WHY_GANG_TOO_LARGE] = WAIT_FOR_GANG,  [WHY_TOO_MANY_DOMAINS] = WAIT_FOR_GANG,
    };
    SCOPED_BUFFER struct buffer words = {0};
    if (out || why->code != WHY_NO_NODE)
        describe_why_not(why, pod->eclass->queue, pod->unit, &words);
    bool awaits_check =
        why->code == WHY_NO_FLAVOR &&
        VEC_ANY(entry, &why->failures, entry->failure.cause >= CAUSE_FLAVOR_CHECKED);
    struct reason reason =
        reason_in_words(awaits_check ? WAIT_FOR_ADMISSION : kinds[why->code], &words, out);
    /* The count of room changes with every pod that comes or goes, which is no new cause. */
    if (why->code == WHY_NO_DOMAIN)
        reason.cause = hash_text(why->subject) + why->size + 1;
    /* A job has no nomination by which autoscalers could tell that its room is found. */
    if (why->code == WHY_VICTIMS_STOPPING && pod->is_job)
        reason.kind = WAIT_IN_LINE;
    if (why->code != WHY_NO_NODE)
        return reason;
    reason.cause = 1 + (why->node != NULL);
    /* What counts is which resources are short, and not which are short on the same node. */
    uint64_t lacking = 0;
    VEC_EACH (entry, &why->failures) {
        const struct filter_failure *failure = &entry->failure;
        uint64_t parts[] = {failure->cause, failure->number, hash_text(failure->subject)};
        if (failure->cause == CAUSE_ROOM)
            lacking |= failure->number;
        else
            reason.cause += hash_bytes(parts, sizeof parts);
    }
    reason.cause += hash_bytes(&lacking, sizeof lacking);
    return reason;
}

static struct reason reason_of_choice(struct core *core, const struct choice *choice,
                                      const struct pod_info *pod, struct buffer *out)
{
    if (choice->refusal.account)
        return reason_of_refusal(&choice->refusal, choice_charge(choice), pod, out);
    place_record_no_node(&(struct placing){core, &pod->footprint}, choice->shape,
                         shape_why_not_ensure(choice->shape));
    if (out && choice->assignment->flavors.count) {
        buffer_add(out, "in ");
        describe_flavors(choice->assignment, out);
        buffer_add(out, ", ");
    }
    return reason_of_why_not(shape_why_not(choice->shape), pod, out);
}

/* Each flavor has its own obstacle. The one that is easiest to overcome gives the kind. */
static struct reason reason_of_choices(struct core *core, const struct pod_info *pod,
                                       struct buffer *out)
{
    static const int nearness[] = {
        [WAIT_OVER_QUOTA] = 0, [WAIT_IN_LINE] = 1, [WAIT_UNSCHEDULABLE] = 2};
    const choices_t *choices = &pod->eclass->choices;
    struct reason all = {WAIT_OVER_QUOTA};
    for (size_t i = 0; i < choices->count; i++) {
        if (out && i && i < CHOICES_SHOWN_MAX)
            buffer_add(out, "; ");
        struct reason one =
            reason_of_choice(core, &choices->items[i], pod, i < CHOICES_SHOWN_MAX ? out : NULL);
        all.kind = nearness[one.kind] > nearness[all.kind] ? one.kind : all.kind;
        all.cause = all.cause * 31 + one.cause;
    }
    if (out && choices->count > CHOICES_SHOWN_MAX)
        buffer_printf(out, "; and %u more in other flavors", choices->count - CHOICES_SHOWN_MAX);
    return all;
}

static struct reason reason_of_class(struct core *core, const struct pod_info *pod,
                                     struct buffer *out)
{
    const struct equivalence_class *eclass = pod->eclass;
    if (eclass->reason == WHY_STRICT_ORDER || eclass->reason == WHY_ADMISSIONS_PAUSED)
        return reason_of_why_not(&(struct why_not){eclass->reason}, pod, out);
    if (eclass->would_evict && !is_refused(pod))
        return reason_of_why_not(&(struct why_not){WHY_NO_NODE_TO_PREEMPT}, pod, out);
    if (is_refused(pod) && (pod->unit || eclass->reason == WHY_NO_NODE))
        return reason_of_refusals(pod, out);
    if (pod->unit)
        return reason_of_why_not(&unit_failure(eclass_unit(eclass))->why_not, pod, out);
    if (eclass->choices.count)
        return reason_of_choices(core, pod, out);
    SCOPED(why_not_clear) struct why_not why = {0};
    choices_find(&core->flavors, &pod->footprint, &(choices_t){0}, &why);
    return reason_of_why_not(&why, pod, out);
}

/* Only the first of a class is told the name, or each new reservation would rewrite them all. */
static const struct advance *named_advance(const struct core *core, const struct pod_info *pod)
{
    const struct equivalence_class *eclass = pod->eclass;
    return pod == eclass_first(eclass)
               ? advances_first(core, eclass->held_by & ~eclass->held_untold)
               : NULL;
}

/* Appends the message to `out`. That is most often NULL, when only the cause is wanted. */
static struct reason reason_for(struct core *core, const struct pod_info *pod, struct buffer *out)
{
    struct reason reason = reason_of_class(core, pod, out);
    const struct advance *advance = named_advance(core, pod);
    if (!advance)
        return reason;
    if (out)
        describe_advance(advance, pod, out);
    reason.cause += advance->holder->footprint.serial;
    return reason;
}

/* One reason, on its way to the pods that have it in common. */
struct report {
    struct core *core;
    reason_receiver *receive;
    void *context;
    const struct pod_info *about;
    struct reason reason;
    atom_t message; /* NULL until a pod needs it. */
};

static void report_on(struct report *report, const struct pod_info *about)
{
    atom_assign(&report->message, NULL);
    report->about = about;
    report->reason = reason_for(report->core, about, NULL);
}

/* False if the pod has been in this class since it was last told the same. */
static bool tell(struct report *report, struct pod_info *pod)
{
    const struct requirements *shown = pod->demand;
    size_t choice = pod->demand_choice;
    bool unschedulable = report->reason.kind == WAIT_UNSCHEDULABLE,
         is_unreported = pod->news.position != 0;
    if (unschedulable)
        demand_choose(report->core, pod);
    else
        requirements_set(&pod->demand, NULL);
    bool is_news = pod->reported != report->reason.cause || pod->demand != shown ||
                   pod->demand_choice != choice;
    pod_info_set_news(report->core, pod, NULL);
    pod->reported = report->reason.cause;
    if (unschedulable && !pod->unschedulable)
        pod->unschedulable_since_ms = report->core->now_ms;
    if (pod->eclass && (pod->unschedulable != unschedulable || is_unreported))
        outdated_note_headroom(report->core, pod->eclass);
    pod->unschedulable = unschedulable;
    if (is_news && !report->message) {
        SCOPED_BUFFER struct buffer words = {0};
        reason_for(report->core, report->about, &words);
        report->message = atom_new(buffer_text(&words));
    }
    if (is_news)
        report->receive(pod->owner, report->reason.kind, report->message, report->context);
    return is_news || is_unreported;
}

/* The pods that know their reason already are at the end of the class, so the walk stops at the
 * first of them. Any new ones behind it are among the core's unreported pods. */
static void tell_from(struct report *report, struct pod_info *pod)
{
    report_on(report, pod);
    struct pod_info *second = NEXT_IN_ECLASS(pod);
    if (second && named_advance(report->core, pod)) {
        tell(report, pod);
        report_on(report, pod = second);
    }
    while (pod && tell(report, pod))
        pod = NEXT_IN_ECLASS(pod);
}

static void tell_class(struct report *report, struct equivalence_class *eclass)
{
    struct pod_info *first = eclass_first(eclass);
    if (!eclass->is_limited) {
        tell_from(report, first);
    } else if (first != eclass->first_refused) {
        for (struct pod_info *pod = first; pod != eclass->first_refused;
             pod = NEXT_IN_ECLASS(pod)) {
            if (pod == first || named_advance(report->core, report->about))
                report_on(report, pod);
            tell(report, pod);
        }
    }
    if (eclass->first_refused)
        tell_from(report, eclass->first_refused);
    if (!as_gang(first->unit))
        return;
    EACH_WAITING (member, first->footprint.app) {
        if (member == first || member->unit != first->unit)
            continue;
        if (report->about != first)
            report_on(report, first);
        tell(report, member);
    }
}

/* Whether its message names a reserved node, or its demand lists the domains of other pods. */
static bool needs_each_report(const struct equivalence_class *eclass)
{
    return VEC_ANY(choice, &eclass->choices,
                   !eclass_unit(eclass) && !choice->refusal.account &&
                       (shape_why_not(choice->shape)->node ||
                        (choice->shape->is_cross_node && choice->assignment->flavors.count)));
}

bool core_has_new_reasons(const struct core *core)
{
    return core->reasons_outdated;
}

bool core_report_reasons(struct core *core, int64_t *budget, reason_receiver *receive,
                         void *context)
{
    assert(!core->incoming.count && pending_stands_still(core));
    outdated_find_untold(core);
    headroom_measure(core);
    core->startup = STARTUP_DONE;
    demand_keep_nodes(core);
    struct report report = {core, receive, context};
    uint64_t before = core->nodes.work;
    struct list *untold = &core->outdated.untold;
    while (untold->count && (int64_t)(core->nodes.work - before) < *budget) {
        struct equivalence_class *eclass = LIST_FIRST(untold, struct equivalence_class, untold);
        tell_class(&report, eclass);
        if (needs_each_report(eclass))
            list_append(&core->outdated.watched, &eclass->untold);
        else
            list_remove(&eclass->untold);
    }
    while (!untold->count && core->unreported.count)
        tell_from(&report, WORKLIST_FIRST(&core->unreported, struct pod_info, news));
    atom_drop(report.message);
    *budget -= (int64_t)(core->nodes.work - before);
    core->reasons_outdated = untold->count > 0;
    return !untold->count;
}

/* The most that is free on any node of each filter cache that has been asked about. */
struct free_room {
    struct counts numbers; /* By cache, from 1. */
    VEC(resources_t) most;
};

static const resources_t *most_free(const struct core *core, const struct filter_cache *cache,
                                    struct free_room *room)
{
    if (!counts_get(&room->numbers, cache)) {
        resources_t most = {0};
        VEC_EACH (node, &core->nodes.sorted) {
            if (filter_cache_allows(cache, *node))
                node_raise_to_free(*node, &most);
        }
        VEC_PUSH(&room->most, most);
        counts_add(&room->numbers, cache, room->most.count);
    }
    return &room->most.items[counts_get(&room->numbers, cache) - 1];
}

/* Counts the nodes afresh, and adds the most room that any eligible one has. */
static void record_details(struct core *core)
{
    struct free_room room = {0};
    MAP_EACH (shape, &core->nodes.shapes.by_key, struct shape) {
        const struct wait_entry *entry = LIST_FIRST(&shape->blocked, struct wait_entry, link);
        shape_forget_why_not(shape);
        if (!entry)
            continue;
        place_record_no_node(&(struct placing){core, &eclass_first(entry->eclass)->footprint},
                             shape, shape_why_not_ensure(shape));
        if (shape->cache->tiers.count)
            resources_copy(&shape->why_not->most_free, &shape->requirements->request);
        VEC_EACH (each, &shape->why_not->most_free)
            each->amount = resources_get(most_free(core, shape->cache, &room), each->name);
    }
    VEC_EACH (most, &room.most)
        resources_clear(most);
    VEC_CLEAR(&room.most);
    counts_clear(&room.numbers);
}

/* All that wait, by queue and then in its order. */
static pods_t line_up(const struct core *core)
{
    pods_t pods = {0};
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_WAITING (pod, app)
            VEC_PUSH(&pods, pod);
    }
    VEC_SORT(&pods, pending_compare);
    return pods;
}

static bool begins_line(const pods_t *pods, struct pod_info *const *pod)
{
    return pod == pods->items || pod[-1]->footprint.app->queue != (*pod)->footprint.app->queue;
}

void core_find_places(const struct core *core, struct counts *places)
{
    SCOPED_VEC pods_t pods = line_up(core);
    int64_t place = 0;
    VEC_EACH (pod, &pods) {
        place = begins_line(&pods, pod) ? 1 : place + 1;
        counts_add(places, (*pod)->owner, place);
    }
}

void core_describe_waiting(struct core *core, detail_receiver *receive, void *context)
{
    SCOPED_VEC pods_t pods = line_up(core);
    record_details(core);
    EACH_ECLASS (eclass, core)
        waitlist_find_holders(core, eclass);
    size_t place = 0, searches = core->policy->moves.rules[MOVE_MAKE_ROOM].on ? 0 : SUGGESTIONS_MAX;
    VEC_EACH (each, &pods) {
        const struct pod_info *pod = (*each)->unit ? (*each)->unit->leader : *each;
        const struct equivalence_class *eclass = pod->eclass;
        place = begins_line(&pods, each) ? 1 : place + 1;
        SCOPED_BUFFER struct buffer text = {0};
        struct reason reason = reason_for(core, pod, &text);
        if (reason.kind == WAIT_OVER_QUOTA && is_refused(pod) && eclass->choices.count == 1)
            describe_headroom(&eclass->refusal, refusals_first(pod).charge, &text);
        /* `try` shows this to tenants, so it names nothing of another namespace. */
        const struct pod_info *head =
            eclass->reason == WHY_STRICT_ORDER ? eclass_first(eclass->queue->stalled) : NULL;
        if (head && head->footprint.namespace == pod->footprint.namespace)
            buffer_printf(&text, ": %s", head->footprint.name);
        const struct advance *named = named_advance(core, pod),
                             *advance = named ? named : advances_first(core, eclass->held_by);
        if (advance && !named)
            describe_advance(advance, pod, &text);
        if (advance) {
            buffer_add(&text, ", and ");
            describe_advance_start(core, advance, &text);
        }
        if (searches && reason.kind == WAIT_UNSCHEDULABLE && eclass->reason == WHY_NO_NODE &&
            *each == eclass_first(eclass)) {
            describe_helpful_moves(core, *each, &text);
            searches--;
        }
        atom_t message = atom_new(text.data);
        receive((*each)->owner, reason.kind, message, place, context);
        atom_drop(message);
    }
    /* What is free changes by the second, and must not get into the pods' conditions. */
    MAP_EACH (shape, &core->nodes.shapes.by_key, struct shape)
        shape_forget_why_not(shape);
}
