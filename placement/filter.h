/* placement/filter.h: which applications a rule applies to. */
#pragma once

#include "base/error.h"
#include "base/k8s/selector.h"
#include "placement/access.h"

/* What placement may know of an application. Everything is borrowed. */
struct placement_input {
    const struct identity *who;
    atom_t namespace, service_account;
    const labels_t *labels, *namespace_labels;
    const char *parent_queue; /* From the namespace's annotation, or NULL. */
    const char *requested;    /* Or NULL. */
    bool has_default_local_queue, has_namespace_limit;
};

/* Exact names, or one unanchored regular expression. */
struct names {
    bool given;
    atoms_t exact;
    struct pattern *pattern;
};

/* An applicant matches if its user or one of its groups does, where either is given, and so does
 * everything else that is given. A zeroed filter passes everyone. */
struct filter {
    bool deny;
    struct names users, groups, namespaces, service_accounts;
    struct selector labels, namespace_labels;
};

bool names_set_pattern(struct names *names, const char *expression, struct error *err);
/* Fails if an expression takes too long, rather than guess. */
bool filter_passes(const struct filter *filter, const struct placement_input *input, bool *passes,
                   struct error *err);
void filter_clear(struct filter *filter);
