/* shim/decode/record.h: an application's queue, as it is written into the cluster to outlive a
 * restart.
 *
 * It goes onto each pod with its Binding, into a condition of each pod that still waits, and into
 * the Application's status. A pod that monoq did not bind gets both annotations and condition.
 * Later releases must keep reading all three. */
#pragma once

#include "base/doc/json.h"
#include "shim/decode/naming.h"

#define ASSIGNED_QUEUE MONOQ "assigned-queue"
#define ASSIGNMENT MONOQ "assignment"
#define RECORD_CONDITION MONOQ "QueueAssigned"
/* That condition's reason while the application has no place under max_applications. */
#define RECORD_IDLE "ApplicationIdle"
/* Its reason on the oldest pod of a gang that was whole, and has lost members. */
#define RECORD_SHORT "GangLostMembers"

struct record {
    atom_t queue;                  /* NULL if there is no record. */
    atom_t application, owner_uid; /* As in `struct affiliation`. */
    bool follows_owner;            /* The pod is there since the pod that controlled it was. */
    atom_t requested;              /* Only if that is not the queue itself. */
    atom_t object_uid;             /* Of the Application, if there was one. */
    struct identity who;
    /* A ClusterQueue takes its applications along when it moves to another cohort. */
    atom_t cluster_queue, local_queue;
};

/* The keys are those of an Application's status. */
void record_read(const struct tree *map, struct record *record);
void record_write(const struct record *record, struct tree *map);
/* A bound pod's annotations, or a waiting pod's condition. */
void record_read_pod(const struct tree *pod, bool is_bound, struct json_memo *memo,
                     struct record *record);
/* Whether a bound pod's condition says the same as its annotations, which its creator can write. */
bool record_is_confirmed(const struct tree *pod);
/* As JSON. The caller frees it. */
char *record_format(const struct record *record);
bool record_equal(const struct record *a, const struct record *b);
void record_clear(struct record *record);
