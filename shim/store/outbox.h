/* shim/store/outbox.h: everything that the shim writes. Urgent writes go at once. Statuses and
 * Events wait, and namespaces take turns, so that one's flood delays no other. A status is composed
 * only when it is sent, so changes in between coalesce. */
#pragma once

#include "shim/store/store.h"

struct outbox {
    struct list unanswered, answered;
    struct list unreported; /* Objects whose status may be out of date, not yet in a mailbox. */
    struct map mailboxes;   /* By namespace. */
    struct list turns;
    struct mailbox *fullest; /* In Events, as last compared. */
    size_t event_count;
    uint64_t last_event;
};

struct reply {
    int status;
    const char *message;
    const struct tree *body; /* What was written, for a status patch; else NULL. */
};

static inline bool reply_ok(const struct reply *reply)
{
    return reply->status / 100 == 2;
}

/* Not called if the object has gone meanwhile. */
typedef void reply_handler(struct shim *shim, struct object *object, const struct reply *reply);

/* Writes to `target`, and tells `handler` about it for `listener`. Either may be NULL. */
void outbox_send(struct shim *shim, enum verb verb, const struct object *target,
                 const char *subresource, const struct tree *body, const struct object *listener,
                 reply_handler *handler);
/* A patch that applies only to the version that we know. The caller fills it in. */
struct tree *outbox_new_patch(const struct object *object);
/* A merge patch from the `current` status to the `wanted` one, or NULL if they say the same. */
struct tree *outbox_status_patch(const struct object *object, const struct tree *wanted,
                                 const struct tree *current);
/* Has the object's status composed, after `delay_ms` unless that is already due sooner. */
void outbox_report(struct shim *shim, struct object *object, int64_t delay_ms);

void outbox_report_now(struct shim *shim, struct object *object);

enum event_type { EVENT_NORMAL, EVENT_WARNING };

/* With no object, it is about the scheduler's own pod. */
void outbox_event(struct shim *shim, const struct object *about, enum event_type type,
                  const char *reason, const char *format, ...) PRINTF(5, 6);

void outbox_event_at(struct shim *shim, int64_t at_ms, const struct object *about,
                     enum event_type type, const char *reason, const char *note);

/* An Event about what only this process has seen, so that even a standby sends it. False if there
 * is no spare room. */
bool outbox_warn_now(struct shim *shim, const struct object *about, const char *reason,
                     const char *note);

/* Whether there is more room than is kept for Bindings. */
bool outbox_has_spare_room(const struct shim *shim);
/* Gives one namespace its turn, for a status or else an Event. False if nothing waits, or there is
 * no spare room. */
bool outbox_send_next(struct shim *shim);
/* Replies are only noted as they come, and acted on in the next step, which knows the time. */
void outbox_note_reply(struct outbox *outbox, void *ticket, int status, const char *message);
void outbox_handle_replies(struct shim *shim);
void outbox_clear(struct outbox *outbox);
