/* shim/decode/pod_group.h: reads the objects that make a gang of the pods that name them. These are
 * the PodGroups of the coscheduling plugin, of Volcano and of Kubernetes, and the Workload that
 * Kubernetes 1.35 has in their place. */
#pragma once

#include "shim/decode/gang.h"
#include "shim/decode/time_limit.h"

struct pod_group_facts {
    /* A PodGroup has one gang, whose name is NULL. A Workload has several, by name. The first pod
     * set of each has an empty name, and the others are Volcano's tasks. */
    VEC(struct named_gang {
        atom_t name;
        struct gang_facts gang;
    }) gangs;
    atom_t queue;
    atom_t topology_key; /* All its pods must share this node label's value. */
    atom_t priority_class;
    int32_t priority;
    bool has_priority, never_preempts;
    resources_t min_resources;
    struct declared_limit limit;
    /* Something that it asks for and monoq lacks: one that it can run without, and one that it
     * cannot. Each is text that completes "monoq cannot honour", or NULL. */
    const char *ignored, *unsupported;
    struct owner_reference owner;
    const char *condition; /* The type of the condition that its version of the API has, or NULL. */
    int64_t generation;
    struct tree *status;
    uint64_t hash; /* Of all but the status. It is never 0. */
};

void pod_group_read(const struct reading *reading, void *facts);
void pod_group_clear(void *facts);
/* How many members the gang needs in all. */
int64_t gang_facts_least(const struct gang_facts *gang);
