#include "core/pending/ends.h"
#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/quota/cohort.h"

bool advance_is_guaranteed(const struct app *app, const resources_t *charge)
{
    const struct queue *queue = app->queue;
    if (queue->spec.traits.cohort)
        return cohort_contains(queue, queue, charge);
    for (; queue->parent; queue = queue->parent) {
        enum guarantee_fit fit = queue->spec.quota.guaranteed.count
                                     ? queue_guarantee_fit(queue, &queue->account.usage, charge, 1)
                                     : GUARANTEE_NONE;
        if (fit != GUARANTEE_NONE)
            return fit == GUARANTEE_HOLDS;
    }
    return false;
}

bool advances_exempt(const struct pod_info *pod)
{
    return is_critical(&pod->footprint) || pod_info_rare(pod)->vacancy ||
           pod_has_reservations(pod) || gang_has_begun(as_gang(pod->unit)) ||
           job_is(as_gang(pod->unit), ADMISSION_DONE);
}

/* Work that wants room which is reserved. */
struct rival {
    const struct pod_info *pod;
    const resources_t *charge; /* NULL stands for any. */
    bool is_guaranteed;
    struct accelerator_guarantee accelerator;
};

static size_t branching_depth(const struct advance *advance, const struct rival *rival)
{
    return queue_facing(rival->pod->footprint.app->queue, advance->holder->footprint.app->queue)
        ->depth;
}

static bool rival_is_guaranteed(const struct advance *advance, const struct rival *rival)
{
    return rival->is_guaranteed &&
           !(rival->accelerator.name &&
             accelerator_is_borrowed(rival->accelerator, branching_depth(advance, rival),
                                     &advance->terms.charge));
}

static bool holder_is_guaranteed(const struct advance *advance, const struct rival *rival)
{
    const struct advance_terms *terms = &advance->terms;
    return terms->is_guaranteed &&
           !(terms->accelerator.name &&
             accelerator_is_borrowed(terms->accelerator, branching_depth(advance, rival),
                                     rival->charge ? rival->charge : &terms->charge));
}

/* Between queues a guarantee comes first, then priority, and then the reservation. */
static bool outranks(const struct core *core, const struct advance *advance,
                     const struct rival *rival)
{
    const struct pod_info *holder = advance->holder, *pod = rival->pod;
    if (holder->victims_are_overdue)
        return is_critical(&holder->footprint) || pending_compare_priority(holder, pod) >= 0;
    if (holder->footprint.app->queue == pod->footprint.app->queue)
        return !(rival->is_guaranteed && advance->terms.yields_in_own_queue) &&
               pending_before(holder, pod);
    bool is_guaranteed = rival_is_guaranteed(advance, rival);
    if (holder_is_guaranteed(advance, rival) != is_guaranteed)
        return !is_guaranteed;
    return core->has_offsets ? pending_compare_priority(holder, pod) >= 0
                             : holder->footprint.priority >= pod->footprint.priority;
}

static struct binding find_binding(const struct core *core, const struct rival *rival,
                                   int64_t end_ms, uint64_t among)
{
    struct binding binding = {0};
    const struct pod_info *pod = rival->pod;
    const struct app *app = pod->footprint.app;
    /* Those that came after its own were planned beside that. */
    for (size_t i = 0; i < core->advances.all.count; i++) {
        const struct advance *advance = core->advances.all.items[i];
        const struct advance_terms *terms = &advance->terms;
        if (advance == pod_info_rare(pod)->advance)
            break;
        if (!(advance->bit & among) ||
            (end_ms != NEVER && terms->start_ms != NEVER && end_ms <= terms->start_ms) ||
            !outranks(core, advance, rival))
            continue;
        if (!rival_is_guaranteed(advance, rival) ||
            advance->holder->footprint.app->queue == app->queue)
            binding.quota |= advance->bit;
        if (!terms->lacks || chain_has(app->chain, terms->lacks))
            binding.nodes |= advance->bit;
    }
    return binding;
}

struct binding advances_binding(const struct core *core, const struct pod_info *pod,
                                const resources_t *charge, int64_t end_ms)
{
    return advances_binding_among(core, pod, charge, end_ms, UINT64_MAX);
}

struct binding advances_binding_among(const struct core *core, const struct pod_info *pod,
                                      const resources_t *charge, int64_t end_ms, uint64_t among)
{
    if (!core->advances.all.count || advances_exempt(pod))
        return (struct binding){0};
    struct rival rival = {pod, charge, advance_is_guaranteed(pod->footprint.app, charge)};
    if (rival.is_guaranteed)
        rival.accelerator = accelerator_guarantee_of(core, pod->footprint.app->queue, charge);
    return find_binding(core, &rival, end_ms, among);
}

struct binding advances_binding_from(const struct core *core, const struct pod_info *pod,
                                     bool may_be_guaranteed)
{
    return advances_exempt(pod) ? (struct binding){0}
                                : find_binding(core, &(struct rival){pod, NULL, may_be_guaranteed},
                                               NEVER, UINT64_MAX);
}

void advances_note_held(struct core *core, struct equivalence_class *eclass, uint64_t bits)
{
    eclass->held_by |= bits;
    if (eclass->held_by)
        list_append(&core->advances.held, &eclass->held);
    else
        list_remove(&eclass->held);
}

uint64_t advances_after(const struct core *core, int64_t end_ms)
{
    uint64_t bits = 0;
    VEC_EACH (each, &core->advances.all) {
        int64_t start_ms = (*each)->terms.start_ms;
        bits |= start_ms != NEVER && end_ms <= start_ms ? (*each)->bit : 0;
    }
    return bits;
}

bool advances_admit(const struct app *app, const resources_t *charge, uint64_t binding,
                    struct refusal *refusal, uint64_t *refused_by)
{
    VEC_EACH (each, &app->chain->accounts) {
        struct account *account = *each;
        VEC_EACH (spare, &account->spares) {
            const struct resource *left =
                spare->advance & binding ? spare_lacking(spare, charge) : NULL;
            /* What a queue does not lend is nobody else's to reserve. */
            if (!left || (account->kind == ACCOUNT_QUEUE &&
                          account_passed_up(app->queue, account->queue, left->name,
                                            resources_get(charge, left->name)) <= 0))
                continue;
            *refusal = (struct refusal){account, left->name, .is_reserved = true};
            *refused_by |= spare->advance;
            return false;
        }
    }
    return true;
}

const struct advance *advances_first(const struct core *core, uint64_t bits)
{
    struct advance **found = VEC_FIND(each, &core->advances.all, (*each)->bit & bits);
    return found ? *found : NULL;
}

static spares_t *spares_of(const struct stake *stake)
{
    return stake->node ? &stake->node->spares : &stake->account->spares;
}

static struct spare *spare_of(const struct advance *advance, const struct stake *stake)
{
    return VEC_FIND(spare, spares_of(stake), spare->advance == advance->bit);
}

/* Takes its needs from the spares of those that were planned beside it, or gives them back. */
static void charge_later(const struct core *core, const struct advance *advance, int sign)
{
    uint64_t later = 0;
    VEC_EACH (each, &core->advances.all)
        later |= (*each)->terms.beside & advance->bit ? (*each)->bit : 0;
    VEC_EACH (each, &core->advances.set_aside)
        later |= (*each)->terms.beside & advance->bit ? (*each)->bit : 0;
    VEC_EACH (stake, &advance->terms.stakes)
        spares_charge(spares_of(stake), ~later, &stake->need, sign);
}

void advance_terms_clear(struct advance_terms *terms)
{
    VEC_EACH (stake, &terms->stakes) {
        resources_clear(&stake->need);
        resources_clear(&stake->spare);
    }
    VEC_CLEAR(&terms->stakes);
    resources_clear(&terms->charge);
}

static void note_change(struct core *core, struct node *node)
{
    if (node && !core->advances.are_foreseen)
        list_append(&core->nodes.reservations_changed, &node->reservations_changed);
}

/* The next reservation gets the same bit, and must not be blamed for this one. */
static void release_held(struct core *core, uint64_t bit)
{
    LIST_EACH (eclass, &core->advances.held, struct equivalence_class, held) {
        if (!(eclass->held_by & bit))
            continue;
        if (!eclass_first(eclass) || eclass_unit(eclass)) {
            outdated_note_class(core, eclass);
            continue;
        }
        list_append(&core->outdated.untold, &eclass->untold);
        eclass->held_by &= ~bit;
        eclass->held_untold &= ~bit;
        advances_note_held(core, eclass, 0);
        VEC_EACH (choice, &eclass->choices) {
            const struct why_not *why = shape_why_not(choice->shape);
            if (VEC_ANY(each, &why->failures, each->failure.cause == CAUSE_RESERVED))
                shape_forget_why_not(choice->shape);
            if (choice->refusal.is_reserved && waitlist_has(eclass))
                eclass_unblock(core, eclass);
        }
    }
}

static void withdraw(struct core *core, struct advance *advance)
{
    bool wakes = !core->advances.are_foreseen && advance->terms.charge.count;
    charge_later(core, advance, -1);
    VEC_EACH (stake, &advance->terms.stakes) {
        struct spare *spare = spare_of(advance, stake);
        resources_clear(&spare->amounts);
        VEC_ERASE(spares_of(stake), spare);
        note_change(core, stake->node);
        if (wakes && stake->node)
            nodes_note_freed(&core->nodes, stake->node);
    }
    struct spare *remote =
        VEC_FIND(spare, &core->nodes.remote_spares, spare->advance == advance->bit);
    if (remote) {
        VEC_ERASE(&core->nodes.remote_spares, remote);
        core->nodes.shapes.recheck_cross_node |= wakes;
    }
    advance_terms_clear(&advance->terms);
    if (!wakes)
        return;
    release_held(core, advance->bit);
    account_relieve(&core->accounts, advance->holder->footprint.app);
    core->plans_outdated = core->reasons_outdated = true;
}

struct advance *advance_new(struct core *core, struct pod_info *holder)
{
    struct advances *advances = &core->advances;
    struct advance *advance = xmalloc(sizeof *advance);
    *advance = (struct advance){~advances->bits & (advances->bits + 1), ++core->last_serial, holder,
                                .made_ms = core->now_ms};
    advances->bits |= advance->bit;
    advances->made++;
    VEC_PUSH(&advances->all, advance);
    return pod_info_ensure_rare(holder)->advance = advance;
}

static void forget_awaited_below(const struct queue *queue, uint64_t bit)
{
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        EACH_PLACED (footprint, app)
            footprint->awaited_by &= ~bit;
    }
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        forget_awaited_below(child, bit);
}

/* Only where it has a stake does it matter what is awaited. */
static void forget_awaited(struct core *core, const struct advance *advance)
{
    const struct queue *highest = NULL;
    VEC_EACH (stake, &advance->terms.stakes) {
        if (stake->node) {
            EACH_ON_NODE (footprint, stake->node)
                footprint->awaited_by &= ~advance->bit;
        } else if (!highest || stake->account->queue->depth < highest->depth) {
            highest = stake->account->queue;
        }
    }
    if (highest)
        forget_awaited_below(highest, advance->bit);
    VEC_EACH (footprint, &core->advances.started)
        (*footprint)->awaited_by &= ~advance->bit;
}

void advance_set_terms(struct core *core, struct advance *advance, struct advance_terms *terms,
                       const footprints_t *awaited)
{
    core->advances.changes += advance->terms.charge.count > 0;
    withdraw(core, advance);
    advance->terms = *terms;
    *terms = (struct advance_terms){0};
    advance->surprises = core->advances.surprises;
    VEC_EACH (stake, &advance->terms.stakes) {
        VEC_PUSH(spares_of(stake), {advance->bit, stake->spare, &advance->holder->footprint});
        stake->spare = (resources_t){0};
        note_change(core, stake->node);
    }
    const struct footprint *holder = &advance->holder->footprint;
    const struct claims *claims = holder->requirements->claims;
    if (claims && claims->is_cross_node && VEC_ANY(stake, &advance->terms.stakes, stake->node))
        VEC_PUSH(&core->nodes.remote_spares, {advance->bit, .holder = holder});
    charge_later(core, advance, 1);
    forget_awaited(core, advance);
    VEC_EACH (footprint, awaited)
        (*footprint)->awaited_by |= advance->bit;
}

bool advance_is_overdrawn(const struct advance *advance)
{
    return VEC_ANY(stake, &advance->terms.stakes,
                   VEC_ANY(left, &spare_of(advance, stake)->amounts, left->amount < 0));
}

bool advance_displaces(const struct core *core, const struct advance *advance,
                       const struct advance *other)
{
    const struct advance_terms *terms = &advance->terms;
    struct rival rival = {advance->holder, &terms->charge, terms->is_guaranteed,
                          terms->accelerator};
    return !outranks(core, other, &rival) &&
           VEC_ANY(stake, &advance->terms.stakes,
                   VEC_ANY(spare, spares_of(stake), spare->advance == other->bit));
}

void advance_end(struct core *core, struct advance *advance)
{
    struct advances *advances = &core->advances;
    if (!advance)
        return;
    pod_info_ensure_rare(advance->holder)->advance = NULL;
    advances->changes++;
    VEC_REMOVE(&advances->all, advance);
    if (advance->bit & advances->real_bits) {
        charge_later(core, advance, -1);
        VEC_PUSH(&advances->set_aside, advance);
        return;
    }
    withdraw(core, advance);
    VEC_EACH (each, &advances->all)
        (*each)->terms.beside &= ~advance->bit;
    VEC_EACH (each, &advances->set_aside)
        (*each)->terms.beside &= ~advance->bit;
    advances->bits &= ~advance->bit;
    free(advance);
}

void advances_note_node(struct core *core, const struct node *node)
{
    core->advances.surprises++;
    while (node->spares.count)
        advance_end(core, pod_info_rare(as_pod(node->spares.items[0].holder))->advance);
}

void advances_note_departure(struct core *core, const struct footprint *footprint)
{
    if (!core->advances.all.count || !as_pod(footprint))
        return;
    const struct workload *gang = footprint->app ? footprint->app->gang : NULL;
    int64_t stop_ms = job_is(gang, ADMISSION_DONE)
                          ? time_limit_stop_ms(&gang->limit, gang_progress(gang)->started_ms)
                          : time_limit_stop_ms(&footprint->limit, core->now_ms);
    /* The core has yet to be told the time of this departure. */
    if (stop_ms > core->now_ms)
        core->advances.latest_stop_ms = MAX(core->advances.latest_stop_ms, stop_ms);
}

void advances_begin_forecast(struct core *core)
{
    core->advances.are_foreseen = true;
    core->advances.real_bits = core->advances.bits;
}

struct advance *advance_for_change(struct core *core, struct advance *real)
{
    struct advances *advances = &core->advances;
    if (!(real->bit & advances->real_bits))
        return real;
    size_t at = (size_t)(VEC_FIND(each, &advances->all, *each == real) - advances->all.items);
    advance_end(core, real);
    struct advance *twin = advance_new(core, real->holder);
    twin->made_ms = real->made_ms;
    advances->all.count--;
    VEC_INSERT(&advances->all, at, twin);
    VEC_EACH (each, &advances->all)
        (*each)->terms.beside |= (*each)->terms.beside & real->bit ? twin->bit : 0;
    return twin;
}

void advances_end_forecast(struct core *core)
{
    struct advances *advances = &core->advances;
    for (size_t i = advances->all.count; i-- > 0;) {
        if (!(advances->all.items[i]->bit & advances->real_bits))
            advance_end(core, advances->all.items[i]);
    }
    while (advances->set_aside.count) {
        struct advance *advance = advances->set_aside.items[--advances->set_aside.count];
        size_t at = 0;
        while (at < advances->all.count && advances->all.items[at]->serial < advance->serial)
            at++;
        charge_later(core, advance, 1);
        VEC_INSERT(&advances->all, at, advance);
        pod_info_ensure_rare(advance->holder)->advance = advance;
    }
    VEC_CLEAR(&advances->set_aside);
    VEC_CLEAR(&advances->started);
    advances->real_bits = 0;
    advances->are_foreseen = false;
}

static bool class_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return pending_before(CONTAINER_OF(a, struct equivalence_class, in_line)->front,
                          CONTAINER_OF(b, struct equivalence_class, in_line)->front);
}

void line_update(struct core *core, struct equivalence_class *eclass, bool is_in_line)
{
    struct account_chain *chain = eclass->chain;
    ordered_remove(&chain->line, &eclass->in_line);
    if (is_in_line)
        ordered_insert(&chain->line, &eclass->in_line, class_before);
    if (chain->line.count)
        list_append(&core->advances.lines, &chain->in_lines);
    else
        list_remove(&chain->in_lines);
}
