#include "tests/sim/audit_backfill.h"

#include "core/expected_start.h"
#include "core/pending/ends.h"
#include "tests/sim/violation.h"

/* A job's gang has not been reviewed since its admission. */
static int64_t end_of(const struct footprint *placed)
{
    const struct workload *gang = placed->app ? placed->app->gang : NULL;
    return job_is(gang, ADMISSION_DONE) && !placed->disruption->leaves_by_ms
               ? time_limit_end_ms(&gang->limit, gang_progress(gang)->admitted_ms)
               : footprint_end_ms(placed);
}

static bool is_of(const struct footprint *placed, const struct pod_info *started)
{
    return started->is_job ? placed->app == started->footprint.app : placed == &started->footprint;
}

/* Recounts one resource of a node or a leaf, as it will be when the reservation starts. */
static void judge_need(const struct core *core, const struct advance *advance,
                       const struct stake *stake, const struct resource *need,
                       const struct pod_info *started)
{
    amount_t own = 0, room = resources_get(stake->node ? &stake->node->spec.allocatable
                                                       : &stake->account->quota->max,
                                           need->name);
    MAP_EACH (node, &core->nodes.by_name, struct node) {
        EACH_ON_NODE (placed, node) {
            bool counts = stake->node
                              ? node == stake->node
                              : placed->app && chain_has(placed->app->chain, stake->account);
            if (counts && end_of(placed) > advance->terms.start_ms) {
                amount_t amount = resources_get(charge_of(placed), need->name);
                own += is_of(placed, started) ? amount : 0;
                room -= amount;
            }
        }
    }
    if (room < need->amount && room + own >= need->amount)
        violation("%s delays the reservation of %s, for %s", started->footprint.name,
                  advance->holder->footprint.name, need->name);
}

void audit_backfill(const struct core *core, const struct pod_info *started)
{
    const struct footprint *own = &started->footprint;
    /* These may take back what they had, or what evictions have made room for. */
    if (started->service || started->was_moved || own->won_ms || is_critical(own) ||
        (own->app->gang && !started->is_job) || own->app->queue->spec.checked_flavors.count)
        return;
    VEC_EACH (each, &core->advances.all) {
        const struct pod_info *holder = (*each)->holder;
        if ((*each)->terms.start_ms == NEVER || holder->footprint.app->chain != own->app->chain ||
            holder->footprint.priority != own->priority ||
            holder->queued_ms >= started->queued_ms ||
            own->app->queue->spec.traits.order != ORDER_AGE)
            continue;
        VEC_EACH (stake, &(*each)->terms.stakes) {
            VEC_EACH (need, &stake->need) {
                if (stake->node || stake->account->queue == own->app->queue)
                    judge_need(core, *each, stake, need, started);
            }
        }
    }
}

struct answers {
    int64_t now_ms;
    struct counts by_owner;
};

static void note_answer(void *owner, const struct expected_start *start, void *context)
{
    struct answers *answers = context;
    counts_add(&answers->by_owner, owner, 1);
    if (start->outlook == START_KNOWN && start->at_ms < answers->now_ms)
        violation("a start is expected in the past");
    if (start->outlook == START_AFTER_UNLIMITED && !start->awaited_listed)
        violation("an unknown start names nobody who has no limit");
}

void audit_expected_starts(struct core *core)
{
    struct answers answers = {core->now_ms};
    if (!core_expect_starts(core, core->now_ms, NULL, PASS_BUDGET, note_answer, &answers))
        violation("an idle core expects no starts");
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_WAITING (pod, app) {
            if (counts_get(&answers.by_owner, pod->owner) != 1 || pod->is_foreseen)
                violation("%s is not answered once by a forecast", pod->footprint.name);
        }
    }
    counts_clear(&answers.by_owner);
}
