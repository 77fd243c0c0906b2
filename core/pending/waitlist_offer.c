/* Offers freed room and quota to the waitlists, and wakes the classes that it can help. */
#include "core/nodes/filter.h"
#include "core/pending/ends.h"
#include "core/pending/waitlist_entry.h"

/* With more freed nodes than this, trying everybody is cheaper than looking at each node. */
enum { OFFERED_NODES_MAX = 512 };
/* So many classes of an offer are told that an advance reservation keeps them from it. To tell
 * all would rewrite the condition of every small pod for each reservation. */
enum { HELD_TOLD_MAX = 8 };
/* In a shorter waitlist, finding whom else a reservation binds costs more than it saves. */
enum { PASSED_OVER_LEAST = 2 };
/* So many of those that others were ahead of are tried all the same, and get a fresh reason. */
enum { OUTRUN_TRIED_MAX = 8 };

/* The reservations that bind every pod of the class. */
static struct binding binding_of(const struct core *core, const struct choice *choice)
{
    const struct equivalence_class *eclass = choice->entry.eclass;
    int64_t end_ms = waiter_end_ms(eclass_first(eclass), core->now_ms);
    if (eclass->shortest)
        end_ms = MIN(end_ms, waiter_end_ms(eclass->shortest, core->now_ms));
    return advances_binding(core, eclass_first(eclass), choice_charge(choice), end_ms);
}

/* Whether a reservation that has turned the class away is still in its way on the node. A review
 * wakes the class if it is no longer bound. */
static uint64_t still_held_by(const struct choice *choice, const struct node *node)
{
    const struct equivalence_class *eclass = choice->entry.eclass;
    if (eclass->shortest || eclass->choices.count > 1)
        return 0;
    const struct spare *spare = VEC_FIND(each, &node->spares,
                                         each->advance & eclass->held_by &&
                                             spare_lacking(each, &choice->assignment->request));
    return spare ? spare->advance : 0;
}

/* What the node has against a choice that it has room for. Volumes and devices cost too much to
 * ask about twice, so they pass. `*held_by` gets the reservation in the way. */
static struct filter_failure judge_node(struct core *core, const struct choice *choice,
                                        const struct node *node, uint64_t *held_by)
{
    struct nodes *nodes = &core->nodes;
    const struct shape *shape = choice->shape;
    uint64_t known = still_held_by(choice, node);
    *held_by |= known;
    if (known)
        return (struct filter_failure){CAUSE_RESERVED};
    if (shape->storage || shape->requirements->claims)
        return (struct filter_failure){CAUSE_NONE};
    nodes->work += WORK_TO_JUDGE;
    nodes->binding = node->spares.count ? binding_of(core, choice).nodes : 0;
    nodes->refused_by = 0;
    struct filter_failure failure =
        filter_occupancy(shape, &eclass_first(choice->entry.eclass)->footprint, node);
    *held_by |= nodes->refused_by;
    nodes->binding = 0;
    return failure;
}

struct search {
    struct core *core;
    const struct waitlist *waitlist;
    struct binding binding; /* Of all the classes that are yet to come. */
};

static bool is_within(const struct waitlist *waitlist, const int64_t *amounts, const int64_t *room)
{
    for (size_t i = 0; i < waitlist->columns; i++) {
        if (amounts[i] > room[i])
            return false;
    }
    return true;
}

/* Returns the opening with this number, or NULL. Most searches end at the first. */
static const struct opening *opening_at(const struct search *search, size_t number)
{
    struct openings *openings = &search->core->waitlists.openings;
    if (number == openings->found.count && openings->unseen) {
        struct opening opening = {openings->unseen};
        openings->unseen = LIST_NEXT(openings->unseen, struct node, freed);
        search->core->nodes.work++;
        for (size_t i = 0; i < search->waitlist->columns; i++)
            opening.room[i] = amount_narrow(node_free_amount(opening.node, openings->columns[i]));
        VEC_PUSH(&openings->found, opening);
    }
    return number < openings->found.count ? &openings->found.items[number] : NULL;
}

/* Of these reservations, those that start before such work would end. */
static uint64_t outlasted(const struct core *core, uint64_t bits, const struct needs *needs)
{
    return bits && needs->span_ms != NEVER
               ? bits & ~advances_after(core, core->now_ms + needs->span_ms)
               : bits;
}

static bool fits_in_spares(const struct waitlist *waitlist, const spares_t *spares, uint64_t bits,
                           const struct needs *needs)
{
    VEC_EACH (spare, spares) {
        for (size_t i = 0; spare->advance & bits && i < waitlist->columns; i++) {
            const struct resource *left = resources_find(&spare->amounts, waitlist->key.columns[i]);
            if (left && needs->amounts[i] > MAX(left->amount, 0))
                return false;
        }
    }
    return true;
}

static bool has_opening(struct search *search, const struct needs *needs)
{
    const struct waitlist *waitlist = search->waitlist;
    uint64_t bits = outlasted(search->core, search->binding.nodes, needs);
    const struct opening *opening;
    for (size_t i = 0; (opening = opening_at(search, i)); i++) {
        if (is_within(waitlist, needs->amounts, opening->room) &&
            (!bits || fits_in_spares(waitlist, &opening->node->spares, bits, needs)) &&
            filter_cache_allows(waitlist->key.cache, opening->node))
            return true;
    }
    return false;
}

static bool has_quota(const struct search *search, const struct needs *needs)
{
    const struct waitlist *waitlist = search->waitlist;
    const struct app *app = eclass_first(class_of(waitlist->entries.root))->footprint.app;
    const struct account *account = waitlist->key.account;
    bool has_room = account_has_room(account, app, waitlist->key.columns[0], needs->amounts[0]);
    /* What a queue does not lend is there for it whatever others use or reserve. */
    if (app->chain->keeps && waitlist->key.columns[0])
        return has_room || !needs->amounts[0];
    return has_room && fits_in_spares(waitlist, &account->spares,
                                      outlasted(search->core, search->binding.quota, needs), needs);
}

static bool may_fit(struct search *search, const struct needs *needs)
{
    search->core->nodes.work++;
    return search->waitlist->key.account ? has_quota(search, needs) : has_opening(search, needs);
}

static bool subtree_may_fit(const struct ordered_link *link, void *search)
{
    return may_fit(search, &entry_of(link)->least);
}

/* Whether the class is one of the first few that a reservation turns away. After those, all that
 * are as large and come later are passed over. */
static bool note_held(struct search *search, const struct equivalence_class *eclass)
{
    if (search->core->waitlists.held++ < HELD_TOLD_MAX)
        return true;
    if (search->waitlist->entries.count < PASSED_OVER_LEAST)
        return false;
    const struct queue *queue = eclass->queue;
    bool may_be_guaranteed = search->waitlist->key.account
                                 ? queue->spec.traits.cohort || queue_has_guarantee(queue)
                                 : outdated_may_be_guaranteed(eclass);
    search->binding = advances_binding_from(search->core, eclass_first(eclass), may_be_guaranteed);
    return false;
}

/* Its pods are told again if the failure is one that they have not heard of. */
static void note_failure(struct core *core, const struct choice *choice,
                         const struct filter_failure *failure)
{
    const struct why_not *why = shape_why_not(choice->shape);
    if (VEC_ANY(known, &why->failures, filter_failure_equal(&known->failure, failure)))
        return;
    shape_forget_why_not(choice->shape);
    outdated_note_class(core, choice->entry.eclass);
}

/* No report follows, so the message must stay as it is. */
static void hold_untold(struct core *core, struct equivalence_class *eclass, uint64_t bits)
{
    eclass->held_untold |= bits & ~eclass->held_by;
    advances_note_held(core, eclass, bits);
}

static bool has_node(struct search *search, const struct choice *choice)
{
    struct core *core = search->core;
    struct equivalence_class *eclass = choice->entry.eclass;
    uint64_t held_by = 0;
    const struct opening *opening;
    for (size_t i = 0; (opening = opening_at(search, i)); i++) {
        if (!is_within(search->waitlist, choice->in_waitlist->own.amounts, opening->room) ||
            !filter_may_pass(choice->shape, opening->node))
            continue;
        struct filter_failure failure = judge_node(core, choice, opening->node, &held_by);
        if (!failure.cause)
            return true;
        if (failure.cause != CAUSE_RESERVED)
            note_failure(core, choice, &failure);
    }
    hold_untold(core, eclass, held_by);
    if (held_by && note_held(search, eclass)) {
        eclass->held_untold = 0;
        note_failure(core, choice, &(struct filter_failure){CAUSE_RESERVED});
        outdated_note_class(core, eclass);
    }
    return false;
}

/* If another limit is in the way by now, the class is woken to find that out. */
static bool is_admitted(struct search *search, const struct choice *choice)
{
    struct core *core = search->core;
    struct equivalence_class *eclass = choice->entry.eclass;
    const struct app *app = eclass_first(eclass)->footprint.app;
    uint64_t held_by = 0;
    if (!search->waitlist->key.account->spares.count ||
        advances_admit(app, choice_charge(choice), binding_of(core, choice).quota,
                       &(struct refusal){0}, &held_by))
        return true;
    /* Only the reservations that bind all from here on can be left until they end. */
    return note_held(search, eclass) || may_fit(search, &choice->in_waitlist->own);
}

static bool is_helped(const struct ordered_link *link, void *context)
{
    struct search *search = context;
    const struct waitlist_entry *entry = entry_of(link);
    if (!may_fit(search, &entry->own))
        return false;
    return search->waitlist->key.account ? is_admitted(search, entry->choice)
                                         : has_node(search, entry->choice);
}

static void find_most_room(struct core *core)
{
    struct waitlists *all = &core->waitlists;
    all->most_at = core->placements;
    resources_clear(&all->most);
    core->nodes.work += core->nodes.freed.count;
    LIST_EACH (node, &core->nodes.freed, struct node, freed)
        node_raise_to_free(node, &all->most);
}

/* One look that spares most waitlists a search. */
static bool may_be_helped(struct core *core, const struct waitlist *waitlist)
{
    core->nodes.work++;
    if (!waitlist->entries.root || waitlist->key.account)
        return waitlist->entries.root;
    if (core->waitlists.most_at != core->placements)
        find_most_room(core);
    const struct needs *least = &entry_of(waitlist->entries.root)->least;
    for (size_t i = 0; i < waitlist->columns; i++) {
        if (least->amounts[i] > resources_get(&core->waitlists.most, waitlist->key.columns[i]))
            return false;
    }
    return true;
}

static void wake(struct core *core, struct equivalence_class *eclass)
{
    VEC_EACH (choice, &eclass->choices)
        shape_forget_why_not(choice->shape);
    eclass_unblock(core, eclass);
}

/* Waitlists mostly have the same columns, so one search leaves its openings to the next. */
static struct search search_in(struct core *core, const struct waitlist *waitlist)
{
    struct openings *openings = &core->waitlists.openings;
    uint64_t changes = core->placements + core->nodes.freed_clock + core->nodes.version;
    if (!waitlist->key.account &&
        (openings->changes != changes ||
         memcmp(openings->columns, waitlist->key.columns, sizeof openings->columns) != 0)) {
        memcpy(openings->columns, waitlist->key.columns, sizeof openings->columns);
        openings->changes = changes;
        openings->found.count = 0;
        openings->unseen = LIST_FIRST(&core->nodes.freed, struct node, freed);
    }
    return (struct search){core, waitlist};
}

void waitlists_wake(struct core *core)
{
    for (struct waitlist *waitlist;
         (waitlist = LIST_FIRST(&core->waitlists.due, struct waitlist, due));) {
        list_remove(&waitlist->due);
        struct search search = search_in(core, waitlist);
        /* One that an earlier offer has made ready is judged in its turn. */
        if (waitlist->cursor && !class_of(waitlist->cursor)->head)
            waitlist->cursor =
                may_be_helped(core, waitlist)
                    ? ordered_find(waitlist->cursor, subtree_may_fit, is_helped, &search)
                    : NULL;
        if (!waitlist->cursor)
            continue;
        struct equivalence_class *eclass = class_of(waitlist->cursor);
        waitlist->cursor = ordered_next(waitlist->cursor);
        if (eclass->queue->spec.traits.strict)
            wake(core, eclass);
        else if (!eclass->head)
            pending_set_head(core, eclass, eclass_first(eclass));
    }
}

static bool is_helped_now(struct core *core, const struct choice *choice)
{
    if (!is_waiting(choice) || !may_be_helped(core, choice->in_waitlist->waitlist))
        return false;
    struct search search = search_in(core, choice->in_waitlist->waitlist);
    return is_helped(&choice->in_waitlist->link, &search);
}

bool waitlist_take_turn(struct core *core, struct equivalence_class *eclass)
{
    if (VEC_ANY(choice, &eclass->choices, is_helped_now(core, choice)) ||
        core->waitlists.outrun++ < OUTRUN_TRIED_MAX) {
        wake(core, eclass);
        return true;
    }
    pending_set_head(core, eclass, NULL);
    waitlists_note_turn(core, eclass);
    return false;
}

static void offer(struct core *core, struct waitlist *waitlist)
{
    waitlist->cursor = may_be_helped(core, waitlist) ? waitlist->entries.first : NULL;
    if (waitlist->cursor)
        list_append(&core->waitlists.due, &waitlist->due);
}

/* A holder is not bound by its own reservation or by later ones, wherever it stands in line. */
static void offer_to_holders(struct core *core, const struct account *account)
{
    VEC_EACH (advance, &core->advances.all) {
        struct equivalence_class *eclass = (*advance)->holder->eclass;
        if (VEC_ANY(choice, &eclass->choices,
                    is_waiting(choice) && choice->in_waitlist->waitlist->key.account == account &&
                        is_helped_now(core, choice)))
            wake(core, eclass);
    }
}

void waitlists_offer_nodes(struct core *core)
{
    struct waitlists *all = &core->waitlists;
    if (all->offered_at == core->nodes.freed_clock)
        return;
    all->offered_at = core->nodes.freed_clock;
    all->held = all->outrun = 0;
    if (!all->for_nodes.count || core->nodes.freed.count > OFFERED_NODES_MAX) {
        LIST_EACH (waitlist, &all->for_nodes, struct waitlist, link) {
            while (waitlist->entries.first)
                wake(core, class_of(waitlist->entries.first));
        }
        waitlists_end_offer(core);
        return;
    }
    find_most_room(core);
    offer_to_holders(core, NULL);
    LIST_EACH (waitlist, &all->for_nodes, struct waitlist, link)
        offer(core, waitlist);
}

void waitlists_offer_quota(struct core *core, struct account *account)
{
    core->waitlists.held = core->waitlists.outrun = 0;
    offer_to_holders(core, account);
    LIST_EACH (waitlist, &account->waitlists, struct waitlist, link)
        offer(core, waitlist);
}

void waitlists_end_offer(struct core *core)
{
    while (core->waitlists.offered_at == core->nodes.freed_clock && core->nodes.freed.count)
        list_remove(core->nodes.freed.first);
    core->waitlists.openings.changes = 0;
}

static uint64_t find_node_holders(struct core *core, const struct choice *choice)
{
    uint64_t held_by = 0;
    VEC_EACH (advance, &core->advances.all) {
        VEC_EACH (stake, &(*advance)->terms.stakes) {
            if (stake->node && filter_may_pass(choice->shape, stake->node))
                judge_node(core, choice, stake->node, &held_by);
        }
    }
    return held_by;
}

void waitlist_find_holders(struct core *core, struct equivalence_class *eclass)
{
    const struct app *app = eclass_first(eclass)->footprint.app;
    uint64_t held_by = 0;
    VEC_EACH (choice, &eclass->choices) {
        const resources_t *charge = choice_charge(choice);
        if (!is_waiting(choice))
            continue;
        if (!choice->refusal.account) {
            held_by |= find_node_holders(core, choice);
        } else if (account_admits(app, charge, NULL) &&
                   !advances_admit(app, charge, binding_of(core, choice).quota, &choice->refusal,
                                   &held_by)) {
            eclass->refusal =
                eclass->reason == WHY_QUOTA ? eclass->choices.items[0].refusal : eclass->refusal;
            list_append(&core->outdated.untold, &eclass->untold);
        }
    }
    hold_untold(core, eclass, held_by);
}
