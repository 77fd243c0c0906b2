/* shim/decode/naming.h: reads the labels, annotations and owner references by which an object names
 * its application and user. A *spelling* is one such label or annotation. */
#pragma once

#include "placement/access.h"
#include "shim/decode/reading.h"

#define MONOQ "monoq.dev/"
#define YUNIKORN "yunikorn.apache.org/"
#define KUEUE "kueue.x-k8s.io/"
#define DESCHEDULER "descheduler.alpha.kubernetes.io/"
#define HOLD MONOQ "hold"
#define POD_GROUP_LABEL "scheduling.x-k8s.io/pod-group"

struct spelling {
    const char *section, *key, *description;
};

#define LABEL(key)                                                                                 \
    {                                                                                              \
        "labels", key, "label " key                                                                \
    }
#define ANNOTATION(key)                                                                            \
    {                                                                                              \
        "annotations", key, "annotation " key                                                      \
    }

/* A controller of a kind that the shim watches. */
struct owner_reference {
    enum kind kind;
    atom_t name; /* NULL if the object has no such controller. */
    atom_t uid;  /* NULL only in a simulation's input, where owners are matched by name. */
    atom_t json; /* The reference as written, if `job_kinds` decides whether its kind is watched. */
};

/* Identifies an application within its namespace. */
struct application_ref {
    atom_t name;
    atom_t owner_uid; /* The uid of the controller or bare pod that it is named after, or NULL. */
};

/* The object that a pod names as its group. */
struct group_ref {
    enum kind kind;
    atom_t name; /* NULL if the pod names none. */
    atom_t part; /* Which of a Workload's groups, or NULL. */
    atom_t id;   /* Pods with the same id are one gang. For a PodGroup, it is the name. */
    atom_t task; /* The pod's task in Volcano's PodGroup, or NULL. */
};

/* What a pod's own manifest says about its application. */
struct membership {
    atom_t application, owner_uid;
    const char *source; /* Such as "label applicationId". */
    /* Whether a label or annotation names the application, and whether that is monoq's own label,
     * which needs an Application object. */
    bool is_named, needs_object;
    bool is_spark_id;
    atom_t revision_group; /* The name that all revisions of one controller share, or NULL. */
    struct group_ref group;
};

/* Returns the value, or NULL if it is absent or empty. */
const char *spelling_read(const struct tree *metadata, const struct spelling *spelling);
bool has_yunikorn_id(const struct tree *metadata);
/* Returns true if `*to` changed. */
bool application_ref_assign(struct application_ref *to, const struct application_ref *from);
void application_ref_clear(struct application_ref *app_ref);
void owner_reference_read(const struct tree *object, struct owner_reference *owner);
/* Reads the reference again, after `job_kinds` has changed. */
void owner_reference_refresh(struct owner_reference *owner);
void owner_reference_clear(struct owner_reference *owner);
/* Returns the name of the object's WorkloadPriorityClass, or NULL. The caller drops it. */
atom_t kueue_read_priority_class(const struct tree *metadata);
/* Returns the names of those who have yet to approve the object's admission, or NULL. The caller
 * drops it. */
atom_t kueue_read_gate(const struct tree *metadata);
/* Names a feature of Kueue's that the object asks for and monoq ignores, or returns NULL. */
const char *kueue_find_ignored(const struct tree *metadata);
void membership_read(const struct tree *pod, struct membership *membership);
void membership_clear(struct membership *membership);
/* Reads the user that the object says submitted it. `who->user` stays NULL if it names none. */
void identity_read_claimed(const struct tree *metadata, struct identity *who);
/* Reads a map with `user` and `groups`. */
void identity_read(const struct tree *map, struct identity *who);
