/* conf/yunikorn/yunikorn.h: what the parts of the queues.yaml reader share. The reader refuses what
 * YuniKorn refuses, so a file that works in one works in the other. It adds only Kubernetes'
 * quantities, and keys in any case. */
#pragma once

#include "conf/common/draft.h"

void yunikorn_read(struct tree *document, struct draft *draft, struct faults *faults);
/* Reads a source in DIALECT_YUNIKORN_SETTINGS. What `native`, which may be NULL, sets too stays. */
void yunikorn_read_settings(const struct tree *document, const struct tree *native,
                            struct policy *policy, struct faults *faults);

/* Puts the known keys in lower case, and records a fault for any other. Returns `map`. */
struct tree *yunikorn_keys(struct faults *faults, struct tree *map, const char *const *known);
bool yunikorn_is_user(const char *name);
bool yunikorn_is_group(const char *name);

void yunikorn_read_acl(struct faults *faults, const struct tree *at, struct acl *acl);
void yunikorn_read_properties(struct faults *faults, const struct tree *properties,
                              struct queue_traits *traits);
void yunikorn_read_rules(struct faults *faults, const struct tree *rules, struct draft *draft);
