#include "conf/common/moves.h"

#include "base/times.h"

static void set_both(resources_t *amounts, int percent)
{
    resources_set(amounts, "cpu", percent * AMOUNT_ONE);
    resources_set(amounts, "memory", percent * AMOUNT_ONE);
}

void moves_set_defaults(struct move_policy *moves)
{
    *moves = (struct move_policy){.per_minute = 20,
                                  .per_node = INT32_MAX,
                                  .per_namespace = INT32_MAX,
                                  .patience_ms = 5 * MINUTE_MS,
                                  .rest_ms = 30 * MINUTE_MS};
    /* A health filter has its own measure of age. */
    for (enum move_kind kind = MOVE_MAKE_ROOM + 1; kind < MOVE_RESTARTS; kind++)
        moves->rules[kind].least_age_ms = 5 * MINUTE_MS;
    set_both(&moves->rules[MOVE_SPREAD].thresholds.high, 80);
    set_both(&moves->rules[MOVE_SPREAD].thresholds.low, 80);
    set_both(&moves->rules[MOVE_PACK].thresholds.low, 50);
}

void moves_check_percentages(struct faults *faults, const struct tree *at,
                             const resources_t *amounts)
{
    VEC_EACH (entry, amounts) {
        if (entry->amount > 100 * AMOUNT_ONE)
            fault(faults, at, "%.64s is above 100; write a percentage of the node", entry->name);
    }
}
