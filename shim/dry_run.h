/* shim/dry_run.h: a cluster that drops every write, and says that it succeeded. */
#pragma once

#include "base/vec.h"
#include "shim/seam.h"

struct dry_run {
    struct cluster cluster, *real;
    VEC(void *) tickets;
};

/* The dry run copies the timings of `real`, and only ever asks it to list a kind again. */
void dry_run_init(struct dry_run *dry_run, struct cluster *real);
/* Answers the writes that were made so far. Returns false if there were none. */
bool dry_run_reply(struct dry_run *dry_run, const struct cluster_listener *listener);
void dry_run_clear(struct dry_run *dry_run);
