/* core/pending/choices.h: the flavor assignments that a waiting pod may get, best first. */
#pragma once

#include "core/nodes/shape.h"
#include "core/pending/pod_info.h"
#include "core/quota/flavor.h"

/* An equivalence class's entry in a list of those that wait for something. */
struct wait_entry {
    struct list_link link;
    struct equivalence_class *eclass;
};

struct choice {
    struct requirements *assignment;
    struct shape *shape;    /* NULL until it is needed. */
    struct refusal refusal; /* From the last try. With no account, it lacked only a node. */
    struct wait_entry entry;
    struct waitlist_entry *in_waitlist; /* For core/pending/waitlist.h. */
    bool has_waited_for_node;           /* When its class was last blocked. */
};

typedef VEC(struct choice) choices_t;

static inline const resources_t *choice_charge(const struct choice *choice)
{
    return requirements_charge(choice->assignment);
}

/* Adds the pod's choices. In a queue without flavors, the only one is the pod's own requirements.
 * If there is none, it fills in `why_not`, which may be NULL. */
void choices_find(struct flavors *flavors, const struct footprint *pod, choices_t *choices,
                  struct why_not *why_not);
/* Whether sidecars and init containers ask for it, so that an admitted job's pod may want more of
 * it than its template did. The name may have a flavor. */
bool resource_may_exceed_template(const char *name);
/* The same within these domains, for a member that has left its gang's plan to start alone. */
void choices_find_within(struct flavors *flavors, const struct footprint *pod,
                         const struct anchors *anchors, choices_t *choices,
                         struct why_not *why_not);
/* Keeps only the first `count`. */
void choices_truncate(choices_t *choices, size_t count);
void choices_clear(choices_t *choices);
/* Whether the pod's choices depend on where the rest of its gang is. */
bool choices_follow_gang(const struct footprint *pod);
