/* shim/devices/claim_user.h: works out what a pod's claims add to its requirements, and likewise
 * for the template of a job's pods. One that uses no devices has no `claim_user`. */
#pragma once

#include "shim/store/pod.h"

struct claim_user {
    struct list_link link, deferred;
    struct object *object; /* The pod or job. */
    size_t dependency_count;
    struct dependency *dependencies; /* On the claim or template of each entry, and one more. */
    atom_t extended_claim;           /* The name of the claim for its extended resources. */
    bool is_placed, is_terminating;  /* As its claims' other users last saw it. */

    struct requirements *requirements;
    struct allocations *allocations; /* Of a pod that has a node; or NULL. */
    atoms_t names;                   /* Of the ResourceClaim behind each of the core's claims. */
    atom_t unsupported;              /* Completes "monoq cannot honour", or is NULL. */
    bool awaits_claim;               /* It lacks only a claim that may be on its way. */

    /* shim/devices/claim_writes.c, from the decision until the pod is bound. */
    struct allocations *chosen;
    atoms_t chosen_names;
    atom_t failure;
    bool is_writing, has_created_claim, has_written_status;
};

/* Notes which claims the pod uses. Call it for all dirty pods before any is refreshed, since a
 * claim that two pods use is treated differently. */
void pod_claims_follow(struct shim *shim, struct pod *pod);
/* Brings `pod->claims` up to date. */
void pod_claims_refresh(struct shim *shim, struct pod *pod);
/* The same for pods that a job will make. The job is touched when that is due again. */
void template_claims_refresh(struct shim *shim, struct claim_user **user, struct object *job,
                             const struct pod_facts *template);
/* `*slot` may be NULL. */
void claim_user_free(struct shim *shim, struct claim_user **slot);
void claim_users_touch_waiting(struct shim *shim);
/* Has the next step go on with the users whose selectors this one did not get to. */
void claim_users_touch_deferred(struct shim *shim);
/* The pod has found no node, perhaps since an allocation that nobody uses pins it. */
void pod_claims_note_unschedulable(struct shim *shim, const struct pod *pod);

/* shim/devices/claim_requirements.c */
bool pod_uses_devices(const struct shim *shim, const struct pod_facts *facts);
/* These set and clear the fields from `requirements` to `awaits_claim`. */
void claim_user_gather(struct shim *shim, struct claim_user *user, const struct pod_facts *facts);
void claim_user_forget(struct claim_user *user);
/* Returns a reference to the requirements of a pod that is not stored, as if its claims were
 * made. */
struct requirements *pod_claims_foresee(struct shim *shim, atom_t namespace,
                                        const struct pod_facts *facts);

static inline size_t pod_claim_count(const struct pod_facts *facts)
{
    return facts->claims ? facts->claims->entries.count : 0;
}

/* The requirements that the core gets, which are lent. `user` may be NULL. */
static inline struct requirements *claim_user_requirements(const struct claim_user *user,
                                                           const struct pod_facts *facts)
{
    return user && user->requirements ? user->requirements : facts->common->requirements;
}
