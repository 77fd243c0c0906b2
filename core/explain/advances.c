/* Advance reservations: the one that a pod has, and those that hold it back. */
#include "core/explain/notes.h"

void describe_advance_start(const struct core *core, const struct advance *advance,
                            struct buffer *out)
{
    const struct advance_terms *terms = &advance->terms;
    if (terms->start_ms != NEVER)
        buffer_printf(out, "starts in %s at most", time_until(core, terms->start_ms).text);
    else if (terms->expires_ms == NEVER)
        buffer_add(out, "lasts until its holder, the first in a strict queue, starts");
    else
        buffer_printf(out, "waits up to %s more for pods that have no time limit",
                      time_until(core, terms->expires_ms).text);
}

/* Another namespace's names are not for this pod's readers. */
void describe_advance(const struct advance *advance, const struct pod_info *pod, struct buffer *out)
{
    const struct footprint *holder = &advance->holder->footprint;
    if (holder->namespace == pod->footprint.namespace)
        buffer_printf(out, "; the reservation is for %s", holder->name);
    else if (holder->app->queue->origin != QUEUE_CONFIGURED &&
             holder->app->queue != pod->footprint.app->queue)
        /* A created queue, which they may not see, is named after a user or a namespace. */
        buffer_printf(out, "; the reservation is for a %s of another namespace",
                      waiter_noun(advance->holder));
    else
        buffer_printf(out, "; the reservation is for a %s in %s", waiter_noun(advance->holder),
                      holder->app->queue->spec.path);
}

static void explain_own(const struct explainer *explainer, const struct advance *advance)
{
    SCOPED_BUFFER struct buffer text = {0};
    size_t nodes = 0;
    describe_advance_start(explainer->core, advance, &text);
    SAY(explainer, TOPIC_LINE,
        "It has a reservation, which %s. Other work may go first only if that does not delay it.",
        text.data);
    VEC_EACH (stake, &advance->terms.stakes) {
        if (!stake->node)
            note(explainer, (struct note){TOPIC_QUOTA, .queue = stake->account->queue->spec.path},
                 "Quota in %s is reserved for it.", stake->account->queue->spec.path);
        else if (nodes++ < NOTES_LISTED_MAX)
            note(explainer, (struct note){TOPIC_NODES, .node = stake->node->name},
                 "Room on %s is reserved for it.", stake->node->name);
    }
    if (nodes > NOTES_LISTED_MAX)
        SAY(explainer, TOPIC_NODES, "Room is reserved on %zu more node%s.",
            nodes - NOTES_LISTED_MAX, plural(nodes - NOTES_LISTED_MAX));
}

void explain_advances(const struct explainer *explainer)
{
    const struct core *core = explainer->core;
    const struct pod_info *pod = explainer->pod;
    size_t listed = 0;
    if (pod_info_rare(pod)->advance)
        explain_own(explainer, pod_info_rare(pod)->advance);
    VEC_EACH (each, &core->advances.all) {
        const struct advance *advance = *each;
        if (!(advance->bit & pod->eclass->held_by) || listed++ >= NOTES_LISTED_MAX)
            continue;
        SCOPED_BUFFER struct buffer text = {0};
        describe_advance_start(core, advance, &text);
        note(explainer, (struct note){TOPIC_LINE, .pod = advance->holder->owner},
             "has a reservation that this %s would delay; it %s.", waiter_noun(pod), text.data);
    }
}

void explain_advances_on(const struct explainer *explainer, const struct node *node)
{
    VEC_EACH (spare, &node->spares) {
        const struct advance *advance = pod_info_rare(as_pod(spare->holder))->advance;
        const struct stake *stake = VEC_FIND(each, &advance->terms.stakes, each->node == node);
        SCOPED_BUFFER struct buffer text = {0};
        resources_describe(&stake->need, "pods", &text);
        buffer_add(&text, "; it ");
        describe_advance_start(explainer->core, advance, &text);
        note(explainer, (struct note){TOPIC_NODES, .pod = advance->holder->owner},
             "has a reservation here for %s.", text.data);
    }
}
