/* tests/sim/audit_moves.h: checks that moves cost no service, against the server's objects. */
#pragma once

#include "tests/sim/network.h"

/* `notes` is a map that the caller keeps for these functions. */

/* Outside a storm, a move evicts a detached pod only when as many others are Ready as were when it
 * was detached, and any other only if another replica is Ready or the pod allows it. */
void audit_move_write(const struct network *network, const struct write *write, struct tree *notes);
/* A workload whose pods have the annotation test/least-ready never has fewer Ready pods once it has
 * had that many, whatever the faults. */
void audit_service(const struct network *network, struct tree *notes);
/* At rest no pod is detached, and one with the annotation test/ends-on is on that node. */
void audit_move_rest(const struct network *network);
