#include "shim/config/queue_objects.h"

#include "base/doc/json.h"
#include "base/os/log.h"
#include "base/text.h"

/* Volcano's definition may be installed at any time, and only an attempt shows whether it is. */
enum { CREATE_AGAIN_MS = 10 * SECOND_MS };

static const enum kind queue_kinds[QUEUE_APIS] = {
    [QUEUES_OF_VOLCANO] = KIND_VOLCANO_QUEUE, [QUEUES_OF_KAI] = KIND_KAI_QUEUE};

struct queue_object {
    struct object object;
    struct tree *facts; /* The parts of the object that the policy reads. */
};

static void read_queue(const struct reading *reading, void *facts)
{
    struct tree *document = *(struct tree **)facts = tree_add_map(NULL, NULL),
                *metadata = tree_add_map(document, "metadata");
    tree_add_text(document, "apiVersion", kinds[reading->kind].api_version);
    tree_add_copy(metadata, "name", tree_get(reading->metadata, "name"));
    TREE_EACH (annotation, tree_get(reading->metadata, "annotations")) {
        if (text_starts(annotation->key, "volcano.sh/") ||
            text_starts(annotation->key, "monoq.dev/"))
            tree_add_copy(tree_ensure(metadata, "annotations", TREE_MAP), annotation->key,
                          annotation);
    }
    tree_add_copy(document, "spec", tree_get(reading->object, "spec"));
    tree_add_copy(tree_add_map(document, "status"), "state", tree_get(reading->status, "state"));
}

static void clear_queue(void *facts)
{
    tree_free(*(struct tree **)facts);
}

static void apply_queue(struct shim *shim, struct object *object)
{
    enum queue_api api = object->kind == KIND_VOLCANO_QUEUE ? QUEUES_OF_VOLCANO : QUEUES_OF_KAI;
    SCOPED_BUFFER struct buffer text = {0};
    json_write(((struct queue_object *)object)->facts, &text);
    uint64_t hash = object->gone ? 0 : hash_bytes(text.data, text.size);
    if (hash != object->applied_hash && (!shim->policy || shim->policy->queue_objects.heeds[api]))
        shim->kueue_changed = true;
    if (!object->applied_hash)
        timer_cancel(&shim->timers, &shim->queue_objects_timer);
    object->applied_hash = hash;
}

const struct handler queue_object_handler = {HANDLER_OF(struct queue_object), read_queue,
                                             clear_queue, apply_queue};

void queue_objects_lend(const struct shim *shim, conf_sources_t *sources)
{
    for (enum queue_api api = 0; api < QUEUE_APIS; api++) {
        SCOPED_VEC objects_t queues = store_in_order(&shim->store, queue_kinds[api]);
        VEC_EACH (queue, &queues)
            VEC_PUSH(sources,
                     {NULL, DIALECT_QUEUE, ((struct queue_object *)*queue)->facts, ORIGIN_CLUSTER});
    }
}

static void on_created(struct shim *shim UNUSED, struct object *object UNUSED,
                       const struct reply *reply)
{
    if (!reply_ok(reply) && reply->status != 404 && reply->status != 409)
        log_limited(LOG_WARNING, "cannot create Volcano's Queues root and default: %s",
                    reply->message);
}

static void create(struct shim *shim, const char *name)
{
    SCOPED_TREE struct tree *queue = tree_add_map(NULL, NULL);
    tree_add_text(queue, "apiVersion", kinds[KIND_VOLCANO_QUEUE].api_version);
    tree_add_text(queue, "kind", kinds[KIND_VOLCANO_QUEUE].name);
    tree_add_text(tree_add_map(queue, "metadata"), "name", name);
    struct tree *spec = tree_add_map(queue, "spec");
    tree_add_int(spec, "weight", 1);
    tree_add_bool(spec, "reclaimable", !text_equal(name, ROOT_QUEUE));
    outbox_send(shim, VERB_CREATE, &(struct object){KIND_VOLCANO_QUEUE}, NULL, queue, NULL,
                on_created);
}

static void review_again(struct timer *timer UNUSED, void *context)
{
    queue_objects_review(context);
}

void queue_objects_review(struct shim *shim)
{
    const struct queue_api_info *volcano = &queue_apis[QUEUES_OF_VOLCANO];
    const struct shim_options *options = &shim->options;
    if (!shim->policy || options->simulated || options->dry_run || options->standby ||
        timer_is_set(&shim->queue_objects_timer) ||
        !VEC_ANY(name, &shim->policy->scheduler_names, text_equal(*name, volcano->scheduler)))
        return;
    /* Volcano's webhook refuses a Queue while root is missing, so root goes first. */
    const char *missing = ROOT_QUEUE;
    if (store_find(&shim->store, KIND_VOLCANO_QUEUE, NULL, missing))
        missing = volcano->default_queue;
    if (store_find(&shim->store, KIND_VOLCANO_QUEUE, NULL, missing))
        return;
    create(shim, missing);
    timer_set(&shim->timers, &shim->queue_objects_timer, shim->now_ms + CREATE_AGAIN_MS,
              review_again);
}
