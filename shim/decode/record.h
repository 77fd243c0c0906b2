/* shim/decode/record.h: the *record* of an application's queue, which is written into the cluster
 * to outlive a restart.
 *
 * It goes into each pod's annotations with its Binding, into a condition of each pod that still
 * waits, and into the Application's status. A pod that monoq did not bind gets both the annotations
 * and the condition. Later releases must keep reading all three. */
#pragma once

#include "base/doc/json.h"
#include "shim/decode/naming.h"

#define ASSIGNED_QUEUE MONOQ "assigned-queue"
#define ASSIGNMENT MONOQ "assignment"
#define RECORD_CONDITION MONOQ "QueueAssigned"
/* The reason of that condition while the application does not count against max_applications. */
#define RECORD_IDLE "ApplicationIdle"
/* The reason of that condition on the oldest pod of a gang that was complete and has lost
 * members. */
#define RECORD_SHORT "GangLostMembers"

struct record {
    atom_t queue;                  /* NULL if there is no record. */
    atom_t application, owner_uid; /* See `struct application_ref`. */
    bool follows_owner; /* The pod is in this application because the pod that controlled it was. */
    atom_t requested;   /* The queue that was requested, if the application got another. */
    atom_t object_uid;  /* The uid of the Application object, if there was one. */
    struct identity who;
    /* The names are kept because a ClusterQueue takes its applications along when it moves to
     * another cohort. */
    atom_t cluster_queue, local_queue;
    /* Kueue or the scheduler that had the pods, whose names for queues monoq may have ignored. Once
     * monoq replaces that peer, the record no longer counts. */
    atom_t peer;
};

/* These use the keys of an Application's status. */
void record_read(const struct tree *map, struct record *record);
void record_write(const struct record *record, struct tree *map);
/* Reads a bound pod's annotations, or a waiting pod's condition. */
void record_read_pod(const struct tree *pod, bool is_bound, struct json_memo *memo,
                     struct record *record);
/* Whether a bound pod's condition confirms its annotations, which the pod's creator could have
 * forged. */
bool record_is_confirmed(const struct tree *pod);
/* Returns the record as JSON. The caller frees it. */
char *record_format(const struct record *record);
bool record_equal(const struct record *a, const struct record *b);
void record_clear(struct record *record);
