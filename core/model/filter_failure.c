#include "core/model/filter_failure.h"

#include "base/text.h"

static const struct phrase {
    const char *one, *many, *rest;
} phrases[] = {
    [CAUSE_PVC] = {"waits", "wait", "for claim "},
    [CAUSE_CORDON] = {"is", "are", "cordoned"},
    [CAUSE_TAINT] = {"has", "have", "taint "},
    [CAUSE_SELECTOR] = {"does", "do", "not match the node selector"},
    [CAUSE_NODE_AFFINITY] = {"does", "do", "not match the node affinity"},
    [CAUSE_FEATURE] = {"does", "do", "not declare the feature "},
    [CAUSE_PORT] = {"has", "have", "a pod on host port "},
    [CAUSE_ROOM] = {"lacks", "lack", ""},
    [CAUSE_PVC_IN_USE] = {"waits", "wait", "for another pod to give up ReadWriteOncePod claim "},
    [CAUSE_VOLUME_DRIVER] = {"lacks", "lack", "the CSI driver "},
    [CAUSE_VOLUME_LIMIT] = {"is", "are", "at the volume limit of "},
    [CAUSE_VOLUME_REACH] = {"has", "have", "no volume for claim "},
    [CAUSE_TOPOLOGY_LABEL] = {"lacks", "lack", "the topology label "},
    [CAUSE_SPREAD] = {"would", "would", "skew the spread over "},
    [CAUSE_AFFINITY] = {"does", "do", "not meet the pod affinity by "},
    [CAUSE_ANTI_AFFINITY] = {"breaks", "break", "the pod anti-affinity by "},
    [CAUSE_REPELLED] = {"breaks", "break", "another pod's anti-affinity by "},
};

void filter_failure_describe(const struct filter_failure *failure,
                             const struct requirements *requirements, size_t nodes,
                             struct buffer *out)
{
    const struct phrase *phrase = &phrases[failure->cause];
    buffer_printf(out, "%s %s", nodes == 1 ? phrase->one : phrase->many, phrase->rest);
    if (failure->cause == CAUSE_PORT)
        buffer_printf(out, "%u/", (unsigned)failure->number);
    buffer_add(out, text_or(failure->subject, ""));
    for (uint64_t left = failure->cause == CAUSE_ROOM ? failure->number : 0; left;
         left &= left - 1) {
        atom_t resource = requirements->request.items[__builtin_ctzll(left)].name;
        buffer_add(out, left == failure->number ? "" : " and ");
        buffer_add(out, text_equal(resource, "pods") ? "a pod slot" : resource);
    }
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
        VEC_PUSH(failures, {*failure, 1, name_order});
}

void failure_counts_clear(failure_counts_t *failures)
{
    VEC_CLEAR(failures);
}
