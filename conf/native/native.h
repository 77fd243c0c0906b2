/* conf/native/native.h: what the parts of the monoq.conf reader share. */
#pragma once

#include "conf/common/draft.h"

void native_read(const struct tree *document, struct policy *settings, struct draft *draft,
                 struct faults *faults);

typedef void pair_reader(struct faults *faults, const struct tree *at, const char *name,
                         const char *value, void *out);

/* Keys in libconfig cannot hold a dot or slash, so pairs are written as kubectl takes them: "cpu=4,
 * nvidia.com/gpu=1". For plain names, a libconfig group works too. */
void native_read_pairs(struct faults *faults, const struct tree *at, pair_reader *read, void *out);
void native_read_amounts(struct faults *faults, const struct tree *at, resources_t *amounts);
/* Reads a group that may have only the `known` keys. */
const struct tree *native_read_group(struct faults *faults, const struct tree *parent,
                                     const char *key, const char *const *known);

/* conf/native/flavors.c */

#define FLAVOR_KEYS "resource_groups", "covered_only", "fungibility", "cohort"

void native_read_flavors(struct faults *faults, const struct tree *document, struct policy *policy);
/* Call it after the queue's quota and the policy's flavors have been read. */
void native_read_queue_flavors(struct faults *faults, const struct tree *group,
                               const struct policy *policy, struct draft_queue *queue);

/* conf/native/usage.c */

#define USAGE_KEYS "usage_half_life", "admission_fair_sharing"

void native_read_usage(struct faults *faults, const struct tree *document,
                       struct core_policy *policy);

/* conf/native/moves.c */

void native_read_moves(struct faults *faults, const struct tree *document,
                       struct move_policy *moves);
