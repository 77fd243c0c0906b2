/* shim/apps/application.h: applications. An application is identified by a namespace and a name,
 * and has exactly one queue. The core's `struct app` stands for it there.
 *
 * Until its first Binding, the queue follows what its Application object, oldest pod or owners
 * request. That Binding *pins* the queue, which from then on is only read back from records
 * (shim/decode/record.h).
 *
 * An application that is named after an owner belongs to that owner alone. When a newer owner of
 * the same name has pods, the old application *makes way*: it keeps its name and its pods, but the
 * name now finds the newer one. */
#pragma once

#include "shim/apps/gang.h"
#include "shim/apps/queue_request.h"
#include "shim/store/application.h"

struct inheritance;

/* Returns the phase in the object's status, or NULL. */
const char *application_object_stored_phase(const struct application_object *app_object);

/* Returns NULL if there is no such application. */
struct application *application_find(const struct shim *shim, atom_t namespace,
                                     const struct application_ref *app_ref);
/* Finds or creates the application of that name, and touches it. */
struct application *application_for(struct shim *shim, atom_t namespace, const char *name);
/* The same for a pod's or a job's reference. `created_ms` is that object's. */
struct application *application_for_ref(struct shim *shim, atom_t namespace,
                                        const struct application_ref *app_ref, int64_t created_ms);
/* Returns the application's Application object, or NULL. monoq's kind wins over YuniKorn's. */
struct application_object *application_object_of(const struct application *application);
void application_add_object(struct shim *shim, struct application *application,
                            struct application_object *app_object);
void application_remove_object(struct shim *shim, struct application_object *app_object);

/* Moves the pod into the application that its `app_ref` names. */
void application_join(struct shim *shim, struct pod *pod);
/* Whether the pod started in another application, before its job was seen. It keeps that queue. */
bool pod_came_before_job(const struct pod *pod);
/* The order of an application's members. */
bool pod_is_older(const struct pod *a, const struct pod *b);
/* Makes the pod inactive. It is still counted, but has no more say in the application's queue or
 * gang. */
void application_withdraw(struct shim *shim, struct pod *pod);
void application_leave(struct shim *shim, struct pod *pod);
/* Counts the pod again. Call it after the pod's category may have changed. */
void application_count(struct shim *shim, struct pod *pod);

void application_touch(struct shim *shim, struct application *application);
void application_touch_pods(struct shim *shim, struct application *application);
void applications_touch_all(struct shim *shim);
/* Touches the applications in these namespaces as if the policy had changed. */
void applications_place_again(struct shim *shim, const struct counts *namespaces);
/* Touches the namespace's unpinned applications. Call it when the Namespace object, which the rules
 * read, has arrived or changed. */
void applications_reconsider(struct shim *shim, atom_t namespace);

/* Call it after the application's pods were applied. If none is left, it ends the application, at
 * once or after a delay. */
void application_settle(struct shim *shim, struct application *application);

/* Notes, for views, which pods must start together. */
void application_note_gang(struct application *application, const pod_set_specs_t *pod_sets);
/* Returns what the application's pods and reservations are charged. */
const resources_t *application_usage(const struct application *application);

/* shim/apps/application_phase.c */

/* Decides whether the application has completed or failed. Call it after its pods were counted. */
void application_review_outcome(const struct shim *shim, struct application *application);
/* Call it when a member has finished or was deleted. */
void application_note_ending(const struct shim *shim, const struct pod *pod);
struct job;
/* A job that has failed fails its own application, even if it is not queued whole. */
void application_note_job(struct shim *shim, struct application *application,
                          const struct job *job);
const char *application_phase(const struct application *application);
/* Returns the message for a condition, which the caller frees, and sets its reason. */
char *application_describe_phase(const struct application *application, const char **reason);

/* shim/apps/application_queue.c */

/* Gives a dirty application its queue, and dirties its pods if that changes anything for them. */
void application_resolve(struct shim *shim, struct application *application);
void application_pin(struct shim *shim, struct application *application);
/* Lets the rules choose its queue again. It keeps its app in the core if they choose the same. */
void application_unpin(struct application *application);
/* Makes all of the application's apps in the core count as one against max_applications. */
void application_share_slot(struct shim *shim, struct application *application);
/* Creates a further app in the core, in the application's queue. */
struct app *application_new_app(struct shim *shim, const struct application *application,
                                const char *name, int64_t created_ms);
/* Sets `*app` to NULL. The app is freed once its pods have moved to another. */
void application_retire_app(struct application *application, struct app **app);
/* Forgets the application's queue. */
void application_unplace(struct shim *shim, struct application *application);

/* shim/apps/application_check.c */

/* Returns why the application accepts nothing, or REASON_NONE. `membership` is a pod's. */
enum reason application_check(const struct application *application,
                              const struct membership *membership, struct buffer *message);
/* Returns why the application does not accept this waiting pod, or REASON_NONE if it does. */
enum reason application_check_pod(struct shim *shim, struct pod *pod,
                                  const struct inheritance *owners, struct buffer *message);
/* Returns a warning if two queue labels of the pod or its owners mean different queues, or else
 * NULL. The caller frees it. */
char *application_describe_conflict(const struct shim *shim, const struct application *application,
                                    const struct pod *pod, const struct inheritance *owners);
void application_describe_mismatch(const struct application *application,
                                   const struct queue_request *request, struct buffer *message);
/* Whether the request means the application's queue, or the queue that the application
 * requested. */
bool application_matches_request(const struct shim *shim, const struct application *application,
                                 const struct queue_request *request);
/* Returns a message if the Application object came after its pods started and names another queue,
 * or else NULL. The caller frees it. */
char *application_disagreement(const struct shim *shim, const struct application *application);

/* shim/apps/placement.c */

/* Returns why no rule would place an Application that is not stored yet, or NULL. The caller frees
 * it. `*is_final` is false if the first pod could still change the rules' answer. */
char *application_predict(const struct shim *shim, atom_t namespace, const char *name,
                          const struct application_object *object, bool *is_final);
/* Runs the placement rules as they stand, only to show what each finds. */
void application_trace_placement(const struct shim *shim, const struct application *application,
                                 rule_observer *observe, void *context);
