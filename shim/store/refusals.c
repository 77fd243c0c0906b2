#include "shim/store/refusals.h"

#include "base/text.h"
#include "shim/store/state.h"

enum {
    KEPT_MAX = 100,
    MESSAGE_SIZE_MAX = 500,
    KEPT_MS = HOUR_MS,
    EVENT_EVERY_MS = MINUTE_MS,
    SHARE_EVERY_MS = SECOND_MS,
};

struct refused {
    struct list_link link;
    char *application; /* The application's name, with its namespace. */
    char *message;
    int64_t count, at_ms, announced_ms;
};

static void refused_free(struct refused *refused)
{
    list_remove(&refused->link);
    free(refused->application);
    free(refused->message);
    free(refused);
}

static int64_t number_at(const struct tree *map, const char *key)
{
    SCOPED(faults_clear) struct faults ignored = {0};
    return field_int(&ignored, map, key, 0, INT64_MAX >> 16, 0);
}

static struct tree *own_record(const struct shim *shim)
{
    struct tree *record = checkpoint_new_record(), *list = tree_add_list(record, "refusals");
    LIST_EACH (refused, &shim->refusals.recent, struct refused, link) {
        struct tree *entry = tree_add_map(list, NULL);
        tree_add_text(entry, "application", refused->application);
        tree_add_text(entry, "message", refused->message);
        tree_add_int(entry, "count", refused->count);
        tree_add_int(entry, "at_ms", refused->at_ms);
        tree_set_int(record, "at_ms", refused->at_ms);
    }
    return record;
}

static void share(struct timer *timer UNUSED, void *context)
{
    struct shim *shim = context;
    SCOPED(atoms_clear) atoms_t obsolete = {0};
    TREE_EACH (entry, tree_get(checkpoint_object(shim, CHECKPOINT_REFUSALS), "data")) {
        SCOPED_TREE struct tree *record = checkpoint_read(shim, CHECKPOINT_REFUSALS, entry->key);
        if (!text_equal(entry->key, shim->refusals.key) &&
            number_at(record, "at_ms") < shim->now_ms - KEPT_MS)
            atoms_add(&obsolete, entry->key);
    }
    SCOPED_TREE struct tree *record = own_record(shim);
    checkpoint_write(shim, CHECKPOINT_REFUSALS, shim->refusals.key, record, &obsolete);
}

static struct refused *refused_for(struct refusals *refusals, const char *application)
{
    LIST_EACH (refused, &refusals->recent, struct refused, link) {
        if (text_equal(refused->application, application))
            return refused;
    }
    if (refusals->recent.count == KEPT_MAX)
        refused_free(LIST_FIRST(&refusals->recent, struct refused, link));
    struct refused *refused = xmalloc(sizeof *refused);
    *refused = (struct refused){.application = xstrdup(application)};
    return refused;
}

void refusals_note(struct shim *shim, atom_t namespace, const char *application,
                   const struct object *about, const char *message)
{
    struct refusals *refusals = &shim->refusals;
    SCOPED_TEXT char *key = object_key(namespace, application);
    struct refused *refused = refused_for(refusals, key);
    list_remove(&refused->link);
    list_append(&refusals->recent, &refused->link);
    free(refused->message);
    refused->message = xstrndup(message, text_fit(message, MESSAGE_SIZE_MAX));
    refused->count++;
    refused->at_ms = shim->now_ms;
    if (about && refused->announced_ms + EVENT_EVERY_MS <= shim->now_ms) {
        SCOPED_TEXT char *note =
            xasprintf("The webhook refused a pod of application %s: %s", application, message);
        if (outbox_warn_now(shim, about, "PodRefused", note))
            refused->announced_ms = shim->now_ms;
    }
    /* The key includes the time, since replicas outside a cluster may share a host name. */
    if (!refusals->key)
        refusals->key = xasprintf("%s.%lld", shim->options.instance, (long long)shim->now_ms);
    if (!timer_is_set(&refusals->timer))
        timer_set(&shim->timers, &refusals->timer, shim->now_ms + SHARE_EVERY_MS, share);
}

/* Adds one replica's record to the sum, and frees the record. */
static void add_up(struct tree *record, int64_t since_ms, struct refused *sum)
{
    const struct tree *entry =
        tree_find(tree_get(record, "refusals"), "application", sum->application);
    int64_t at_ms = number_at(entry, "at_ms");
    if (entry && at_ms >= since_ms) {
        sum->count += number_at(entry, "count");
        if (at_ms >= sum->at_ms)
            text_assign(&sum->message, tree_text_at(entry, "message"));
        sum->at_ms = MAX(sum->at_ms, at_ms);
    }
    tree_free(record);
}

char *refusals_describe(const struct shim *shim, const char *namespace, const char *application,
                        int64_t now_ms)
{
    SCOPED_TEXT char *key = object_key(namespace, application);
    struct refused sum = {.application = key};
    add_up(own_record(shim), now_ms - KEPT_MS, &sum);
    TREE_EACH (entry, tree_get(checkpoint_object(shim, CHECKPOINT_REFUSALS), "data")) {
        if (!text_equal(entry->key, shim->refusals.key))
            add_up(checkpoint_read(shim, CHECKPOINT_REFUSALS, entry->key), now_ms - KEPT_MS, &sum);
    }
    SCOPED_TEXT char *message = sum.message;
    if (!sum.count)
        return NULL;
    int64_t age_ms = MAX(now_ms - sum.at_ms, 0) / SECOND_MS * SECOND_MS;
    return xasprintf("The webhook has refused %lld pod%s, the last %s ago: %s.",
                     (long long)sum.count, plural((size_t)sum.count), duration_format(age_ms).text,
                     text_or(message, ""));
}

void refusals_clear(struct shim *shim)
{
    LIST_EACH (refused, &shim->refusals.recent, struct refused, link)
        refused_free(refused);
    timer_cancel(&shim->timers, &shim->refusals.timer);
    free(shim->refusals.key);
}
