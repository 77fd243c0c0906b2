/* Shows the jobs that are applied to the webhook. It waits until all manifests of the instant are
 * in, so that their order does not matter: by then a job's LocalQueue and its given pods exist. */
#include "sim/state.h"

void sim_set_webhook(struct sim *sim, const struct sim_webhook *webhook)
{
    sim->webhook = *webhook;
}

void webhook_note_change(struct sim *sim, const struct entry *entry)
{
    if (sim->webhook.observe && entry->kind != KIND_POD)
        sim->webhook.observe(sim->webhook.context, entry->kind, entry_tree(entry), entry->removed);
}

static void mutate(struct sim *sim, struct entry *entry, const struct tree *old)
{
    if (sim->webhook.mutate)
        sim->webhook.mutate(sim->webhook.context, entry->kind, entry_tree(entry), old, sim->now_ms);
}

void webhook_review_new(struct sim *sim, struct entry *entry)
{
    /* Nobody can name the scheduler of all an operator's pods, so the webhook has to. */
    if (entry->pod &&
        (entry->pod->job < 0 || sim->history.jobs.items[entry->pod->job].kind == KIND_JOB))
        return;
    mutate(sim, entry, NULL);
    entry_reindex(sim, entry);
}

void webhook_submit(struct sim *sim, struct entry *job, const struct tree *old)
{
    if (job->memory->is_submitted)
        return;
    job->memory->is_submitted = true;
    VEC_PUSH(&sim->submissions, {job, tree_add_copy(NULL, NULL, old)});
}

static bool has_key_anywhere(const struct tree *tree, const char *key)
{
    TREE_EACH (child, tree) {
        if (text_equal(child->key, key) || has_key_anywhere(child, key))
            return true;
    }
    return false;
}

/* Whether the manifest stands for a job that is in a cluster already, and so is past the webhook.
 */
static bool is_under_way(const struct sim *sim, const struct entry *job)
{
    const struct tree *tree = entry_tree(job);
    if (job->memory->is_dumped || tree_hash(tree_get(tree, "status")) ||
        number_at(tree, "metadata.generation", 1) > 1 || has_key_anywhere(tree, SIM "start-on"))
        return true;
    SCOPED(entries_clear) entries_t below = entry_descendants(sim, job);
    return VEC_ANY(each, &below, (*each)->pod);
}

void webhook_review_submitted(struct sim *sim)
{
    VEC_EACH (submission, &sim->submissions) {
        struct entry *job = submission->job;
        SCOPED_TREE struct tree *old = submission->old;
        job->memory->is_submitted = false;
        if (job->removed || (!old && is_under_way(sim, job)))
            continue;
        mutate(sim, job, old);
        if (!old)
            continue;
        tree_set_int(tree_get(entry_tree(job), "metadata"), "generation",
                     number_at(old, "metadata.generation", 1));
        if (tree_hash(tree_get(old, "spec")) != tree_hash(tree_get(entry_tree(job), "spec")))
            entry_count_generation(job);
    }
    VEC_CLEAR(&sim->submissions);
}
