#include "shim/pods/nominated.h"

static bool is_nominee(const struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    return facts->nominated && pod_is_live(pod) && !facts->node && !facts->terminating &&
           !facts->is_demand && pod->is_foreign;
}

void nominated_pod_review(struct shim *shim, struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    if (!is_nominee(pod) && !pod->rare)
        return;
    struct pod_rare *rare = pod_ensure_rare(pod);
    if (!is_nominee(pod)) {
        core_pod_free(shim->core, rare->nominated_info);
        rare->nominated_info = NULL;
        return;
    }
    struct pod_info_spec spec = {.node = facts->nominated,
                                 .namespace = pod->object.namespace,
                                 .name = pod->object.name,
                                 .labels = facts->labels,
                                 .requirements = facts->common->requirements,
                                 .priority = facts->common->priority,
                                 .is_nominee = true,
                                 .created_ms = facts->created_ms,
                                 .disruption = {.starting = true, .never_ends = true},
                                 .owner = pod};
    IN_CORE(shim, rare->nominated_info = core_pod_put(shim->core, rare->nominated_info, &spec));
}
