/* shim/devices/claim.h: ResourceClaims and their templates.
 *
 * A claim's devices are taken from the decision on, and until the watch shows that it has none. Its
 * pods hold them in the core. While it has no pod on a node, a footprint of its own does.
 *
 * Each write names the claim's resourceVersion, and the next waits until the watch has shown a
 * later one. So a write can take effect only once, and the watch says whether it did. */
#pragma once

#include "shim/devices/claim_facts.h"
#include "shim/devices/state.h"
#include "shim/store/pod.h"

struct claim_template {
    struct object object;
    atom_t facts; /* The spec of its claims. */
};

struct claim_object {
    struct object object;
    struct claim_facts facts;
    struct allocation *allocation; /* The API server's, or else the one that was chosen; or NULL. */
    bool is_recorded;              /* It is the API server's. */
    struct shared_claim *shared;
    struct pod_info *holder;
    struct list_link stale, unclean;
    struct timer timer;

    /* Its last write. */
    bool is_writing;
    char *written_version;
    int64_t resend_ms, in_doubt_until_ms;
    unsigned failures;
    atom_t refusal; /* Why the API server refused it, until a pod has given up for that. */

    int64_t left_ms;      /* Since when none of its consumers exists; or 0. */
    int64_t abandoned_ms; /* Since when it is allocated or reserved for a pod that waits; or 0. */
    bool bars_pod;        /* It is reserved for nobody, and a pod that it pins has no node. */
    bool is_useless;      /* Its allocation has failed, so it is undone at once. */
};

struct claim_object *claim_find(const struct shim *shim, atom_t namespace, const char *name);
/* The dependencies of the pods and jobs that use the claim. */
const struct list *claim_users(const struct shim *shim, const struct claim_object *claim);
/* Of the claim's pods that have a node, the one that is charged for it; or NULL. */
const struct pod *claim_payer(const struct shim *shim, const struct claim_object *claim);
/* Its pods have changed. */
void claim_note_users(struct shim *shim, struct claim_object *claim);
/* Takes the core's choice as the claim's allocation. Returns false if it has another. */
bool claim_assume(struct claim_object *claim, struct allocation *allocation);
/* Whether the API server shows another claim with one of its devices. */
bool claim_has_rival(const struct claim_object *claim);
/* Touches the claims whose devices are on these nodes, and so their pods. O(claims). */
void claims_touch_on_nodes(struct shim *shim, const atoms_t *nodes);

/* Whether the watch has shown what came of the last write, or that is to be sent again. */
bool claim_is_settled(const struct shim *shim, const struct claim_object *claim);
/* The claim must be settled, and the body must name its version. */
void claim_write(struct shim *shim, struct claim_object *claim, enum verb verb,
                 const char *subresource, const struct tree *body);
void consumer_write(const struct consumer *consumer, struct tree *list);

/* shim/devices/claim_cleanup.c */
/* Whether an allocation or reservation that no Binding followed is to be undone now. Otherwise it
 * lowers `*next_ms` to when it may be. */
bool claim_needs_cleanup(struct shim *shim, struct claim_object *claim, int64_t *next_ms);
