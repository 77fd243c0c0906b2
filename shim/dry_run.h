/* shim/dry_run.h: a cluster that drops every write, and says that it succeeded. */
#pragma once

#include "base/vec.h"
#include "shim/seam.h"

struct dry_run {
    struct cluster cluster;
    VEC(void *) tickets;
};

/* It keeps the pace of `real`, but has no way to reach it. */
void dry_run_init(struct dry_run *dry_run, const struct cluster *real);
/* Answers the writes so far. False if there were none. */
bool dry_run_reply(struct dry_run *dry_run, const struct cluster_listener *listener);
void dry_run_clear(struct dry_run *dry_run);
