/* tests/sim/audit.h: checks against the server's objects, which a late event cannot falsify. */
#pragma once

#include "shim/shim.h"
#include "tests/sim/network.h"

/* tests/sim/audit_write.c. A Binding must overfill no node or queue, break no filter, and keep its
 * application in one queue. Nothing may stop a pod against its disruption budget. */
void audit_write(const struct network *network, const struct write *write);

/* tests/sim/audit.c. Once all events have arrived, the scheduler must know exactly the server's
 * pods. */
void audit_knowledge(const struct network *network, const struct shim *shim);
/* The members of a gang that require one topology level must run in one of its domains, and so must
 * those of a slice. */
void audit_topology(const struct network *network);
/* Without a policy the scheduler does nothing, but must not pile up the pods that come and go
 * meanwhile. */
void audit_idling(const struct shim *shim);
/* At rest nothing is reserved, no gang is partial, and every waiting pod has a lasting reason. */
void audit_rest(const struct network *network, const struct shim *shim);
/* At rest, without a storm: no pod has started whose field could not be obeyed, unless an Event has
 * named that. The note `named` has a text of that Event for each such pod. */
void audit_named(const struct network *network);
