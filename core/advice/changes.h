/* core/advice/changes.h: making changes in a trial, and finding those that are worth trying. */
#pragma once

#include "core/advice.h"
#include "core/advice/line_trial.h"

/* Names break ties between nodes, and nobody knows those of nodes that are yet to be added. Each is
 * the first character of such a name, and no real one has it. */
enum naming { NAMED_LAST = '~', NAMED_FIRST = '!' };

/* A trial of some changes, with what it has made for them. */
struct change_trial {
    struct line_trial line;
    const struct advice *advice;
    enum naming naming;
    struct packing_weights weights;
    VEC(struct requirements *) requirements;
    VEC(struct set_template *) templates;
    pods_t members;
    VEC(struct node *) added;
    VEC(struct altered_node) altered;
    VEC(struct device *) devices;
    VEC(amount_t *) counters;
    bool changes_kept, recheck_cross_node;
};

/* core/advice/changes.c */

/* Makes the changes. Play `trial->line` next. */
void change_trial_begin(struct change_trial *trial, struct core *core, struct pod_info *subject,
                        const struct advice *advice, enum naming naming, uint64_t work_limit);
void change_trial_end(struct change_trial *trial);
/* The limit that a change of quota sets, as it is now. */
amount_t change_limit_now(const struct change *change);

/* core/advice/changed_nodes.c. The undo log knows no nodes, so these go around the trial. */

void change_nodes(struct change_trial *trial, struct core *core, const struct change *change);
void restore_nodes(struct change_trial *trial, struct core *core);
/* Whether Kubernetes sets the taint for a node's condition, such as not being Ready. */
bool taint_is_of_condition(const struct taint *taint);

/* core/advice/changed_pods.c */

/* Makes the changes to the subject's own manifests. */
void change_pods(struct change_trial *trial);
/* The only request of its only claim, if nothing else depends on that; or NULL. */
const struct device_request *only_device_request(const struct requirements *requirements);

/* core/advice/proposals.c */

/* A change at its most generous, with the least that is worth trying and the step between. */
struct proposal {
    struct change change;
    amount_t least, step; /* `step` is 0 if it has no amount, and negative if less is more. */
};

typedef VEC(struct proposal) proposals_t;
typedef VEC(struct work) works_t;

/* What proposals point to. A zeroed one is empty. */
struct proposal_store {
    works_t running, ahead;
    VEC(atom_t *) node_lists;
    VEC(struct node_spec *) specs;
};

/* Lists what might remove the obstacles that the subject met in a trial that is still open. */
void proposals_find(struct change_trial *trial, struct proposal_store *store,
                    proposals_t *proposals);
void proposal_store_clear(struct proposal_store *store);
/* Adds it, unless the same is there. */
void proposals_add(proposals_t *proposals, struct proposal proposal);
/* Whether they differ at most in their amounts. */
bool change_is_same(const struct change *a, const struct change *b);
/* By how much the charge would exceed the limits that the change raises; negative if it fits. */
amount_t change_excess(const struct change *change, const struct app *app,
                       const resources_t *charge);
/* Memory is rounded up to what a person would write. */
amount_t limit_round_up(atom_t resource, amount_t amount);

/* core/advice/node_proposals.c */

/* For a set of the subject's plan, in the flavors that it is assigned. */
void propose_for_nodes(struct change_trial *trial, const struct member_set *set,
                       struct proposal_store *store, proposals_t *proposals);
void propose_selector_keys(const struct requirements *requirements, const labels_t *labels,
                           proposals_t *proposals);

/* core/advice/works.c */

/* All that runs and could be stopped for the subject, in the order in which it is likely to end. */
void works_list_running(struct core *core, const struct pod_info *subject, works_t *works);
/* All that waits ahead of it in its queue, in order. */
void works_list_ahead(const struct pod_info *subject, works_t *works);
/* Removes it in a trial, or takes it out of line. */
void work_try_end(struct core *core, const struct work *work);
/* Whether it has room on one of these nodes, which are keys. */
bool work_is_on(const struct work *work, const struct counts *nodes);
