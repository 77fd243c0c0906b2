#include "core/model/why_not.h"

/* Each node may have a taint of its own, and a message must stay short. */
enum { FAILURE_COUNTS_MAX = 64 };

void failure_counts_append(failure_counts_t *failures, struct failure_count entry)
{
    atom_hold(entry.failure.subject);
    VEC_PUSH(failures, entry);
}

void failure_counts_add(failure_counts_t *failures, const struct filter_failure *failure,
                        size_t name_order)
{
    VEC_EACH (entry, failures) {
        if (filter_failure_equal(&entry->failure, failure)) {
            entry->nodes++;
            entry->first = MIN(entry->first, name_order);
            return;
        }
    }
    if (failures->count < FAILURE_COUNTS_MAX)
        failure_counts_append(failures, (struct failure_count){*failure, 1, name_order});
}

static int compare_counts(const void *left, const void *right)
{
    const struct failure_count *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->nodes, a->nodes), COMPARE(a->first, b->first));
}

void failure_counts_sort(failure_counts_t *failures)
{
    VEC_SORT(failures, compare_counts);
}

void failure_counts_clear(failure_counts_t *failures)
{
    VEC_EACH (entry, failures)
        atom_drop(entry->failure.subject);
    VEC_CLEAR(failures);
}

void why_not_set(struct why_not *why, enum reason_code code, const char *subject)
{
    why_not_clear(why);
    *why = (struct why_not){code, .subject = atom_new(subject)};
}

void why_not_clear(struct why_not *why)
{
    atom_drop(why->subject);
    atom_drop(why->pod_set);
    atom_drop(why->node);
    topology_request_clear(&why->topology);
    failure_counts_clear(&why->failures);
    requirements_drop(why->requirements);
    requirements_drop(why->declared);
    resources_clear(&why->most_free);
    *why = (struct why_not){0};
}
