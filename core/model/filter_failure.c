#include "core/model/filter_failure.h"

#include "base/text.h"

static const struct phrase {
    const char *one, *many, *rest;
} phrases[] = {
    [CAUSE_CLAIM] = {"waits", "wait", "for claim "},
    [CAUSE_CORDON] = {"is", "are", "cordoned"},
    [CAUSE_TAINT] = {"has", "have", "taint "},
    [CAUSE_SELECTOR] = {"does", "do", "not match the node selector"},
    [CAUSE_NODE_AFFINITY] = {"does", "do", "not match the node affinity"},
    [CAUSE_FEATURE] = {"does", "do", "not declare the feature "},
    [CAUSE_PORT] = {"has", "have", "a pod on host port "},
    [CAUSE_ROOM] = {"lacks", "lack", ""},
    [CAUSE_CLAIM_IN_USE] = {"waits", "wait", "for another pod to give up ReadWriteOncePod claim "},
    [CAUSE_VOLUME_DRIVER] = {"lacks", "lack", "the CSI driver "},
    [CAUSE_VOLUME_LIMIT] = {"is", "are", "at the volume limit of "},
    [CAUSE_VOLUME_REACH] = {"has", "have", "no volume for claim "},
    [CAUSE_TOPOLOGY_LABEL] = {"lacks", "lack", "the topology label "},
    [CAUSE_SPREAD] = {"would", "would", "skew the spread over "},
    [CAUSE_AFFINITY] = {"does", "do", "not meet the pod affinity by "},
    [CAUSE_ANTI_AFFINITY] = {"breaks", "break", "the pod anti-affinity by "},
    [CAUSE_REPELLED] = {"breaks", "break", "another pod's anti-affinity by "},
};

void misfit_describe(const struct misfit *misfit, const struct needs *needs, size_t nodes,
                     struct buffer *out)
{
    const struct phrase *phrase = &phrases[misfit->cause];
    buffer_printf(out, "%s %s", nodes == 1 ? phrase->one : phrase->many, phrase->rest);
    if (misfit->cause == CAUSE_PORT)
        buffer_printf(out, "%u/", (unsigned)misfit->number);
    buffer_add(out, text_or(misfit->subject, ""));
    for (uint64_t left = misfit->cause == CAUSE_ROOM ? misfit->number : 0; left; left &= left - 1) {
        atom_t resource = needs->request.items[__builtin_ctzll(left)].name;
        buffer_add(out, left == misfit->number ? "" : " and ");
        buffer_add(out, text_equal(resource, "pods") ? "a pod slot" : resource);
    }
}

void findings_add(findings_t *findings, const struct misfit *misfit, size_t name_order)
{
    VEC_EACH (finding, findings) {
        if (misfit_equal(&finding->misfit, misfit)) {
            finding->nodes++;
            finding->first = MIN(finding->first, name_order);
            return;
        }
    }
    if (findings->count < FINDINGS_MAX)
        VEC_PUSH(findings, {*misfit, 1, name_order});
}

void findings_clear(findings_t *findings)
{
    VEC_CLEAR(findings);
}
