/* Reads monoq.conf's `rebalance`. */
#include "conf/common/moves.h"
#include "base/k8s/field.h"
#include "base/times.h"
#include "conf/native/native.h"

/* The value `true` selects the default thresholds. */
static bool read_thresholds(struct faults *faults, const struct tree *group, const char *key,
                            resources_t *amounts)
{
    const struct tree *at = tree_get(group, key);
    if (!at || words_find(WORDS("true", "false"), tree_text(at)) >= 0)
        return field_bool(faults, group, key, false);
    resources_clear(amounts);
    native_read_amounts(faults, at, amounts);
    moves_check_percentages(faults, at, amounts);
    if (!amounts->count)
        fault(faults, at, "has no threshold; write true, or percentages like \"cpu=70\"");
    return true;
}

void native_read_moves(struct faults *faults, const struct tree *document,
                       struct move_policy *moves)
{
    const struct tree *group = native_read_group(
        faults, document, "rebalance",
        WORDS("make_room", "return_to_preferred", "duplicates", "spread", "pack", "per_minute",
              "min_age", "min_replicas", "local_storage", "except_namespaces", "patience", "rest"));
    struct move_rule *rules = moves->rules;
    for (enum move_kind kind = 0; kind < MOVE_KINDS; kind++) {
        rules[kind].least_replicas = field_int(faults, kind ? NULL : group, "min_replicas", 0,
                                               INT32_MAX, rules[0].least_replicas);
        rules[kind].takes_local_storage =
            field_bool(faults, kind ? NULL : group, "local_storage", rules[0].takes_local_storage);
        if (kind)
            atoms_copy(&rules[kind].spared_namespaces, &rules[0].spared_namespaces);
        else
            field_atoms(faults, group, "except_namespaces", &rules[0].spared_namespaces);
    }
    int64_t least_age_ms = field_duration(faults, group, "min_age", -1);
    bool returns = field_bool(faults, group, "return_to_preferred", false);
    for (enum move_kind kind = MOVE_MAKE_ROOM + 1; kind < MOVE_KINDS; kind++) {
        rules[kind].least_age_ms = least_age_ms < 0 ? rules[kind].least_age_ms : least_age_ms;
        rules[kind].on = returns && kind < MOVE_DUPLICATES;
    }
    rules[MOVE_MAKE_ROOM].on = field_bool(faults, group, "make_room", false);
    rules[MOVE_DUPLICATES].on = field_bool(faults, group, "duplicates", false);
    rules[MOVE_SPREAD].on =
        read_thresholds(faults, group, "spread", &rules[MOVE_SPREAD].thresholds.high);
    resources_copy(&rules[MOVE_SPREAD].thresholds.low, &rules[MOVE_SPREAD].thresholds.high);
    rules[MOVE_PACK].on = read_thresholds(faults, group, "pack", &rules[MOVE_PACK].thresholds.low);
    moves->per_minute = field_int(faults, group, "per_minute", 1, 10000, moves->per_minute);
    moves->patience_ms = field_duration(faults, group, "patience", moves->patience_ms);
    moves->rest_ms = field_duration(faults, group, "rest", moves->rest_ms);
}
