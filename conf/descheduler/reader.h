/* conf/descheduler/reader.h: what the files that read a DeschedulerPolicy share. */
#pragma once

#include "base/k8s/field.h"
#include "base/text.h"
#include "core/model/policy.h"

struct reader {
    struct faults *faults;
    struct move_policy *moves;
    struct move_rule evictor; /* The evictor settings of the profile that is being read. */
    /* What monoq.conf has set. Every rule keeps these protections. */
    atoms_t spared_namespaces;
    int64_t least_replicas, least_age_ms[MOVE_KINDS];
    struct move_rule *latest[MOVE_KINDS];
    size_t health_filters;
};

/* conf/descheduler/evictor.c */

void evictor_read(struct reader *reader, const struct tree *args);
/* These settings have the same names at the top of v1alpha1 as in the arguments of v1alpha2's
 * evictor. */
void evictor_read_protections(struct reader *reader, const struct tree *args);
/* Adds a rule with the evictor's settings, and the filters in `params`. */
struct move_rule *evictor_add_rule(struct reader *reader, enum move_kind kind,
                                   const struct tree *params);

/* In v1alpha1, a plugin's own arguments may be nested in `params`, under `key`. */
static inline const struct tree *own_args(struct faults *faults, const struct tree *params,
                                          const char *key)
{
    return tree_get(params, key) ? field_map(faults, params, key) : params;
}

static inline bool lists(const struct tree *list, const char *word)
{
    TREE_EACH (item, list) {
        if (text_equal(tree_text(item), word))
            return true;
    }
    return false;
}

/* conf/descheduler/health.c: `at` is where the plugin is enabled. */

void health_read_lifetime(struct reader *reader, const struct tree *at, const struct tree *params);
void health_read_restarts(struct reader *reader, const struct tree *at, const struct tree *params);
void health_read_failed(struct reader *reader, const struct tree *at, const struct tree *params);
