#include "core/pending/state.h"

static void set_timer_by(struct core *core, struct timer *timer, int64_t at_ms, timer_fire *fire)
{
    assert(!core->undo.count);
    if (at_ms < (timer_is_set(timer) ? timer->at_ms : NEVER))
        timer_set(&core->timers, timer, at_ms, fire);
}

static void review(struct timer *timer UNUSED, void *core)
{
    ((struct core *)core)->review_is_due = true;
}

static void report(struct timer *timer UNUSED, void *core)
{
    ((struct core *)core)->reasons_outdated = true;
}

static void retry(struct timer *timer, void *core)
{
    ((struct core *)core)->plans_outdated = true;
    report(timer, core);
}

static void rebalance(struct timer *timer, void *core)
{
    ((struct core *)core)->moves.rebalanced_generation = 0;
    review(timer, core);
}

void core_review_at(struct core *core, int64_t at_ms)
{
    set_timer_by(core, &core->review, at_ms, review);
}

bool core_wait_until(struct core *core, int64_t at_ms)
{
    if (at_ms > core->now_ms)
        core_review_at(core, at_ms);
    return at_ms <= core->now_ms;
}

void core_retry_at(struct core *core, int64_t at_ms)
{
    set_timer_by(core, &core->retry, at_ms, retry);
}

void core_report_at(struct core *core, int64_t at_ms)
{
    timer_cancel(&core->timers, &core->report);
    set_timer_by(core, &core->report, at_ms, report);
}

void core_rebalance_at(struct core *core, int64_t at_ms)
{
    timer_cancel(&core->timers, &core->rebalance);
    set_timer_by(core, &core->rebalance, at_ms, rebalance);
}

int64_t core_next_ms(const struct core *core)
{
    return timers_next_ms(&core->timers);
}
