/* web/copies.h: answers calls from a forked copy of the process. The copy sees one consistent
 * state, may take its time and may try things out, while the scheduler pays only for the fork. */
#pragma once

#include "base/os/loop.h"
#include "web/call.h"

struct copies;

struct copies *copies_new(struct loop *loop);
/* Kills the copies. Their calls are not resumed. */
void copies_free(struct copies *copies);
/* Runs the call's handler in a copy, when its turn comes, and then resumes the call. */
void copies_answer(struct copies *copies, struct call *call);
