/* tests/sim/actors.h: those who write to the server beside monoq and the embedded controllers.
 *
 * Kubelets and tenants do what the annotation test/acts of the Namespace `acts` lists, in order of
 * time; tests/sim/acts.py draws it. The controller of the admission check `budget` answers as it
 * likes. */
#pragma once

#include "shim/shim.h"
#include "tests/sim/network.h"

struct actors {
    struct network *network;
    struct tree *script;
    const struct tree *next_act;
    bool has_finalizers;
    bool was_unwarned;      /* The webhook has let a pod through without naming its odd field. */
    struct tree *approvals; /* The flavors of each job's last Ready, until an admission uses it. */
};

/* Does what is due. `webhook` answers for pods that go round the scheduler, and is NULL while it is
 * down. */
void actors_act(struct actors *actors, struct shim *webhook);
/* Returns when something is next due, or NEVER. */
int64_t actors_next_ms(const struct actors *actors);
void actors_clear(struct actors *actors);

/* tests/sim/check_controller.c */

void check_controller_answer(struct actors *actors);
int64_t check_controller_next_ms(const struct network *network);
