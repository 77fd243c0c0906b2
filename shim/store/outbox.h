/* shim/store/outbox.h: sends everything that the shim writes. Urgent writes go at once. Statuses
 * and Events are queued, and namespaces take turns, so that a flood in one delays no other. A
 * status is composed only when it is sent, so changes in between coalesce. */
#pragma once

#include "shim/store/store.h"

struct outbox {
    struct list unanswered, answered;
    struct list unreported; /* Objects whose status may be out of date, not yet in a mailbox. */
    struct map mailboxes;   /* The queued writes of each namespace. */
    struct list turns;
    struct mailbox *fullest; /* The mailbox with the most Events, when last compared. */
    size_t event_count;
    uint64_t last_event;
    int64_t busy_until_ms; /* Each Binding moves it on, so it is far ahead only in a burst. */
    struct timer event_timer;
};

struct reply {
    int status;
    const char *message;
    const struct tree *body; /* For a status patch, the patch that was sent; otherwise NULL. */
};

static inline bool reply_ok(const struct reply *reply)
{
    return reply->status / 100 == 2;
}

/* A handler is not called if its object has been deleted meanwhile. */
typedef void reply_handler(struct shim *shim, struct object *object, const struct reply *reply);

/* Writes to `target`, and later calls `handler` with `listener` and the reply. `listener` and
 * `handler` may each be NULL. */
void outbox_send(struct shim *shim, enum verb verb, const struct object *target,
                 const char *subresource, const struct tree *body, const struct object *listener,
                 reply_handler *handler);
/* Returns an empty patch that applies only to the resourceVersion that we know. */
struct tree *outbox_new_patch(const struct object *object);
/* A merge patch from the `current` status to the `wanted` one, or NULL if they say the same. */
struct tree *outbox_status_patch(const struct object *object, const struct tree *wanted,
                                 const struct tree *current);
/* Queues an update of the object's status after `delay_ms`, unless one is already queued. */
void outbox_report(struct shim *shim, struct object *object, int64_t delay_ms);
/* The same, with a delay that grows with each failure in a row. */
void outbox_report_after_failure(struct shim *shim, struct object *object);

void outbox_report_now(struct shim *shim, struct object *object);

enum event_type { EVENT_NORMAL, EVENT_WARNING };

/* Queues an Event. If `about` is NULL, the Event is about the scheduler's own pod. */
void outbox_event(struct shim *shim, const struct object *about, enum event_type type,
                  const char *reason, const char *format, ...) PRINTF(5, 6);

void outbox_event_at(struct shim *shim, int64_t at_ms, const struct object *about,
                     enum event_type type, const char *reason, const char *note);

/* Sends a warning at once, even from a standby, for something that only this process has seen.
 * Returns false if the cluster can take no more writes. */
bool outbox_warn_now(struct shim *shim, const struct object *about, const char *reason,
                     const char *note);

/* Whether the cluster can take more writes than those that are set aside for Bindings. */
bool outbox_has_spare_room(const struct shim *shim);
/* An Event costs the API server as much as a Binding. So while more than 100 Bindings a second are
 * noted, Events wait for up to 10 s. */
void outbox_note_binding(struct shim *shim);
/* How long a waiting pod's status is put off: in a burst, until the next full second, since most
 * such pods are bound by then and need none. */
int64_t outbox_reason_delay_ms(const struct shim *shim);
/* Whether an Event of that time may go now. If not, a step follows once it may. */
bool outbox_is_event_due(struct shim *shim, int64_t at_ms);
/* Sends one status, or else one Event, of the namespace whose turn it is. Returns false if nothing
 * is due or there is no spare room. */
bool outbox_send_next(struct shim *shim);
/* Replies are only stored as they come. The next step handles them, since only a step knows the
 * time. */
void outbox_note_reply(struct outbox *outbox, void *ticket, int status, const char *message);
void outbox_handle_replies(struct shim *shim);
void outbox_clear(struct outbox *outbox);
