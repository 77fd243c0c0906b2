/* shim/decode/naming.h: every spelling by which an object names its application and user. */
#pragma once

#include "placement/access.h"
#include "shim/decode/reading.h"

#define MONOQ "monoq.dev/"
#define YUNIKORN "yunikorn.apache.org/"
#define KUEUE "kueue.x-k8s.io/"
#define DESCHEDULER "descheduler.alpha.kubernetes.io/"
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
    atom_t name; /* NULL if there is none. */
    atom_t uid;  /* NULL only in a simulation's input, where the name must do. */
};

/* Which application a pod is in, within its namespace. */
struct application_ref {
    atom_t name;
    atom_t owner_uid; /* Of the controller or bare pod that it is named after; else NULL. */
};

/* What a pod says about that by itself. */
struct membership {
    atom_t application, owner_uid;
    const char *source;          /* Such as "label applicationId". */
    bool is_named, needs_object; /* By a label or annotation; by monoq's own label. */
    atom_t revision_group;       /* Shared by the revisions of one controller; else NULL. */
};

/* NULL if it is absent or empty. */
const char *spelling_read(const struct tree *metadata, const struct spelling *spelling);
bool has_yunikorn_id(const struct tree *metadata);
/* Says whether that changed it. */
bool application_ref_assign(struct application_ref *to, const struct application_ref *from);
void application_ref_clear(struct application_ref *app_ref);
void owner_reference_read(const struct tree *object, struct owner_reference *owner);
void owner_reference_clear(struct owner_reference *owner);
/* A reference to the name of its WorkloadPriorityClass, or NULL. */
atom_t kueue_read_priority_class(const struct tree *metadata);
/* A reference to the names of those who have yet to approve its admission, or NULL. */
atom_t kueue_read_gate(const struct tree *metadata);
/* Something of Kueue's that the object asks for, and can run without; or NULL. */
const char *kueue_find_ignored(const struct tree *metadata);
void membership_read(const struct tree *pod, struct membership *membership);
void membership_clear(struct membership *membership);
/* The user that the object claims; `who->user` stays NULL if it claims none. */
void identity_read_claimed(const struct tree *metadata, struct identity *who);
/* From a map with `user` and `groups`. */
void identity_read(const struct tree *map, struct identity *who);
