/* conf/common/directory.h: Kueue's names, and what each stands for in the queue tree. */
#pragma once

#include "base/k8s/selector.h"
#include "base/map.h"
#include "core/model/policy.h"

#define KUEUE_GROUP "kueue.x-k8s.io"

/* A ClusterQueue, Cohort, LocalQueue or WorkloadPriorityClass. */
struct listing {
    char *key; /* A LocalQueue's has its namespace. */
    atom_t name;
    atom_t path;          /* Of a ClusterQueue or Cohort; NULL if it is not in the tree. */
    atom_t cluster_queue; /* Of a LocalQueue. */
    struct selector namespaces;
    enum stop stop;
    int32_t priority;
    /* Why it admits nothing, other than being stopped: a condition's reason, and a clause. */
    const char *problem_kind;
    char *problem;
};

struct directory {
    struct map cluster_queues, cohorts, local_queues, priority_classes; /* By key. */
    struct map by_path;                                                 /* ClusterQueues. */
    atoms_t amended; /* The namespaces whose LocalQueues have changed since the shim last looked. */
};

struct listing *directory_add(struct map *section, const char *key, const char *name);
void directory_remove(struct map *section, const char *key);
/* The first trouble stands. */
void listing_trouble(struct listing *listing, const char *kind, const char *format, ...)
    PRINTF(3, 4);
void directory_clear(struct directory *directory);
