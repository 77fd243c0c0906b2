/* core/explain.h: the core's answers in words. Each one runs, or reads the result of, the code that
 * decides, and none commits anything. All texts are lent. */
#pragma once

#include "base/counts.h"
#include "core/core.h"

enum wait_reason {
    WAIT_UNSCHEDULABLE,
    WAIT_OVER_QUOTA,
    WAIT_IN_LINE,
    WAIT_FOR_GANG,
    WAIT_FOR_ADMISSION
};

typedef void reason_receiver(void *owner, enum wait_reason reason, atom_t message, void *context);
/* Whether core_report_reasons may have something to say. */
bool core_has_new_reasons(const struct core *core);
/* Reports each waiting pod whose cause is new. Call it only while the core is idle. False if the
 * budget ran out, and the next call goes on from there. */
bool core_report_reasons(struct core *core, int64_t *budget, reason_receiver *receive,
                         void *context);

/* `place` is the pod's place in its queue's line, from 1. */
typedef void detail_receiver(void *owner, enum wait_reason reason, atom_t message, size_t place,
                             void *context);
/* Reports every waiting pod, with what changes by the second. Call core_report_reasons first. */
void core_describe_waiting(struct core *core, detail_receiver *receive, void *context);

/* Maps the owner of each waiting pod and job to its place in its queue's line, from 1. It changes
 * nothing in the core, and costs a sort. */
void core_find_places(const struct core *core, struct counts *places);

/* `failure` is NULL for a node that passes every filter, else a phrase such as "lacks cpu". */
typedef void filter_result_receiver(atom_t node, const char *failure, void *context);
/* Filters every node, by name, for a pod that need not exist. Its app and node are ignored. */
void core_judge_nodes(struct core *core, const struct pod_info_spec *spec,
                      filter_result_receiver *receive, void *context);

/* A move that would be made or is under way, or why a pod or node stays as it is. */
struct move_note {
    enum move_kind kind;
    void *owner; /* NULL if the note is about a node, or about all pods. */
    atom_t node, destination;
    void *beneficiary;
    bool is_on, under_way;
    enum stay_reason reason; /* If a pod would move, but stays. */
    const char *text;
};

/* Words that follow a word for the pod, such as "is in a gang". */
const char *core_describe_stay(enum stay_reason reason);

typedef void move_receiver(const struct move_note *note, void *context);
/* Looks at every kind of move, whether it is on or off. */
void core_explain_moves(struct core *core, move_receiver *receive, void *context);

enum topic {
    TOPIC_QUOTA,
    TOPIC_LINE,
    TOPIC_NODES,
    TOPIC_PREEMPTION,
    TOPIC_MOVES,
    TOPIC_ADVICE,
    TOPIC_COUNT
};

/* One sentence of an explanation. */
struct note {
    enum topic topic;
    const char *text;
    /* If one of these owners is set, the text follows the name of that pod or its application.
     * The owner may also be a job. */
    void *pod, *application_of;
    const char *queue; /* What else the sentence is about, or NULL. */
    atom_t node;
};

typedef void note_receiver(const struct note *note, void *context);
/* Says all that is known about a waiting pod or a job, and returns its place in line, or 0 for a
 * job that is not in line. That costs O(pods + nodes) and disturbs the core's caches, so a running
 * scheduler asks a forked copy. */
size_t core_explain_pod(struct core *core, struct pod_info *pod, int64_t now_ms,
                        note_receiver *receive, void *context);
/* Says what a queue's pods may displace, and in which order they go. */
void core_explain_queue(const struct core *core, const char *path, note_receiver *receive,
                        void *context);
/* Says what is reserved on a node, and what the node has against each kind of waiting pod. */
void core_explain_node(struct core *core, const char *name, note_receiver *receive, void *context);
