/* sim/state.h: the embedded cluster's parts, for its own files only. */
#pragma once

#include "base/bitmap.h"
#include "base/field.h"
#include "base/map.h"
#include "base/shelf.h"
#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"
#include "sim/sim.h"

#define SIM "sim.monoq.dev/"
#define SIM_UID "sim-" /* Begins the UIDs that are made here. */
#define NOT_READY_TAINT "node.kubernetes.io/not-ready"
#define UNREACHABLE_TAINT "node.kubernetes.io/unreachable"

/* The objects that name one controller. It exists whether or not that does. */
struct family {
    struct list members;
    char key[];
};

/* What a controller remembers. */
struct memory {
    uint64_t names_drawn;
    size_t starts_used;
    int64_t succeeded, failed;
    struct bitmap indexes_done;
    uint64_t template_hash;
    atom_t revision;
    bool given_are_current; /* Until the template first changes. */
};

struct entry {
    enum kind kind;
    char *key;
    atom_t namespace;
    const char *name;
    struct shelved object; /* Only a pod's is ever packed. */
    bool removed;
    struct list_link stored, changed, unreconciled, in_family;
    struct family *family;
    struct memory *memory; /* Of a controller. */

    /* Of a pod. */
    struct sim_pod *pod;
    bool terminating, finished, counted, bought_a_node;
    struct timer finish, vanish;
};

struct answer {
    void *ticket;
    int status;
    const char *message;
};

#define ANSWER(status, message) ((struct answer){NULL, status, message})

struct sim {
    struct cluster cluster;
    struct cluster_listener listener;
    int64_t now_ms;
    struct timers timers; /* Their context is the sim. */
    struct list cues;
    struct shelf shelf; /* Tidied as each manifest, new pod or write has its turn. */
    bool restart, is_trial, said_full;

    struct map entries[KIND_COUNT], families;
    struct list stored[KIND_COUNT]; /* In order of creation. */
    struct list changed, unreconciled;
    VEC(struct answer) answers;
    uint64_t last_version;

    struct sim_history history;
    struct map nodes_seen;
    struct map given_uids; /* Of pods that came with one. */
    struct list pool_nodes;
    uint64_t scanned_version;
    VEC(struct sim_pod *) demand_pods; /* They are left out of the history. */
};

static inline struct tree *entry_tree(const struct entry *entry)
{
    return shelved_tree(&entry->object);
}

/* sim/store.c */
/* Takes over the tree, in place of the one that it has. */
void entry_set_tree(struct sim *sim, struct entry *entry, struct tree *tree);
struct entry *entry_find(const struct sim *sim, enum kind kind, const char *namespace,
                         const char *name);
/* Takes over the tree, and gives it a uid and a creation time unless it has them. */
struct entry *entry_create(struct sim *sim, enum kind kind, struct tree *tree);
/* After its tree changed: a new version, news for the listener, and work for its controllers. */
void entry_changed(struct sim *sim, struct entry *entry);
/* Takes it out of the store at once. It is freed when the listener has been told. */
void entry_remove(struct sim *sim, struct entry *entry);
void entry_free(struct sim *sim, struct entry *entry);
void entry_rejoin_family(struct sim *sim, struct entry *entry);
void entry_leave_family(struct sim *sim, struct entry *entry);
/* What it controls; never NULL. */
const struct list *entry_children(const struct sim *sim, const struct entry *entry);
struct entry *entry_owner(const struct sim *sim, const struct entry *entry);
/* A new tree with `apiVersion`, `kind` and `metadata`, controlled by `owner` if that is given. */
struct tree *manifest_new(enum kind kind, const char *namespace, const char *name,
                          const struct entry *owner);
/* A number at a dotted path of a tree that has been checked. */
int64_t number_at(const struct tree *tree, const char *path, int64_t fallback);
bool flag_at(const struct tree *tree, const char *path);

/* sim/apply.c */
void sim_delete(struct sim *sim, struct entry *entry);
void cues_clear(struct sim *sim);

/* sim/reapply.c */
void reapply_workload(const struct tree *stored, struct tree *manifest);

/* sim/check.c */
void check_manifest(enum kind kind, const struct tree *object, sim_checker *check,
                    struct faults *faults);
/* The pod itself, or a workload's template; else NULL. */
const struct tree *pod_template_of(enum kind kind, const struct tree *object);

/* sim/admission.c: the API server's defaults. A pod is refused if its PriorityClass is missing. */
bool admit_pod(const struct sim *sim, struct tree *pod);
void admit_other(const struct sim *sim, enum kind kind, struct tree *object);
bool is_system_priority_class(const char *name);
void add_toleration(struct tree *spec, const char *key, const char *effect, int64_t seconds);

/* sim/kubelet.c */
/* Takes over the tree. NULL if it is refused. */
struct entry *pod_create(struct sim *sim, struct tree *tree);
/* After `spec.nodeName` was set, or its annotations changed. */
void pod_review(struct sim *sim, struct entry *entry);
void pod_delete(struct sim *sim, struct entry *entry, enum sim_state outcome, int64_t grace_ms);
/* Deletes it with its own grace period. */
void pod_stop(struct sim *sim, struct entry *entry, enum sim_state outcome);
/* Again, once a missing owner has come. */
void pod_name_workload(const struct sim *sim, struct entry *entry);
void pod_set_condition(struct tree *pod, const struct tree *condition);

static inline bool pod_is_active(const struct entry *entry)
{
    return entry->pod && !entry->terminating && !entry->finished;
}

static inline bool pod_is_ready(const struct entry *entry)
{
    return pod_is_active(entry) && entry->pod->node;
}

/* sim/job.c: an active pod is being deleted. */
void controller_note_loss(struct sim *sim, struct entry *pod);

/* sim/disruption.c */
void budgets_note_pod(struct sim *sim, const struct entry *pod);
struct answer pod_evict(struct sim *sim, struct entry *pod, const struct tree *eviction);

/* sim/autoscaler.c */

/* Removes pools' lost nodes, and brings each pool up to its min. */
void autoscaler_mend(struct sim *sim);
/* Orders nodes for unschedulable pods, and times those that are empty. */
void autoscaler_scan(struct sim *sim);
void autoscaler_clear(struct sim *sim);

/* sim/server.c */
void server_write(struct cluster *cluster, const struct write *write);

/* sim/volumes.c */
/* Makes the claim from a template unless it exists. */
void claim_ensure(struct sim *sim, const char *namespace, const char *name,
                  const struct tree *template, const struct entry *owner);
/* After the scheduler marked a claim with a node, or reserved a volume. */
void claim_provision(struct sim *sim, struct entry *claim);
void volume_complete_binding(struct sim *sim, struct entry *volume);
void claim_release_volume(struct sim *sim, const struct entry *claim);
