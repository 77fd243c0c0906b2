/* shim/decode/gang.h: reads YuniKorn's task groups and Kueue's pod groups into the facts of a gang.
 */
#pragma once

#include "core/core.h"
#include "shim/decode/naming.h"

enum { POD_SETS_MAX = 64 };

enum gang_style { GANG_STRICT, GANG_SOFT, GANG_HARD };

struct gang_facts {
    pod_set_specs_t pod_sets; /* Empty if the object declares no gang. */
    enum gang_style style;
    bool is_pod_group;  /* The gang is one of Kueue's pod groups. */
    bool indivisible;   /* See `struct gang_spec`. */
    int64_t timeout_ms; /* 0 for the default. */
    atom_t problem;     /* Why the annotations are ignored. */
};

void gang_read_task_groups(const struct reading *reading, const struct tree *groups,
                           struct gang_facts *gang);
void gang_read_annotations(const struct reading *reading, struct gang_facts *gang);
/* Returns false if Kueue's annotation with the group's size is present but invalid. */
bool gang_read_pod_group(const struct reading *reading, struct requirements *requirements,
                         const labels_t *labels, struct gang_facts *gang);
bool gang_facts_equal(const struct gang_facts *a, const struct gang_facts *b);
void gang_facts_clear(struct gang_facts *gang);
