/* sim/demand.h: the pods that the simulated autoscaler would buy nodes for, highest priority first
 * and then by name. They are listed only from the first question on. */
#pragma once

#include "sim/wants.h"

struct demand {
    struct ordered_link link;
    struct entry *pod;
    int64_t priority;
    struct packable_pod packable; /* Empty until it is asked for. */
};

/* These return NULL at the end. */
struct demand *demand_first(struct sim *sim);
struct demand *demand_next(struct demand *demand);
/* The result is lent until the pod changes. */
const struct packable_pod *demand_read(struct sim *sim, struct demand *demand);
void demand_note_pod(struct sim *sim, struct entry *pod);
void demand_clear(struct sim *sim);
