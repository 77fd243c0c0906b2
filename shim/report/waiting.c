/* Sums up, for an explanation, the pods or jobs that wait. */
#include "base/text.h"
#include "shim/report/explanation.h"

static bool is_older(const struct waiter *a, const struct waiter *b)
{
    return a->created_ms != b->created_ms ? a->created_ms < b->created_ms
                                          : strcmp(a->key, b->key) < 0;
}

static void count_waiter(struct waiting_counts *counts, struct waiter waiter)
{
    struct waiting_group *group =
        VEC_FIND(each, &counts->groups, text_equal(each->oldest.reason, waiter.reason));
    counts->waiting++;
    if (group)
        *group = (struct waiting_group){group->count + 1,
                                        is_older(&waiter, &group->oldest) ? waiter : group->oldest};
    else
        VEC_PUSH(&counts->groups, {1, waiter});
}

void waiting_counts_add(const struct pod_view *pod, void *context)
{
    struct waiting_counts *counts = context;
    if (pod->node)
        counts->running++;
    else
        count_waiter(counts, (struct waiter){{"pod", pod->namespace, pod->name},
                                             pod->key,
                                             pod->reason,
                                             pod->message,
                                             pod->created_ms});
}

void waiting_counts_add_job(struct waiting_counts *counts, const struct job_view *job)
{
    if (job->is_admitted)
        counts->running++;
    else
        count_waiter(counts, (struct waiter){object_link(job->job), job->job->key, job->reason,
                                             job->message, job->created_ms});
}

static int compare_groups(const void *left, const void *right)
{
    const struct waiting_group *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->count, a->count), strcmp(a->oldest.key, b->oldest.key),
                            COMPARE(a->oldest.link.workload, b->oldest.link.workload));
}

void explanation_add_waiting(struct explanation *explanation, const char *title,
                             struct waiting_counts *counts)
{
    VEC_SORT(&counts->groups, compare_groups);
    VEC_EACH (group, &counts->groups) {
        const struct waiter *oldest = &group->oldest;
        explanation_add(explanation, title, oldest->link, "%zu %s, %s %s: %s", group->count,
                        text_or(oldest->reason, "not yet tried"),
                        group->count == 1 ? "namely" : "such as", oldest->key,
                        text_or(oldest->message, "its turn has not come"));
    }
    VEC_CLEAR(&counts->groups);
}

void pod_listing_add(const struct pod_view *pod, void *context)
{
    struct pod_listing *listing = context;
    waiting_counts_add(pod, &listing->counts);
    if (pod->node && listing->counts.running <= LINES_LISTED_MAX)
        explanation_add(listing->explanation, RUNNING_PODS_TITLE,
                        (struct link){"pod", pod->namespace, pod->name}, "Pod %s is on %s.",
                        pod->name, pod->node);
}

void pod_listing_end(struct pod_listing *listing)
{
    explanation_add_waiting(listing->explanation, WAITING_PODS_TITLE, &listing->counts);
    if (listing->counts.running > LINES_LISTED_MAX)
        explanation_add(listing->explanation, RUNNING_PODS_TITLE, NO_LINK, "%zu more run.",
                        listing->counts.running - LINES_LISTED_MAX);
}
