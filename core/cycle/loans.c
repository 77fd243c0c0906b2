#include "core/cycle/loans.h"

#include "core/plan/victims.h"
#include "core/quota/cohort.h"

/* Whether all that the app has placed goes together. */
static bool is_one_batch(const struct app *app)
{
    const struct workload *gang = app->gang;
    if (!gang || gang->stale.position)
        return false;
    if (unit_awaits_victims(&gang->unit))
        return unit_reservations(&gang->unit)->count == app_placed(app)->count;
    return !LIST_ANY(each, app_placed(app), struct footprint, in_app, !victim_breaks_gang(each));
}

static struct loan loan_of(const struct app *app, atom_t resource, double share)
{
    struct loan loan = {resources_get(&app_progress(app)->usage, resource), share};
    if (!is_one_batch(app))
        return loan;
    const struct footprint *first = LIST_FIRST(app_placed(app), struct footprint, in_app);
    loan.final_share = cohort_share(app->queue, app->queue, &app_progress(app)->usage, -1);
    loan.turn_ms = cohort_rules_turn_ms(first);
    loan.won_ms = first->won_ms;
    return loan;
}

static void add_borrower(struct loans *loans, const struct queue *leaf)
{
    double share = cohort_share(leaf, leaf, NULL, 0);
    if (share <= 0)
        return;
    struct resource used = {loans->resource, account_charged(&leaf->account, loans->resource)};
    struct borrower_loans borrower = {
        leaf, share, cohort_share(leaf, leaf, &(resources_t){&used, 1}, -1),
        used.amount - resources_get(&leaf->spec.quota.guaranteed, used.name), loans->all.count};
    LIST_EACH (app, &leaf->apps, struct app, in_queue) {
        if (app_placed(app)->count)
            VEC_PUSH(&loans->all, loan_of(app, loans->resource, share));
    }
    borrower.end = loans->all.count;
    VEC_PUSH(&loans->borrowers, borrower);
}

static int compare_borrowers(const void *left, const void *right)
{
    const struct borrower_loans *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->share, a->share), COMPARE(a->first, b->first));
}

static const struct loans *loans_of(const struct core *core, struct queue *cohort, atom_t resource)
{
    holdings_of(cohort);
    struct loans *loans = VEC_FIND(each, &cohort->holdings.loans, each->resource == resource);
    if (loans && loans->generation == core->generation)
        return loans;
    if (!loans)
        *(loans = VEC_ADD(&cohort->holdings.loans)) = (struct loans){resource};
    loans->generation = core->generation;
    loans->all.count = loans->borrowers.count = 0;
    loans->is_nested = false;
    loans->has_other_flavors =
        VEC_ANY(pool, &cohort->lendable,
                pool->name != resource && resource_same_kind(pool->name, resource));
    ORDERED_EACH (child, &cohort->children, struct queue, sibling) {
        loans->is_nested |= child->children.count > 0;
        add_borrower(loans, child);
    }
    VEC_SORT(&loans->borrowers, compare_borrowers);
    return loans;
}

/* How much it can lose before its share falls below `level`, if this resource alone decides that.
 */
static amount_t surplus_above(const struct loans *loans, const struct borrower_loans *borrower,
                              double level, amount_t otherwise)
{
    if (loans->has_other_flavors || borrower->other_share >= level)
        return otherwise;
    double part = MIN(level / borrower->share * (1 - 1e-9), 1);
    amount_t kept = (amount_t)(amount_to_double(borrower->borrowed) * part);
    return MIN(otherwise, borrower->borrowed - kept);
}

/* The strict test takes what leaves the borrower at `level`, and the looser one a further batch. */
static amount_t most_to_take(const struct loans *loans, const struct borrower_loans *borrower,
                             const struct pod_info *leader, double level)
{
    amount_t strictly = 0, last = 0;
    for (size_t i = borrower->first; i < borrower->end; i++) {
        const struct loan *loan = &loans->all.items[i];
        if (pod_info_rare(leader)->cascade_ms && loan->won_ms >= pod_info_rare(leader)->cascade_ms)
            continue;
        strictly += loan->final_share >= level ? loan->amount : 0;
        if (borrower->share > level && loan->turn_ms <= leader->footprint.created_ms)
            last = MAX(last, loan->amount);
    }
    return surplus_above(loans, borrower, level, strictly) + last;
}

bool loans_fall_short(const struct core *core, const struct quota_bound *limit,
                      const struct pod_info *leader, amount_t wanted)
{
    const struct queue *ours = leader->footprint.app->queue;
    amount_t lacking = wanted - limit->without_claim, borrowed = wanted - limit->unborrowed;
    if (!core->policy->fair_sharing || lacking <= 0 || borrowed <= 0 || !queue_is_in_cohort(ours) ||
        ours->parent != ours->top || limit->account != &ours->parent->account ||
        ours->spec.traits.weight <= 0)
        return false;
    const struct loans *loans = loans_of(core, ours->parent, limit->resource);
    amount_t lendable = resources_get(&ours->parent->lendable, limit->resource);
    if (loans->is_nested || lendable <= 0)
        return false;
    /* As cohort_share works it out, so that equal shares compare as equal. */
    double level =
        amount_to_double(borrowed) * 1000 / amount_to_double(lendable) / ours->spec.traits.weight;
    VEC_EACH (borrower, &loans->borrowers) {
        if (borrower->share < level || lacking <= 0)
            break;
        lacking -= borrower->queue == ours ? 0 : most_to_take(loans, borrower, leader, level);
    }
    return lacking > 0;
}
