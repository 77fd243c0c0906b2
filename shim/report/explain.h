/* shim/report/explain.h: explanations as the REST API gives them: a summary, and sections of lines
 * that may link to other things. They name no pod, job or application that the caller may not see.
 *
 * Each function returns NULL if its subject does not exist or is not visible. They run trials in
 * the core (core/explain.h), so call them only in a forked copy of the process, or in one that is
 * about to end. */
#pragma once

#include "base/buffer.h"
#include "shim/report/view.h"

/* Returns a sentence that says that the latest configuration was refused, or NULL if it is in
 * force. A NULL `visibility` sees all. The caller frees it. */
char *shim_describe_bad_config(const struct shim *shim, const struct visibility *visibility);

struct explain_query {
    struct shim *shim;
    const struct visibility *visibility;
    int64_t now_ms;
};

struct tree *explain_pod(const struct explain_query *query, const char *namespace,
                         const char *name);
struct tree *explain_application(const struct explain_query *query, const char *namespace,
                                 const char *name);
/* For a job or another controller of pods. `word` names its kind, as for kubectl, and "job" means
 * any kind of job. If several objects answer to that, it returns NULL and lists them in `rivals`.
 */
struct tree *explain_workload(const struct explain_query *query, const char *word,
                              const char *namespace, const char *name, struct buffer *rivals);
bool explain_knows_kind(const char *word);
/* Returns the path of the ClusterQueue, LocalQueue, Cohort or Queue object of that name, or NULL.
 */
const char *explain_find_queue(const struct explain_query *query, const char *namespace,
                               const char *name);
struct tree *explain_queue(const struct explain_query *query, const char *path);
struct tree *explain_node(const struct explain_query *query, const char *name);
/* This may name any pod, so it is only for callers who see every namespace. */
struct tree *explain_rebalance(const struct explain_query *query);
