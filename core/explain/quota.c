/* The limit in a pod's way, and who uses it. */
#include "core/explain/notes.h"

struct holder {
    const struct app *app;
    amount_t amount;
};

static int compare_holders(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    return a->amount != b->amount ? COMPARE(b->amount, a->amount)
                                  : app_compare_names(a->app, b->app);
}

/* An app that has only reservations is known by one of its waiting pods. */
static void *some_owner(const struct app *app)
{
    if (core_app_job(app))
        return core_app_job(app)->owner;
    EACH_PLACED (footprint, app) {
        if (as_pod(footprint))
            return as_pod(footprint)->owner;
    }
    const struct pod_info *waiting = LIST_FIRST(&app->waiting, struct pod_info, footprint.in_app);
    return waiting ? waiting->owner : NULL;
}

static void explain_holders(const struct explainer *explainer, const struct refusal *refusal)
{
    atom_t resource = refusal->resource;
    SCOPED_VEC VEC(struct holder) holders = {0};
    LIST_EACH (app, &explainer->core->apps, struct app, link) {
        amount_t amount =
            resource ? resources_get(&app_progress(app)->usage, resource) : app->running;
        if (amount > 0 && chain_has(app->chain, refusal->account) && some_owner(app))
            VEC_PUSH(&holders, {app, amount});
    }
    VEC_SORT(&holders, compare_holders);
    for (size_t i = 0; i < MIN(holders.count, NOTES_LISTED_MAX); i++) {
        const struct holder *holder = &holders.items[i];
        struct note about = {TOPIC_QUOTA, .application_of = some_owner(holder->app)};
        if (resource && resource_is_pods(resource))
            note(explainer, about, "has %s of those pods.",
                 resource_format(resource, holder->amount).text);
        else if (resource)
            note(explainer, about, "holds %.*s %s of it.", resource_kind_size(resource), resource,
                 resource_format(resource, holder->amount).text);
        else
            note(explainer, about, "is one of the applications that run.");
    }
    if (holders.count > NOTES_LISTED_MAX)
        SAY(explainer, TOPIC_QUOTA, "%u more applications hold the rest.",
            holders.count - NOTES_LISTED_MAX);
}

static void explain_refusal(const struct explainer *explainer, const struct refusal *refusal,
                            const resources_t *charge)
{
    SCOPED_BUFFER struct buffer text = {0};
    describe_refusal(refusal, charge, waiter_noun(explainer->pod), &text);
    describe_headroom(refusal, charge, &text);
    note(explainer, (struct note){TOPIC_QUOTA, .queue = refusal->account->queue->spec.path}, "%s.",
         text.data);
    explain_holders(explainer, refusal);
}

static void explain_refusals(const struct explainer *explainer)
{
    SCOPED_VEC refusals_t all = {0};
    bool is_spoken_for = refusals_list(explainer->pod, &all);
    for (size_t i = 0; i < MIN(all.count, NOTES_LISTED_MAX); i++)
        explain_refusal(explainer, &all.items[i].refusal, all.items[i].charge);
    if (is_spoken_for)
        SAY(explainer, TOPIC_QUOTA,
            "What is free in other flavors is for work ahead of it in line.");
}

/* Even if quota has room now, the pods ahead may take that once they have nodes. */
static bool is_behind(const struct explainer *explainer)
{
    const struct equivalence_class *eclass = explainer->pod->eclass;
    return core_is_at_rest(explainer->core) && eclass->reason == WHY_NO_NODE &&
           eclass->first_refused && !pending_before(explainer->pod, eclass->first_refused);
}

static bool explain_choice(const struct explainer *explainer, const struct choice *choice)
{
    const struct pod_info *pod = explainer->pod;
    const struct equivalence_class *eclass = pod->eclass;
    const resources_t *charge = choice_charge(choice);
    struct refusal refusal = {0};
    struct placing placing = {explainer->core, &pod->footprint, .binding.quota = eclass->held_by};
    if (place_has_quota(&placing, charge, &refusal) && is_behind(explainer) &&
        (!eclass->refusal.resource || eclass->choices.count == 1 ||
         resources_find(charge, eclass->refusal.resource)))
        refusal = eclass->refusal;
    if (refusal.account) {
        explain_refusal(explainer, &refusal, charge);
        return true;
    }
    SCOPED_BUFFER struct buffer flavors = {0};
    if (choice->shape->requirements->flavors.count)
        describe_flavors(choice->shape->requirements, &flavors);
    SAY(explainer, TOPIC_QUOTA, "No limit is in the way%s%s.", flavors.size ? " in " : "",
        buffer_text(&flavors));
    return false;
}

bool explain_quota(const struct explainer *explainer)
{
    const struct equivalence_class *eclass = explainer->pod->eclass;
    const struct scheduling_unit *unit = eclass_unit(eclass);
    /* The class has the choices of its first pod set alone, and the plan has tried them all. */
    bool has_no_plan = unit && eclass->reason == WHY_NO_FLAVOR && unit_failure(unit)->why_not.code;
    if (has_no_plan || (!eclass->choices.count && !explainer->pod->is_job)) {
        SCOPED_BUFFER struct buffer text = {0};
        if (has_no_plan)
            describe_why_not(&unit_failure(unit)->why_not, eclass->queue, unit, &text);
        else
            describe_no_choice(explainer->core, &explainer->pod->footprint, &text);
        SAY(explainer, TOPIC_QUOTA, "%s.", text.data);
        SAY(explainer, TOPIC_ADVICE,
            "It may help to use a queue whose flavors cover the %s's resources and nodes.",
            waiter_noun(explainer->pod));
        return false;
    }
    /* A unit was judged as a whole, by its plan, and its reservations are charged already. */
    bool refused = unit && (eclass->reason == WHY_QUOTA || is_behind(explainer));
    if (refused)
        explain_refusals(explainer);
    else if (unit && eclass->reason == WHY_NO_NODE)
        SAY(explainer, TOPIC_QUOTA, "No limit is in the way.");
    for (size_t i = 0; !unit && i < MIN(eclass->choices.count, NOTES_LISTED_MAX); i++)
        refused |= explain_choice(explainer, &eclass->choices.items[i]);
    return refused;
}
