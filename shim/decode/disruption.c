#include "shim/decode/disruption.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/decode/record.h"

static void read_marks(const struct reading *reading, struct disruption_facts *facts)
{
    const struct tree *annotations = tree_get(reading->metadata, "annotations"),
                      *undisturbed = tree_get(annotations, "karpenter.sh/do-not-disrupt");
    const char *safe_to_evict =
        tree_text(tree_get(annotations, "cluster-autoscaler.kubernetes.io/safe-to-evict"));
    const struct tree *movable = tree_get(annotations, MONOQ "movable");
    if (movable && words_find(WORDS("true", "false"), tree_text(movable)) < 0)
        fault_warn(reading->faults, movable, "is ignored; use \"true\" or \"false\"");
    facts->may_go_down = text_equal(tree_text(movable), "true");
    facts->unmovable = text_equal(tree_text(movable), "false") ||
                       words_find(WORDS("false", "on-completion"), safe_to_evict) >= 0 ||
                       text_equal(tree_text(undisturbed), "true") ||
                       tree_get(annotations, DESCHEDULER "prefer-no-eviction");
    facts->wants_moving = tree_get(annotations, DESCHEDULER "evict") != NULL;
    const char *text = text_or(tree_text(undisturbed), "false");
    struct error err;
    if (words_find(WORDS("true", "false"), text) < 0 &&
        !duration_parse(text, &facts->undisturbed_ms, &err))
        fault_warn(reading->faults, undisturbed, "is ignored: %s", err.text);
}

void disruption_read(const struct reading *reading, struct disruption_facts *facts,
                     struct disruption_status *status)
{
    struct faults *faults = reading->faults;
    read_marks(reading, facts);
    facts->never_ends =
        text_equal(text_or(field_text(faults, reading->spec, "restartPolicy"), "Always"),
                   "Always") &&
        !tree_get(reading->spec, "activeDeadlineSeconds");
    facts->has_claims = tree_first(tree_get(reading->spec, "resourceClaims")) != NULL;
    if (tree_get(reading->spec, "nodeName"))
        health_read(reading->status, &status->health);
    const struct tree *ready = tree_find(tree_get(reading->status, "conditions"), "type", "Ready");
    status->ready = text_equal(tree_text(tree_get(ready, "status")), "True");
    status->pending = text_equal(tree_text(tree_get(reading->status, "phase")), "Pending");
    status->is_marked_idle =
        tree_find(tree_get(reading->status, "conditions"), "reason", RECORD_IDLE);
    status->is_marked_short =
        tree_find(tree_get(reading->status, "conditions"), "reason", RECORD_SHORT);
    if (facts->undisturbed_ms)
        status->started_ms = field_timestamp(faults, reading->status, "startTime");
}
