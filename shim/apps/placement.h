/* shim/apps/placement.h: an application as the placement rules see it. Its object speaks for it,
 * else its oldest pod, else that pod's owners. */
#pragma once

#include "shim/apps/application.h"
#include "shim/apps/related_objects.h"

/* NULL until the watch has delivered it. */
const struct namespace_object *application_namespace(const struct shim *shim,
                                                     const struct application *application);
/* The caller clears it. */
struct identity application_identity(const struct shim *shim,
                                     const struct application *application);
/* Borrows everything, and requests no queue yet. */
struct placement_input application_placement_input(const struct shim *shim,
                                                   const struct application *application,
                                                   const struct identity *who);
/* Sets `*incomplete` if an owner that could change the answer is yet to be delivered. */
struct queue_request application_queue_request(const struct shim *shim,
                                               const struct application *application,
                                               bool *incomplete);
/* Where a request leads, through a LocalQueue or by the rules. It changes nothing but `record`, of
 * which it sets the queue, the requested one if that was overridden, and Kueue's names. False, with
 * `err` set and no queue, if it leads nowhere. */
bool queue_request_resolve(const struct shim *shim, const struct placement_input *input,
                           const struct queue_request *request, bool is_bound,
                           struct record *record, struct error *err);
/* NULL counts too. */
void hash_add_text(uint64_t *hash, const char *text);
/* While it is the same, the rules of one policy give the same answer. */
uint64_t placement_input_hash(const struct placement_input *input,
                              const struct queue_request *request, bool has_bound_pod);
/* Puts the rules' findings into a message that says what to do. The caller frees it. */
char *application_describe_refusal(const struct application *application,
                                   const struct queue_request *request, const char *findings);
