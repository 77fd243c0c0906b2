/* conf/common/directory.h: maps the names of Kueue's objects to what they stand for in the queue
 * tree. */
#pragma once

#include "base/k8s/selector.h"
#include "base/map.h"
#include "conf/common/checks.h"
#include "core/model/policy.h"

#define KUEUE_GROUP "kueue.x-k8s.io"

/* A ClusterQueue, Cohort, LocalQueue, WorkloadPriorityClass or AdmissionCheck. */
struct listing {
    char *key; /* A LocalQueue's key includes its namespace. */
    atom_t name;
    atom_t path; /* The path of a ClusterQueue or Cohort, or NULL if it is not in the tree. */
    atom_t cluster_queue; /* The ClusterQueue that a LocalQueue points to. */
    struct selector namespaces;
    enum stop stop;
    int32_t priority;
    double weight;         /* Of a LocalQueue. */
    queue_checks_t checks; /* A ClusterQueue's admission checks. */
    /* Whether monoq itself answers this AdmissionCheck, and by which config, or NULL for none. */
    bool is_provisioning;
    struct provisioning_config *provisioning;
    /* Why the queue admits nothing, other than being stopped, as a condition's reason and as a
     * clause for messages. */
    const char *problem_kind;
    char *problem;
};

struct directory {
    struct map cluster_queues, cohorts, local_queues, priority_classes, checks; /* By key. */
    struct map by_path; /* This has only ClusterQueues. */
    atoms_t amended; /* The namespaces whose LocalQueues have changed since the shim last looked. */
};

struct listing *directory_add(struct map *section, const char *key, const char *name);
void directory_remove(struct map *section, const char *key);
/* Records a problem, unless the listing already has one. */
void listing_note_problem(struct listing *listing, const char *kind, const char *format, ...)
    PRINTF(3, 4);
void directory_clear(struct directory *directory);
