/* shim/apps/placement.h: presents an application to the placement rules. Their input comes from the
 * Application object, or else from the oldest job or pod, or else from its owners. */
#pragma once

#include "shim/apps/application.h"
#include "shim/apps/related_objects.h"

/* Returns the job that speaks for the application in place of its oldest pod, or NULL. */
const struct job *application_leading_job(const struct application *application);
/* Returns NULL until the watch has delivered the Namespace. */
const struct namespace_object *application_namespace(const struct shim *shim,
                                                     const struct application *application);
/* Returns who submitted the application. The caller clears it. */
struct identity application_identity(const struct shim *shim,
                                     const struct application *application);
/* The result borrows everything, and its `requested` is not yet set. */
struct placement_input application_placement_input(const struct shim *shim,
                                                   const struct application *application,
                                                   const struct identity *who);
/* Sets `*incomplete` if an owner that could change the answer is yet to be delivered. */
struct queue_request application_queue_request(const struct shim *shim,
                                               const struct application *application,
                                               bool *incomplete);
/* Finds the queue that a request leads to, through a LocalQueue or by the rules. It changes only
 * `record`, in which it sets the queue, Kueue's names, and the requested queue if that was
 * overridden. Returns false and sets `err` if there is no queue. */
bool queue_request_resolve(const struct shim *shim, const struct placement_input *input,
                           const struct queue_request *request, bool is_bound,
                           struct record *record, struct error *err);
/* Mixes a text, which may be NULL, into the hash. */
void hash_add_text(uint64_t *hash, const char *text);
/* As long as this hash and the policy stay the same, the rules give the same answer. */
uint64_t placement_input_hash(const struct placement_input *input,
                              const struct queue_request *request, bool has_bound_pod);
/* Puts the rules' findings into a message that says what to do. The caller frees it. */
char *application_describe_refusal(const struct application *application,
                                   const struct queue_request *request, const char *findings);
