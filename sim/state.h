/* sim/state.h: the embedded cluster's internals, for the files in sim/ only. */
#pragma once

#include "base/bitmap.h"
#include "base/doc/packed_store.h"
#include "base/k8s/field.h"
#include "base/k8s/selector.h"
#include "base/multimap.h"
#include "base/ordered.h"
#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"
#include "shim/kinds/pod_defaults.h"
#include "sim/sim.h"

#define SIM "sim.monoq.dev/"
#define SIM_UID "sim-" /* The prefix of the UIDs that the simulation makes. */

enum { OWNERS_MAX = 8 }; /* The most controllers above an object that are followed. */

/* The objects that name one controller. A family exists even if its controller does not. */
struct family {
    struct list members;
    struct list_link
        by_deployment; /* For a ReplicaSet's: under the name that its own begins with. */
    char key[];
};

/* What a controller remembers. */
struct memory {
    struct entry *entry;
    struct timer alarm;
    uint64_t names_drawn;
    struct tree *starts_used; /* How many of the nodes in start-on are used, by pod set. */
    int64_t succeeded, failed;
    bool failed_by_rule;
    struct bitmap indexes_done; /* The indexes that succeeded, and those that a rule failed. */
    int64_t indexes_failed;
    uint64_t template_hash;
    atom_t revision;
    /* Pods from manifests count as current until the template first changes. */
    bool given_are_current;
    bool has_had_pods;            /* For a DaemonSet. */
    uint64_t times_freed_awaited; /* This and the next are for sim/named_node.c. */
    bool names_a_node;
    bool told_refused;
    struct selector selector; /* For sim/selection.h. */

    /* When a job was last resumed, or 0. For a CronJob, the time up to which it has looked for
     * runs. */
    int64_t started_ms;
    int64_t due_ms;       /* The time of the run that a CronJob has yet to start, or 0. */
    int64_t submitted_ms; /* When a RayJob's cluster turned ready, or 0. */
    size_t in_history;    /* A job's position in the history. */
    bool was_suspended, has_driver, head_has_exited;
    bool is_dumped, is_submitted; /* These are for sim/webhook.c. */
};

struct entry {
    enum kind kind;
    char *key;
    atom_t namespace;
    const char *name;
    struct packed_tree object; /* Only a pod's tree is ever packed. */
    bool removed;
    uint32_t serial; /* Rises in the order of creation. */
    struct list_link stored, changed, unreconciled, in_family, refused;
    struct list_link in_devices; /* In one of the lists of `sim.devices`. */
    struct list_link indexed;    /* A selector under its label, or a volume under its claim. */
    struct family *family;
    struct memory *memory; /* Only a controller has this. */
    struct tree *patched;  /* What the scheduler set in the object's metadata and spec, or NULL. */

    /* The remaining fields are for pods. */
    struct sim_pod *pod;
    struct share *share; /* These three are for sim/loads.h, selection.h and demand.h. */
    struct filing *filing;
    struct demand *demand;
    atom_t pod_set; /* Set only if an operator controls the pod. */
    bool ready, terminating, finished, counted;
    bool bought_a_node, lost_its_node, nominated_by_scheduler, told_unstarted;
    int64_t overdue_ms; /* When its kubelet found its activeDeadlineSeconds passed, or 0. */
    struct timer warm_up, finish, vanish; /* sim/drivers.c uses the first two for claims. */
};

typedef VEC(struct entry *) entries_t;

static inline void entries_clear(entries_t *entries)
{
    VEC_CLEAR(entries);
}

struct answer {
    void *ticket;
    int status;
    const char *message;
};

#define ANSWER(status, message) ((struct answer){NULL, status, message})

/* A job that the webhook has yet to see, and a copy of what it was, if it is not new. */
struct submission {
    struct entry *job;
    struct tree *old;
};

struct sim {
    struct cluster cluster;
    struct cluster_listener listener;
    struct sim_webhook webhook;
    VEC(struct submission) submissions;
    int64_t now_ms;
    int64_t dumped_ms;    /* The real time that SIM_EPOCH_MS stands for, or 0; see sim/dump.c. */
    struct timers timers; /* These timers get the sim as their context. */
    struct list timed_manifests;
    struct packed_store packed_store; /* Compacted after each manifest, new pod or write. */
    bool restart, is_trial, is_partial, said_full;
    bool volumes_changed; /* A manifest changed a volume, so every PVC must be reconciled again. */

    struct map entries[KIND_COUNT], families;
    struct list stored[KIND_COUNT]; /* In order of creation. */
    struct list changed, unreconciled;
    VEC(struct answer) answers;
    struct multimap families_by_deployment, volumes_by_claim;
    uint64_t last_version;
    uint32_t last_serial;
    size_t objects_made;

    struct sim_history history;
    struct map nodes_seen;
    /* Every uid that a manifest brought. Each value owns its key. */
    struct map given_uids[KIND_COUNT];
    VEC(struct sim_pod *) demand_pods; /* These are left out of the history. */

    struct {
        struct list nodes; /* Of all pools, in the order in which they were ordered. */
        struct multimap nodes_by_pool, nodes_by_name;
        bool may_have_lost_nodes, keeps_demand;
        struct ordered demand;
        struct map wants;
        uint64_t scanned_version;
    } autoscaler;

    struct {
        bool files_pods;
        struct multimap pods, budgets, replica_sets; /* By label. */
    } selection;

    struct {
        bool is_counting;
        struct map by_node;
    } loads;

    struct {
        bool may_have_room;
        struct list refused; /* The controllers that wait to try again. */
        uint64_t times_freed;
    } named_nodes;

    struct {
        struct list unstarted; /* The bound pods that wait for a claim. */
        struct list tainting;  /* The slices and rules that have a NoExecute taint. */
        bool templates_changed, taints_changed;
    } devices;
};

static inline struct tree *entry_tree(const struct entry *entry)
{
    return packed_tree_get(&entry->object);
}

static inline struct sim_job *history_of_job(const struct sim *sim, const struct entry *job)
{
    return &sim->history.jobs.items[job->memory->in_history];
}

/* sim/store.c */
/* Takes over the tree, and replaces the entry's old one. */
void entry_set_tree(struct sim *sim, struct entry *entry, struct tree *tree);
struct entry *entry_find(const struct sim *sim, enum kind kind, const char *namespace,
                         const char *name);
/* Takes over the tree, and gives it a creation time. It also gets a uid, unless it has an unused
 * one. */
struct entry *entry_create(struct sim *sim, enum kind kind, struct tree *tree);
/* Call it after the entry's tree has changed. The object gets a new version, and the listener and
 * its controllers are told. */
void entry_changed(struct sim *sim, struct entry *entry);
/* The part of that which keeps the indexes, for a further change before anyone has been told. */
void entry_reindex(struct sim *sim, struct entry *entry);
/* For qsort; oldest first. */
int entries_compare_ages(const void *left, const void *right);
/* Call it when a job's spec changes. */
void entry_count_generation(struct entry *entry);
/* Has the controller of this kind reconcile all its objects again. */
void entries_wake(struct sim *sim, enum kind kind);
/* Takes the entry out of the store at once. It is freed when the listener has been told. */
void entry_remove(struct sim *sim, struct entry *entry);
void entry_free(struct sim *sim, struct entry *entry);
/* Returns a new tree with `apiVersion`, `kind` and `metadata`, controlled by `owner` if that is
 * given. */
struct tree *manifest_new(enum kind kind, const char *namespace, const char *name,
                          const struct entry *owner);
/* Like manifest_new, in the owner's namespace, with the labels, annotations and spec of `template`.
 */
struct tree *manifest_from(enum kind kind, const char *name, const struct entry *owner,
                           const struct tree *template);
/* Reads a number at a dotted path of a tree that has been checked. */
int64_t number_at(const struct tree *tree, const char *path, int64_t fallback);
bool flag_at(const struct tree *tree, const char *path);
int64_t annotated_duration(const struct entry *entry, const char *key, int64_t fallback_ms);

/* sim/owners.c */
/* Call it after the entry's owner references may have changed. */
void entry_rejoin_family(struct sim *sim, struct entry *entry);
void entry_leave_family(struct sim *sim, struct entry *entry);
/* Gives a new object the earlier objects that name it as their controller. */
void entry_adopt_children(struct sim *sim, struct entry *entry);
/* Returns the objects that the entry controls. Never NULL. */
const struct list *entry_children(const struct sim *sim, const struct entry *entry);
/* Returns the pods that a ReplicaSet owns without being their controller. Never NULL. */
const struct list *entry_detached_pods(const struct sim *sim, const struct entry *entry);
bool pod_is_detached(const struct entry *entry);
/* Returns all that the entry controls, down to OWNERS_MAX levels, with owners before what they own.
 * The caller clears the list. */
entries_t entry_descendants(const struct sim *sim, const struct entry *entry);
/* Returns the families of the ReplicaSets that are named as the Deployment's would be. */
const struct list *deployment_families(const struct sim *sim, const struct entry *deployment);
/* Returns the object that has the name of the entry's controller, whatever its uid, or NULL. */
struct entry *entry_named_owner(const struct sim *sim, const struct entry *entry);
/* Returns the entry's controller, or NULL. */
struct entry *entry_owner(const struct sim *sim, const struct entry *entry);
/* Records in the history what is above a pod or a job. */
void entry_note_ancestors(struct sim *sim, const struct entry *entry);

/* sim/webhook.c */
void webhook_note_change(struct sim *sim, const struct entry *entry);
/* Call it when a job's manifest is applied. `old` is NULL if the job is new. */
void webhook_submit(struct sim *sim, struct entry *job, const struct tree *old);
/* Call it once all that is due at an instant has been applied. */
void webhook_review_submitted(struct sim *sim);
/* For a job or pod that a controller has just made. */
void webhook_review_new(struct sim *sim, struct entry *entry);

/* sim/apply.c */
void sim_delete(struct sim *sim, struct entry *entry);
void timed_manifests_clear(struct sim *sim);

/* sim/update.c */
/* Applies a merge patch to the entry's tree. */
void update_by_patch(struct entry *entry, const struct tree *patch);
/* Adds to the manifest what others wrote on the object, as `kubectl apply` keeps it, unless the
 * manifest sets those fields. */
void update_carry_over(struct entry *entry, struct tree *manifest);
void merge_patch(struct tree *to, const struct tree *patch);

/* sim/reapply.c */
void reapply_workload(const struct tree *stored, struct tree *manifest);

/* sim/check.c */
void check_manifest(enum kind kind, const struct tree *object, sim_checker *check,
                    struct faults *faults);
/* Returns the pod itself, the template of a workload or CronJob, or NULL. */
const struct tree *pod_template_of(enum kind kind, const struct tree *object);

/* sim/admission.c: the API server's defaults. A pod is refused if its PriorityClass is missing. */
bool admit_pod(const struct sim *sim, struct tree *pod);
void admit_other(const struct sim *sim, enum kind kind, struct tree *object);
struct job_lookup sim_lookup(const struct sim *sim);

/* sim/pod.c */
/* Takes over the tree. Returns NULL if the pod is refused. */
struct entry *pod_create(struct sim *sim, struct tree *tree);
void pod_delete(struct sim *sim, struct entry *entry, enum sim_state outcome, int64_t grace_ms);
/* Returns the grace period in these DeleteOptions, which may be NULL, or else the pod's own. */
int64_t pod_grace_ms(const struct entry *entry, const struct tree *options);
/* Deletes the pod with its own grace period. */
void pod_stop(struct sim *sim, struct entry *entry, enum sim_state outcome);
/* The caller clears the labels. */
labels_t pod_labels(const struct tree *pod);
/* Returns NULL if the pod has no condition of that type. */
struct tree *pod_condition(const struct tree *pod, const char *type);
void pod_set_condition(struct tree *pod, const struct tree *condition);
/* Sets a condition's status, and its time if the status changes. */
void pod_mark(const struct sim *sim, struct tree *pod, const char *type, bool status);

/* sim/kubelet.c */
/* Call it after the pod's node, annotations or status have changed. */
void pod_review(struct sim *sim, struct entry *entry);
/* Starts a bound pod if the claims that it waited for are ready. */
void pod_retry_start(struct sim *sim, struct entry *entry);
/* Ends a placed pod as its run-for would. */
void pod_succeed(struct sim *sim, struct entry *entry);
/* Removes from a pod's status what is there only because the pod has not started. */
void pod_prepare_start(const struct sim *sim, struct tree *pod);

static inline bool pod_is_active(const struct entry *entry)
{
    return entry->pod && !entry->terminating && !entry->finished;
}

static inline bool pod_is_placed(const struct entry *entry)
{
    return pod_is_active(entry) && entry->pod->node;
}

static inline bool pod_is_ready(const struct entry *entry)
{
    return pod_is_placed(entry) && entry->ready;
}

/* Whether the pod's containers have not started, whether or not it is bound. */
static inline bool pod_is_pending(const struct entry *entry)
{
    return !entry->pod->node ||
           text_equal(tree_text_at(entry_tree(entry), "status.phase"), "Pending");
}

/* sim/named_node.c */
/* Whether the controller may create this pod now. If not, it is woken when the answer may have
 * changed. */
bool named_node_admits(struct sim *sim, struct entry *owner, const struct tree *draft);
/* Call it when a pod that had room on a node has changed, once its load is up to date. */
void named_nodes_note_pod(struct sim *sim, const struct entry *pod);
/* The simulated cluster knows no quota, so the victim's replacement waits until room is next
 * freed. */
void named_nodes_note_eviction(struct sim *sim, const struct entry *pod);
/* Call it when something other than an eviction may have freed room or quota. */
void named_nodes_note_freed_room(struct sim *sim);
/* Call it once the scheduler has nothing more to do. */
void named_nodes_retry(struct sim *sim);
void named_nodes_clear(struct sim *sim);

/* sim/deployment.c */
/* What a ReplicaSet has seen of a pod. */
struct claimed_pod {
    struct entry *owner;
    uint64_t labels_hash;
};

/* The pods that a ReplicaSet would adopt. The caller clears the selector. */
struct selector replica_set_selector(const struct entry *set);
/* Call these before and after a pod's metadata changes. A ReplicaSet releases a pod that its
 * selector no longer matches, and adopts one without a controller that it does. */
struct claimed_pod replica_sets_before_change(const struct sim *sim, const struct entry *pod);
void replica_sets_after_change(struct sim *sim, struct entry *pod, struct claimed_pod before);

/* sim/job.c: call it when an active pod is being deleted. */
void controller_note_loss(struct sim *sim, struct entry *pod);

/* sim/disruption.c */
/* The caller clears the selector. */
struct selector budget_selector(const struct entry *budget);
/* Call it when a workload changes, since budgets count its replicas. */
void budgets_note_workload(struct sim *sim, const struct entry *workload);
/* Records that the scheduler evicts the pod. */
void history_note_eviction(struct sim *sim, const struct entry *pod, const char *cause);
struct answer pod_evict(struct sim *sim, struct entry *pod, const struct tree *eviction);

/* sim/autoscaler.c */
/* Whether the pod is below the cluster autoscaler's priority cutoff, so that it neither gets nor
 * keeps a node. */
bool pod_is_expendable(const struct tree *pod);
/* Removes pools' lost nodes, and brings each pool up to its min. */
void autoscaler_mend(struct sim *sim);
/* Orders nodes for unschedulable pods, and starts the timers of empty nodes. */
void autoscaler_scan(struct sim *sim);
void autoscaler_clear(struct sim *sim);

/* sim/server.c */
void server_write(struct cluster *cluster, const struct write *write);

/* sim/volumes.c */
/* Files the volume under the PVC that it is reserved for, or among the free ones. */
void volume_reindex(struct sim *sim, struct entry *volume);
/* Makes the PVC from a template, unless it exists. */
void pvc_ensure(struct sim *sim, const char *namespace, const char *name,
                const struct tree *template, const struct entry *owner);
/* Binds the PVC to the volume that it names, that is reserved for it, or that matches it best. */
void pvc_reconcile(struct sim *sim, struct entry *pvc);
/* Call these after the scheduler has selected a node for a PVC, or reserved a volume. */
void pvc_provision(struct sim *sim, struct entry *pvc);
void volume_complete_binding(struct sim *sim, struct entry *volume);
void pvc_release_volume(struct sim *sim, const struct entry *pvc);

/* sim/dump.c */
/* Call it for every manifest before the first is applied, to learn when they were dumped. */
void dump_note_times(struct sim *sim, enum kind kind, struct tree *object);
void dump_move_times(struct sim *sim, enum kind kind, struct tree *object);
/* Returns the startTime of a pod or job that ran before the simulation, or else `start_ms`. */
int64_t dump_start_ms(const struct entry *entry, int64_t start_ms);
