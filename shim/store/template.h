/* shim/store/template.h: the objects that shape a job's pods before they exist. They are
 * PriorityClasses, RuntimeClasses, LimitRanges and training runtimes. When one changes,
 * `shim->defaults_version` rises and the jobs that it can reach are touched. */
#pragma once

#include "shim/kinds/job_kind.h"
#include "shim/store/store.h"

/* Makes a template into the pod that the API server would store. Returns NULL, or the field of
 * `pod` that names a missing class, for which the API server would refuse every pod. */
const struct tree *template_apply_defaults(const struct shim *shim, atom_t namespace,
                                           struct tree *pod);
/* What it lends lasts until the next object arrives. */
struct job_lookup job_lookup_of(const struct shim *shim);

extern const struct handler template_source_handler;

/* The facts of a kind that has a handler of its own start with this, and it calls these three. */
struct template_source_facts {
    struct tree *tree;
};

void template_source_read(const struct reading *reading, void *facts);
void template_source_clear(void *facts);
void template_source_apply(struct shim *shim, struct object *object);
