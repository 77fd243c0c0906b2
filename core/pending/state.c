#include "core/pending/state.h"

static void fire(struct timer *timer, void *context)
{
    struct core *core = context;
    ptrdiff_t which = timer - core->timer;
    core->review_is_due |= which == TIMER_REVIEW || which == TIMER_REBALANCE;
    core->plans_outdated |= which == TIMER_RETRY;
    core->reasons_outdated |= which == TIMER_RETRY;
    if (which == TIMER_REBALANCE)
        core->moves.rebalanced_generation = 0;
}

void core_wake_by(struct core *core, enum core_timer timer, int64_t at_ms)
{
    assert(!core->undo.count);
    if (at_ms < (timer_is_set(&core->timer[timer]) ? core->timer[timer].at_ms : NEVER))
        timer_set(&core->timers, &core->timer[timer], at_ms, fire);
}

void core_wake_at(struct core *core, enum core_timer timer, int64_t at_ms)
{
    timer_cancel(&core->timers, &core->timer[timer]);
    core_wake_by(core, timer, at_ms);
}

bool core_wait_until(struct core *core, int64_t at_ms)
{
    if (at_ms > core->now_ms)
        core_wake_by(core, TIMER_REVIEW, at_ms);
    return at_ms <= core->now_ms;
}

int64_t core_next_ms(const struct core *core)
{
    return timers_next_ms(&core->timers);
}
