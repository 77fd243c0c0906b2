/* shim/apps/pod_group.h: what a PodGroup, of any API, means for the pods that name it. They are one
 * application, unless a label puts them in another, and shim/apps/gang.h makes them its gang. If
 * they belong to a job that is queued whole, the job is the gang instead. */
#pragma once

#include "shim/decode/pod_group.h"
#include "shim/store/application.h"

struct job;

struct pod_group {
    struct object object;
    struct pod_group_facts facts;
    struct dependency on_owner;
    bool told_ignored;
};

/* Returns the object that the pod names, or NULL if it names none or that does not exist. */
struct pod_group *pod_group_of(const struct shim *shim, const struct pod *pod);
/* Returns the group's gang of that name, which may have no pod sets. `part` is NULL but for a
 * Workload. Returns NULL if the group is NULL or has no such gang. */
const struct gang_facts *pod_group_gang(const struct pod_group *group, atom_t part);
/* Returns the group that the job's operator has made for it, or NULL. */
struct pod_group *pod_group_of_job(const struct shim *shim, const struct job *job);
/* Returns the topmost job that owns the group, or NULL. Sets `*incomplete` if an owner that is a
 * job is yet to be delivered. */
struct job *pod_group_find_job(const struct shim *shim, const struct pod_group *group,
                               bool *incomplete);
/* Whether the phase of the job's Volcano PodGroup lets its operator make pods. */
bool pod_group_is_enqueued(const struct shim *shim, const struct job *job);
/* Sets `*priority` to that of the pod's group, if that has one. */
void pod_group_lend_priority(const struct shim *shim, const struct pod *pod, int32_t *priority);
/* Call it when a PriorityClass has changed. */
void pod_groups_reconsider(struct shim *shim);
/* Whether monoq has taken the place of the scheduler of these Queues. */
bool shim_replaces(struct shim *shim, enum queue_api api);

/* Returns why no pod of the group could start in that queue, or REASON_NONE. `queue` may be NULL.
 */
enum reason pod_group_find_obstacle(const struct shim *shim, const struct pod_group *group,
                                    const char *queue, struct buffer *message);
/* Returns why the pod's group keeps it waiting, or REASON_NONE. */
enum reason pod_group_check_pod(struct shim *shim, struct pod *pod, struct buffer *message);

/* shim/apps/pod_group_status.c */

/* Call it when the pod has changed in a way that its group's status may show. */
void pod_group_note_pod(struct shim *shim, const struct pod *pod);
/* The same, for the job that owns a group. */
void pod_group_note_job(struct shim *shim, const struct job *job);
struct tree *volcano_group_compose_status(struct shim *shim, struct object *object);
struct tree *native_group_compose_status(struct shim *shim, struct object *object);
