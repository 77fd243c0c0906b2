/* shim/apps/application.h: an application is a namespace and a name, and has exactly one queue.
 *
 * Until its first Binding the queue follows what its object, oldest pod or owners request. That
 * Binding *pins* it, and from then on it is only ever read back from records.
 *
 * One that is named after an owner is that owner's alone. When a namesake of the owner has pods,
 * the application makes way: it keeps its name and its pods, but the name now finds the newer one.
 */
#pragma once

#include "shim/apps/gang.h"
#include "shim/apps/queue_request.h"
#include "shim/store/application.h"

struct inheritance;

/* The phase in its status, or NULL. */
const char *application_object_stored_phase(const struct application_object *app_object);

/* NULL if there is none. */
struct application *application_find(const struct shim *shim, atom_t namespace,
                                     const struct application_ref *app_ref);
/* Finds or makes the one that the name leads to, and touches it. */
struct application *application_for(struct shim *shim, atom_t namespace, const char *name);
/* The object that speaks for it, or NULL. */
struct application_object *application_object_of(const struct application *application);
void application_add_object(struct shim *shim, struct application *application,
                            struct application_object *app_object);
void application_remove_object(struct shim *shim, struct application_object *app_object);

/* Moves the pod to the application of its affiliation. */
void application_join(struct shim *shim, struct pod *pod);
/* The order of its members. */
bool pod_is_older(const struct pod *a, const struct pod *b);
/* The pod has no more say, but is still counted. */
void application_withdraw(struct shim *shim, struct pod *pod);
void application_leave(struct shim *shim, struct pod *pod);
/* After the pod's standing may have changed. */
void application_count(struct shim *shim, struct pod *pod);

void application_touch(struct shim *shim, struct application *application);
void application_touch_pods(struct shim *shim, struct application *application);
void applications_touch_all(struct shim *shim);
/* Those in these namespaces, as if the policy were new. */
void applications_place_again(struct shim *shim, const struct counts *namespaces);
/* The namespace, which placement reads, has come or changed. */
void applications_reconsider(struct shim *shim, atom_t namespace);

/* After its pods were applied: ends it, or starts to count down to that. */
void application_settle(struct shim *shim, struct application *application);

/* What its pods and holds are charged. */
const resources_t *application_usage(const struct application *application);

/* shim/apps/application_phase.c */

/* After its pods were counted. */
void application_review_outcome(const struct shim *shim, struct application *application);
/* A member has ended or gone. */
void application_note_ending(const struct shim *shim, const struct pod *pod);
const char *application_phase(const struct application *application);
/* The message and reason of a condition. The caller frees the message. */
char *application_describe_phase(const struct application *application, const char **reason);

/* shim/apps/application_queue.c */

/* Gives a dirty application its queue, and dirties its pods if that changes anything for them. */
void application_resolve(struct shim *shim, struct application *application);
void application_pin(struct shim *shim, struct application *application);
/* Has its apps count as one against max_applications from now on. */
void application_share_slot(struct shim *shim, struct application *application);
/* A further app in its queue. */
struct app *application_new_app(struct shim *shim, const struct application *application,
                                const char *name, int64_t created_ms);
/* Has one of its apps freed once the asks have moved, and leaves NULL. */
void application_retire_app(struct application *application, struct app **app);
/* Forgets its queue. */
void application_unplace(struct shim *shim, struct application *application);

/* shim/apps/application_check.c */

/* Why the application will not have this waiting pod; REASON_NONE if it will. */
enum reason application_check_pod(struct shim *shim, struct pod *pod,
                                  const struct inheritance *owners, struct buffer *message);
/* If one of the pod's or its owners' queue labels is outranked by one that means another queue,
 * says so. The caller frees it. */
char *application_describe_conflict(const struct shim *shim, const struct application *application,
                                    const struct pod *pod, const struct inheritance *owners);
void application_describe_mismatch(const struct application *application,
                                   const struct queue_request *request, struct buffer *message);
/* Whether a name means the application's queue, or the one that it requested. */
bool application_answers_to(const struct shim *shim, const struct application *application,
                            const struct queue_request *request);
/* If its object came too late and names another queue, says so. The caller frees it. */
char *application_disagreement(const struct shim *shim, const struct application *application);

/* shim/apps/placement.c */

/* Why no rule would place an Application that is yet to be stored, or NULL; the caller frees it.
 * The refusal is final unless its first pod could give the rules more to go by. */
char *application_predict(const struct shim *shim, atom_t namespace, const char *name,
                          const struct application_object *object, bool *is_final);
/* Runs the placement rules as they stand, only to show what each finds. */
void application_trace_placement(const struct shim *shim, const struct application *application,
                                 rule_observer *observe, void *context);
