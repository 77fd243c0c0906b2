/* placement/filter.h: which applications a rule applies to. */
#pragma once

#include "base/error.h"
#include "base/k8s/selector.h"
#include "placement/access.h"

/* What the rules may know of an application. Everything is borrowed. */
struct placement_input {
    const struct identity *who;
    atom_t namespace, service_account;
    const labels_t *labels, *namespace_labels;
    const char *parent_queue; /* From the namespace's annotation, or NULL. */
    const char *requested;    /* The queue that the application asks for, or NULL. */
    bool has_default_local_queue, has_namespace_limit;
    bool needs_local_queue; /* By Kueue's manageJobsWithoutQueueName. */
};

/* Exact names, or one unanchored regular expression. */
struct names {
    bool given;
    atoms_t exact;
    struct pattern *pattern;
};

/* An application matches if every part that is given matches, except that `users` and `groups` are
 * alternatives. A zeroed filter passes everyone. */
struct filter {
    bool deny;
    struct names users, groups, namespaces, service_accounts;
    struct selector labels, namespace_labels;
};

bool names_set_pattern(struct names *names, const char *expression, struct error *err);
/* If an expression takes too long, this fails instead of guessing. */
bool filter_passes(const struct filter *filter, const struct placement_input *input, bool *passes,
                   struct error *err);
void filter_clear(struct filter *filter);
