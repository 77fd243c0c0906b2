#include "shim/store/outbox.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/store/state.h"

enum {
    ROOM_KEPT_FOR_BINDINGS = 8,
    /* Enough for one Event for each of Kubernetes' maximum of 150,000 pods. */
    EVENTS_QUEUED_MAX = 200000,
    EVENT_NOTE_SIZE_MAX = 1024,
    EVENT_NAME_PREFIX_MAX = 200,
    EVENT_TRIES_MAX = 5,
    EVENT_DELAY_MAX_MS = 10 * SECOND_MS,
    /* A burst has more Bindings than this in each of the cluster's paces. It begins once they are
     * two paces ahead of that, and ends at most three paces after the last. */
    BINDINGS_IN_A_PACE = 10,
    PACES_TO_BURST = 2,
    PACES_AHEAD_MAX = 5,
};

/* A queued Event. It is a single allocation, since a backlog may leave one queued for each pod. */
struct event {
    struct list_link link;
    atom_t namespace;
    const char *reason;
    int64_t at_ms;
    uint32_t number;
    uint8_t kind, type, tries;
    /* Three strings: the subject's name, its UID (which may be empty) and the note. */
    char texts[];
};

static const char *text_after(const char *text)
{
    return text + strlen(text) + 1;
}

/* The statuses and Events of one namespace that wait to be sent. */
struct mailbox {
    atom_t namespace;
    struct list_link turn;
    struct list unreported, events;
};

/* A write that awaits its reply. It names the listener by key instead of pointing at it, since the
 * listener may be deleted before the reply comes. */
struct ticket {
    struct list_link link;
    enum kind kind;
    char *key;
    uint64_t serial;
    reply_handler *handler;
    struct tree *body;
    struct event *event;
    int status;
    char *message;
};

static void event_free(struct event *event)
{
    if (!event)
        return;
    list_remove(&event->link);
    atom_drop(event->namespace);
    free(event);
}

static struct mailbox *mailbox_for(struct outbox *outbox, atom_t namespace)
{
    struct mailbox *mailbox = map_get_bytes(&outbox->mailboxes, &namespace, sizeof namespace);
    if (!mailbox) {
        mailbox = xmalloc(sizeof *mailbox);
        *mailbox = (struct mailbox){atom_hold(namespace)};
        map_put_bytes(&outbox->mailboxes, &mailbox->namespace, sizeof namespace, mailbox);
        list_append(&outbox->turns, &mailbox->turn);
    }
    return mailbox;
}

static void mailbox_free(struct outbox *outbox, struct mailbox *mailbox)
{
    LIST_EACH (due, &mailbox->unreported, struct due_report, link)
        due_report_free(due);
    LIST_EACH (event, &mailbox->events, struct event, link)
        event_free(event);
    if (outbox->fullest == mailbox)
        outbox->fullest = NULL;
    map_remove_bytes(&outbox->mailboxes, &mailbox->namespace, sizeof mailbox->namespace);
    list_remove(&mailbox->turn);
    atom_drop(mailbox->namespace);
    free(mailbox);
}

static struct event *take_event(struct outbox *outbox, struct mailbox *mailbox)
{
    struct event *event = LIST_FIRST(&mailbox->events, struct event, link);
    list_remove(mailbox->events.first);
    outbox->event_count--;
    return event;
}

static void queue_event(struct outbox *outbox, struct event *event)
{
    struct mailbox *mailbox = mailbox_for(outbox, event->namespace);
    list_append(&mailbox->events, &event->link);
    if (!outbox->fullest || mailbox->events.count > outbox->fullest->events.count)
        outbox->fullest = mailbox;
    if (++outbox->event_count > EVENTS_QUEUED_MAX)
        event_free(take_event(outbox, outbox->fullest));
}

static void ticket_free(struct ticket *ticket)
{
    list_remove(&ticket->link);
    event_free(ticket->event);
    tree_free(ticket->body);
    free(ticket->key);
    free(ticket->message);
    free(ticket);
}

static struct ticket *ticket_new(struct shim *shim, const struct object *listener,
                                 reply_handler *handler)
{
    struct ticket *ticket = xcalloc(1, sizeof *ticket);
    if (listener)
        *ticket = (struct ticket){
            .kind = listener->kind, .key = xstrdup(listener->key), .serial = listener->serial};
    ticket->handler = handler;
    list_append(&shim->outbox.unanswered, &ticket->link);
    return ticket;
}

void outbox_send(struct shim *shim, enum verb verb, const struct object *target,
                 const char *subresource, const struct tree *body, const struct object *listener,
                 reply_handler *handler)
{
    shim->cluster->write(shim->cluster,
                         &(struct write){verb, target->kind, target->namespace, target->name,
                                         subresource, body, ticket_new(shim, listener, handler)});
}

struct tree *outbox_new_patch(const struct object *object)
{
    struct tree *patch = tree_add_map(NULL, NULL);
    SCOPED_TEXT char *version = object_version(object);
    tree_add_text(tree_add_map(patch, "metadata"), "resourceVersion", version);
    return patch;
}

/* A merge patch removes only what it sets to null. */
static void add_removals(struct tree *wanted, const struct tree *current)
{
    if (!tree_is(wanted, TREE_MAP))
        return;
    TREE_EACH (entry, current) {
        if (tree_get(wanted, entry->key))
            add_removals(tree_get(wanted, entry->key), entry);
        else
            tree_set_text(wanted, entry->key, NULL);
    }
}

struct tree *outbox_status_patch(const struct object *object, const struct tree *wanted,
                                 const struct tree *current)
{
    if (tree_hash(wanted) == tree_hash(current) || (!tree_first(wanted) && !tree_first(current)))
        return NULL;
    struct tree *patch = outbox_new_patch(object);
    add_removals(tree_add_copy(patch, "status", wanted), current);
    return patch;
}

static void report_now(struct timer *timer, void *context)
{
    struct shim *shim = context;
    list_append(&shim->outbox.unreported, &CONTAINER_OF(timer, struct due_report, timer)->link);
}

void outbox_report(struct shim *shim, struct object *object, int64_t delay_ms)
{
    if (object->due_report)
        return;
    struct due_report *due = object->due_report = xmalloc(sizeof *due);
    *due = (struct due_report){object};
    if (delay_ms)
        timer_set(&shim->timers, &due->timer, shim->now_ms + delay_ms, report_now);
    else
        list_append(&shim->outbox.unreported, &due->link);
}

void outbox_report_after_failure(struct shim *shim, struct object *object)
{
    outbox_report(shim, object, backoff_ms(object->report_failures, SECOND_MS, 5 * MINUTE_MS));
    object->report_failures += object->report_failures < UINT8_MAX;
}

static void on_status_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    const struct handler *handler = shim->store.handlers[object->kind];
    object->reporting = false;
    if (reply_ok(reply) && handler->status_written)
        handler->status_written(shim, object, reply->body);
    /* After a conflict or a deletion, the watch delivers the change, which triggers another try. */
    if (reply_ok(reply) || reply->status == 409 || reply->status == 404) {
        object->report_failures = 0;
        outbox_report(shim, object, 0);
        return;
    }
    log_limited(LOG_WARNING, "cannot write the status of %s %s: %s", kinds[object->kind].name,
                object->key, reply->message);
    object->reported = 0;
    outbox_report_after_failure(shim, object);
}

void outbox_report_now(struct shim *shim, struct object *object)
{
    if (object->due_report && !timer_is_set(&object->due_report->timer))
        due_report_free(object->due_report);
    if (object->reporting || object->gone)
        return;
    struct tree *patch = shim->store.handlers[object->kind]->compose_status(shim, object);
    /* Until our own write comes back on the watch, the object still seems to need it. Do not send
     * the same patch twice. */
    uint32_t hash = patch ? (uint32_t)tree_hash_without(patch, "lastTransitionTime") : 0;
    if (!patch || hash == object->reported) {
        tree_free(patch);
        return;
    }
    object->reported = hash;
    object->reporting = true;
    struct ticket *ticket = ticket_new(shim, object, on_status_reply);
    ticket->body = patch;
    /* A custom resource's status subresource ignores changes to the metadata. */
    bool is_whole =
        shim->store.handlers[object->kind]->patches_spec || tree_at(patch, "metadata.finalizers");
    shim->cluster->write(shim->cluster,
                         &(struct write){VERB_PATCH, object->kind, object->namespace, object->name,
                                         is_whole ? NULL : "status", patch, ticket});
}

static struct event *event_new(struct shim *shim, int64_t at_ms, const struct object *about,
                               enum event_type type, const char *reason, const char *note)
{
    struct outbox *outbox = &shim->outbox;
    size_t note_size = text_fit(note, EVENT_NOTE_SIZE_MAX);
    const char *name = about ? about->name : shim->options.instance,
               *uid = text_or(about ? about->uid : NULL, "");
    struct event *event = xmalloc(sizeof *event + strlen(name) + strlen(uid) + note_size + 3);
    *event = (struct event){
        .kind = about ? about->kind : KIND_POD,
        .type = type,
        .namespace = atom_new(about ? about->namespace : shim->options.namespace),
        .reason = reason,
        .at_ms = at_ms,
        .number = (uint32_t)++outbox->last_event,
    };
    char *texts_end = stpcpy(stpcpy(event->texts, name) + 1, uid) + 1;
    *(char *)mempcpy(texts_end, note, note_size) = '\0';
    return event;
}

void outbox_event_at(struct shim *shim, int64_t at_ms, const struct object *about,
                     enum event_type type, const char *reason, const char *note)
{
    if (!shim->options.standby)
        queue_event(&shim->outbox, event_new(shim, at_ms, about, type, reason, note));
}

void outbox_event(struct shim *shim, const struct object *about, enum event_type type,
                  const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *note = xvasprintf(format, args);
    va_end(args);
    outbox_event_at(shim, shim->now_ms, about, type, reason, note);
}

static void send_event(struct shim *shim, struct event *event)
{
    const char *subject = event->texts, *uid = text_after(subject), *note = text_after(uid);
    size_t prefix = strnlen(subject, EVENT_NAME_PREFIX_MAX);
    while (prefix > 1 && strchr(".-", subject[prefix - 1]))
        prefix--;
    SCOPED_TEXT char *name =
        text_lower(xasprintf("%.*s.%llx%06llx", (int)prefix, subject, (long long)event->at_ms,
                             (unsigned long long)event->number));
    SCOPED_TREE struct tree *body = tree_add_map(NULL, NULL);
    tree_add_text(body, "apiVersion", kinds[KIND_EVENT].api_version);
    tree_add_text(body, "kind", kinds[KIND_EVENT].name);
    tree_add_text(tree_add_map(body, "metadata"), "name", name);
    tree_add_text(body, "eventTime", timestamp_format_micro(event->at_ms).text);
    tree_add_text(body, "reportingController", "monoq");
    tree_add_text(body, "reportingInstance", shim->options.instance);
    tree_add_text(body, "action",
                  text_equal(event->reason, "Scheduled") ? "Binding" : "Scheduling");
    tree_add_text(body, "reason", event->reason);
    tree_add_text(body, "type", event->type == EVENT_WARNING ? "Warning" : "Normal");
    tree_add_text(body, "note", note);
    struct tree *regarding = tree_add_map(body, "regarding");
    tree_add_text(regarding, "apiVersion", kinds[event->kind].api_version);
    tree_add_text(regarding, "kind", kinds[event->kind].name);
    tree_add_text(regarding, "namespace", event->namespace);
    tree_add_text(regarding, "name", subject);
    tree_add_text(regarding, "uid", text_or(uid, NULL));

    struct ticket *ticket = ticket_new(shim, NULL, NULL);
    ticket->event = event;
    event->tries++;
    shim->cluster->write(shim->cluster, &(struct write){VERB_CREATE, KIND_EVENT,
                                                        text_or(event->namespace, "default"),
                                                        .body = body, .ticket = ticket});
}

bool outbox_has_spare_room(const struct shim *shim)
{
    return shim->cluster->room(shim->cluster) > ROOM_KEPT_FOR_BINDINGS;
}

bool outbox_warn_now(struct shim *shim, const struct object *about, const char *reason,
                     const char *note)
{
    bool has_room = outbox_has_spare_room(shim);
    if (has_room)
        send_event(shim, event_new(shim, shim->now_ms, about, EVENT_WARNING, reason, note));
    return has_room;
}

void outbox_note_binding(struct shim *shim)
{
    int64_t pace_ms = shim->cluster->pace_ms, *until_ms = &shim->outbox.busy_until_ms;
    *until_ms = MAX(*until_ms, shim->now_ms) + pace_ms / BINDINGS_IN_A_PACE;
    *until_ms = MIN(*until_ms, shim->now_ms + PACES_AHEAD_MAX * pace_ms);
}

static int64_t burst_ends_ms(const struct shim *shim)
{
    return shim->outbox.busy_until_ms - PACES_TO_BURST * shim->cluster->pace_ms;
}

int64_t outbox_reason_delay_ms(const struct shim *shim)
{
    return burst_ends_ms(shim) > shim->now_ms ? SECOND_MS - shim->now_ms % SECOND_MS : 0;
}

static void only_wake(struct timer *timer UNUSED, void *context UNUSED)
{
}

bool outbox_is_event_due(struct shim *shim, int64_t at_ms)
{
    struct outbox *outbox = &shim->outbox;
    int64_t due_ms = MIN(at_ms + EVENT_DELAY_MAX_MS, burst_ends_ms(shim));
    if (due_ms <= shim->now_ms || shim->stopping)
        return true;
    if (!timer_is_set(&outbox->event_timer) || due_ms < outbox->event_timer.at_ms)
        timer_set(&shim->timers, &outbox->event_timer, due_ms, only_wake);
    return false;
}

/* Passes over statuses that need no write, as after most Bindings. Each would take a turn from an
 * Event, and those would pile up. */
static void send_status(struct shim *shim, struct mailbox *mailbox)
{
    size_t unanswered = shim->outbox.unanswered.count;
    while (mailbox->unreported.count && shim->outbox.unanswered.count == unanswered)
        outbox_report_now(shim, LIST_FIRST(&mailbox->unreported, struct due_report, link)->object);
}

bool outbox_send_next(struct shim *shim)
{
    struct outbox *outbox = &shim->outbox;
    if (!outbox_has_spare_room(shim))
        return false;
    LIST_EACH (due, &outbox->unreported, struct due_report, link)
        list_append(&mailbox_for(outbox, due->object->namespace)->unreported, &due->link);
    LIST_EACH (mailbox, &outbox->turns, struct mailbox, turn) {
        bool has_status = mailbox->unreported.count && !shim->stopping;
        if (!has_status && !mailbox->events.count) {
            mailbox_free(outbox, mailbox);
            continue;
        }
        if (!has_status &&
            !outbox_is_event_due(shim, LIST_FIRST(&mailbox->events, struct event, link)->at_ms))
            continue;
        list_remove(&mailbox->turn);
        list_append(&outbox->turns, &mailbox->turn);
        if (has_status)
            send_status(shim, mailbox);
        else
            send_event(shim, take_event(outbox, mailbox));
        return true;
    }
    return false;
}

static void on_event_reply(struct shim *shim, struct ticket *ticket, const struct reply *reply)
{
    /* The Event keeps its name, so a retry cannot create it twice. */
    if ((reply->status == 0 || reply->status >= 500) && ticket->event->tries < EVENT_TRIES_MAX) {
        queue_event(&shim->outbox, ticket->event);
        ticket->event = NULL;
    } else if (!reply_ok(reply) && reply->status != 409) {
        log_limited(LOG_WARNING, "cannot write an Event about %s: %s", ticket->event->texts,
                    reply->message);
    }
}

void outbox_note_reply(struct outbox *outbox, void *ticket, int status, const char *message)
{
    struct ticket *ours = ticket;
    ours->status = status;
    ours->message = xstrdup(message);
    list_append(&outbox->answered, &ours->link);
}

void outbox_handle_replies(struct shim *shim)
{
    LIST_EACH (ticket, &shim->outbox.answered, struct ticket, link) {
        struct reply reply = {ticket->status, ticket->message, ticket->body};
        struct object *object =
            ticket->key ? map_get(&shim->store.objects[ticket->kind], ticket->key) : NULL;
        if (ticket->event)
            on_event_reply(shim, ticket, &reply);
        else if (ticket->handler && (!ticket->key || (object && object->serial == ticket->serial)))
            ticket->handler(shim, object, &reply);
        ticket_free(ticket);
    }
}

void outbox_clear(struct outbox *outbox)
{
    LIST_EACH (ticket, &outbox->unanswered, struct ticket, link)
        ticket_free(ticket);
    LIST_EACH (ticket, &outbox->answered, struct ticket, link)
        ticket_free(ticket);
    LIST_EACH (mailbox, &outbox->turns, struct mailbox, turn)
        mailbox_free(outbox, mailbox);
    map_clear(&outbox->mailboxes);
}
