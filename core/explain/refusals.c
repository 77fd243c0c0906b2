/* Lists the limits in the way of work that could use several flavors. */
#include "base/text.h"
#include "core/explain/describe.h"

/* What the pod was refused: for a lone pod, the choice that its class's refusal is about. */
static const resources_t *refused_charge(const struct pod_info *pod)
{
    const struct equivalence_class *eclass = pod->eclass;
    if (eclass_unit(eclass))
        return &unit_failure(eclass_unit(eclass))->request;
    const struct choice *choice = VEC_FIND(
        each, &eclass->choices, resources_find(choice_charge(each), eclass->refusal.resource));
    return choice_charge(choice ? choice : eclass->choices.items);
}

struct refused refusals_first(const struct pod_info *pod)
{
    return (struct refused){pod->eclass->refusal, refused_charge(pod)};
}

/* Returns false if no limit refuses the charge. */
static bool add_refusal(refusals_t *list, const struct pod_info *pod, const resources_t *charge)
{
    struct refusal refusal = {0};
    if (account_admits(pod->footprint.app, charge, &refusal))
        return false;
    if (!VEC_ANY(each, list,
                 each->refusal.account == refusal.account &&
                     each->refusal.resource == refusal.resource))
        VEC_PUSH(list, {refusal, charge});
    return true;
}

bool refusals_list(const struct pod_info *pod, refusals_t *list)
{
    const struct equivalence_class *eclass = pod->eclass;
    const struct scheduling_unit *unit = eclass_unit(eclass);
    size_t open = 0;
    VEC_PUSH(list, refusals_first(pod));
    const resources_t *first = list->items[0].charge;
    if (as_gang(unit)) {
        VEC_EACH (need, &unit_failure(unit)->shortfall.needs)
            open +=
                !resources_equal(&need->request, first) && !add_refusal(list, pod, &need->request);
    } else {
        VEC_EACH (choice, &eclass->choices)
            open += !resources_equal(choice_charge(choice), first) &&
                    !add_refusal(list, pod, choice_charge(choice));
    }
    /* A unit that lacks nodes is measured in one flavor alone. */
    return open && resource_flavor(text_or(eclass->refusal.resource, "")) &&
           (!unit || eclass->reason == WHY_QUOTA);
}
