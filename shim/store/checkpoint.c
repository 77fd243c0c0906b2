#include "shim/store/checkpoint.h"

#include "base/doc/encoding.h"
#include "base/os/log.h"
#include "base/text.h"
#include "shim/store/state.h"

enum { RECORD_VERSION = 1, PLAIN_SIZE_MAX = 256 << 10, UNPACKED_SIZE_MAX = 64 << 20 };

static const char *const names[] = {"monoq-last-good", "monoq-queues", "monoq-usage",
                                    "monoq-refusals",  "monoq-moves",  NULL};

const char *checkpoint_config_map(enum checkpoint_name name)
{
    return names[name];
}

enum checkpoint_name checkpoint_find(const struct shim *shim, const char *namespace,
                                     const char *name)
{
    int index = text_equal(namespace, shim->options.namespace) ? words_find(names, name) : -1;
    return index < 0 ? CHECKPOINT_COUNT : (enum checkpoint_name)index;
}

const struct tree *checkpoint_object(const struct shim *shim, enum checkpoint_name name)
{
    const struct config_map *found =
        store_find(&shim->store, KIND_CONFIG_MAP, shim->options.namespace, names[name]);
    return found ? found->facts : NULL;
}

struct tree *checkpoint_decode(const struct tree *object, const char *key)
{
    SCOPED_TEXT char *gzip_key = xasprintf("%s.gz", key);
    const char *text = tree_text(tree_get(tree_get(object, "data"), key)),
               *encoded = tree_text(tree_get(tree_get(object, "binaryData"), gzip_key));
    SCOPED_BUFFER struct buffer packed = {0}, unpacked = {0};
    if (encoded && base64_decode(encoded, &packed) &&
        gzip_decode(&packed, UNPACKED_SIZE_MAX, &unpacked))
        text = buffer_text(&unpacked);
    struct tree *record = json_parse_text(text);
    int64_t version = 0;
    if (text_to_int(text_or(tree_text_at(record, "version"), ""), &version) &&
        version == RECORD_VERSION)
        return record;
    if (text || encoded)
        log_limited(LOG_WARNING,
                    "ConfigMap %s: %s is damaged or from a later release, and is ignored",
                    text_or(tree_text_at(object, "metadata.name"), ""), key);
    tree_free(record);
    return NULL;
}

struct tree *checkpoint_read(const struct shim *shim, enum checkpoint_name name, const char *key)
{
    return checkpoint_decode(checkpoint_object(shim, name), key);
}

struct tree *checkpoint_new_record(void)
{
    struct tree *record = tree_add_map(NULL, NULL);
    tree_add_int(record, "version", RECORD_VERSION);
    return record;
}

static bool needs_writing(const struct shim *shim, enum checkpoint_name name)
{
    if (shim->options.dry_run || shim->closing || shim->is_diverted ||
        (shim->options.standby && name != CHECKPOINT_REFUSALS))
        return false;
    const struct tree *object = checkpoint_object(shim, name);
    TREE_EACH (section, shim->checkpoints[name].patch) {
        TREE_EACH (entry, section) {
            const struct tree *stored = tree_get(tree_get(object, section->key), entry->key);
            if (!text_equal(tree_text(entry), tree_text(stored)))
                return true;
        }
    }
    return false;
}

/* Builds the ConfigMap from the patch, without its nulls, which the server would store as empty
 * strings. */
static struct tree *new_config_map(const struct shim *shim, enum checkpoint_name name)
{
    struct tree *object = tree_add_map(NULL, NULL), *metadata = tree_add_map(object, "metadata");
    tree_add_text(object, "apiVersion", kinds[KIND_CONFIG_MAP].api_version);
    tree_add_text(object, "kind", kinds[KIND_CONFIG_MAP].name);
    tree_add_text(metadata, "name", names[name]);
    tree_add_text(metadata, "namespace", shim->options.namespace);
    TREE_EACH (section, shim->checkpoints[name].patch) {
        TREE_EACH (entry, section) {
            if (tree_text(entry))
                tree_add_copy(tree_ensure(object, section->key, TREE_MAP), entry->key, entry);
        }
    }
    return object;
}

static void on_reply(struct shim *shim UNUSED, struct object *none UNUSED,
                     const struct reply *reply)
{
    if (!reply_ok(reply) && reply->status != 409)
        log_limited(LOG_WARNING,
                    "cannot write one of monoq's own ConfigMaps, and will try again: %s",
                    reply->message);
}

static void send(struct timer *timer, void *context)
{
    struct shim *shim = context;
    struct checkpoint *checkpoint = CONTAINER_OF(timer, struct checkpoint, timer);
    enum checkpoint_name name = (enum checkpoint_name)(checkpoint - shim->checkpoints);
    if (!needs_writing(shim, name))
        return;
    SCOPED_TREE struct tree *created =
        checkpoint_object(shim, name) ? NULL : new_config_map(shim, name);
    struct object target = {KIND_CONFIG_MAP, .namespace = shim->options.namespace,
                            .name = created ? NULL : names[name]};
    outbox_send(shim, created ? VERB_CREATE : VERB_PATCH, &target, NULL,
                created ? created : checkpoint->patch, NULL, on_reply);
    timer_set(&shim->timers, timer,
              shim->now_ms + backoff_ms(checkpoint->tries++, SECOND_MS, MINUTE_MS), send);
}

void checkpoint_write(struct shim *shim, enum checkpoint_name name, const char *key,
                      const struct tree *record, const atoms_t *obsolete)
{
    struct checkpoint *checkpoint = &shim->checkpoints[name];
    SCOPED_BUFFER struct buffer text = {0};
    json_write(record, &text);
    SCOPED_TEXT char *gzip_key = xasprintf("%s.gz", key);
    SCOPED_TEXT char *packed = text.size > PLAIN_SIZE_MAX ? compress_to_base64(text.data) : NULL;
    tree_free(checkpoint->patch);
    checkpoint->patch = tree_add_map(NULL, NULL);
    struct tree *data = tree_add_map(checkpoint->patch, "data");
    tree_add_text(data, key, packed ? NULL : text.data);
    tree_add_text(tree_add_map(checkpoint->patch, "binaryData"), gzip_key, packed);
    for (size_t i = 0; obsolete && i < obsolete->count; i++)
        tree_add_text(data, obsolete->items[i], NULL);
    if (!timer_is_set(&checkpoint->timer))
        send(&checkpoint->timer, shim);
}

void checkpoint_write_now(struct shim *shim, enum checkpoint_name name, const char *key,
                          const struct tree *record)
{
    struct checkpoint *checkpoint = &shim->checkpoints[name];
    if (tree_count(record) == 1 && !checkpoint->patch && !checkpoint_object(shim, name))
        return;
    checkpoint->tries = 0;
    timer_cancel(&shim->timers, &checkpoint->timer);
    checkpoint_write(shim, name, key, record, NULL);
}

void checkpoint_review(struct shim *shim, enum checkpoint_name name)
{
    struct checkpoint *checkpoint = &shim->checkpoints[name];
    if (!needs_writing(shim, name)) {
        checkpoint->tries = 0;
        timer_cancel(&shim->timers, &checkpoint->timer);
    } else if (!timer_is_set(&checkpoint->timer)) {
        /* Wait a little, so as not to spin against something that keeps writing another value. */
        timer_set(&shim->timers, &checkpoint->timer, shim->now_ms + shim->cluster->pace_ms, send);
    }
}

void checkpoints_clear(struct shim *shim)
{
    for (enum checkpoint_name name = 0; name < CHECKPOINT_COUNT; name++) {
        timer_cancel(&shim->timers, &shim->checkpoints[name].timer);
        tree_free(shim->checkpoints[name].patch);
    }
}
