/* shim/decode/topology.h: reads Kueue's topology annotations, and a pod's rank in its pod set.
 *
 * A problem is text that completes "monoq cannot honour". It names the annotation, and the cure. */
#pragma once

#include "shim/decode/reading.h"
#include "shim/kinds/job_kind.h"

/* Fills a zeroed request. If there is a problem it is returned, and the request has no slices. */
const char *topology_read(const struct tree *annotations, struct topology_request *request);
/* Annotates each template with the domains that its operator will hold its pods to. A job that asks
 * for a topology itself is taken at its word. */
void topology_foresee(const struct job_layout *layout);
/* Records a fault for each rule of Kueue's that a job's templates break, alone or together. */
void topology_check_job(const struct job_layout *layout, struct faults *faults);

/* Which label numbers the pods of a pod set, and from which number. */
struct numbering {
    atom_t label; /* NULL for one that a known operator sets. */
    int64_t offset;
};

struct numbering topology_read_numbering(const struct tree *annotations);
/* A pod's number, less the offset; negative if it has none. */
int64_t topology_index_of(const struct numbering *numbering, const labels_t *labels);
/* Which of its pod set's Jobs a JobSet's pod belongs to; else 0. */
int64_t topology_job_index_of(const labels_t *labels);
