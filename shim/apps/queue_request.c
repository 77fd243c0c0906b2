#include "shim/apps/queue_request.h"

#include "base/text.h"
#include "shim/apps/kueue_scope.h"
#include "shim/store/state.h"

atom_t queue_request_find_kueues_label(const struct queue_labels *own,
                                       const struct inheritance *owners)
{
    atom_t name = own->names[QUEUE_OF_KUEUE];
    for (size_t i = 0; !name && i < owners->count; i++)
        name = owners->chain[i].queues->names[QUEUE_OF_KUEUE];
    return name;
}

static atom_t heeded_label(const struct shim *shim, const struct queue_labels *own,
                           const struct inheritance *owners)
{
    atom_t name = queue_request_find_kueues_label(own, owners);
    return name && kueue_heeds_label(shim, owners->namespace) ? name : NULL;
}

/* Unrelated software also uses the plain label `queue`, for example for the message queue that a
 * worker reads. */
static bool bare_label_names_queue(const struct shim *shim, const struct queue_labels *labels)
{
    SCOPED_TEXT char *name = text_lower(xstrdup(labels->names[QUEUE_BARE]));
    if (labels->has_yunikorn_id || text_starts(name, ROOT_QUEUE "."))
        return true;
    SCOPED_TEXT char *path = queue_path_of(name);
    return access_knows_name(&shim->policy->placement.access, path + sizeof ROOT_QUEUE);
}

struct queue_request queue_request_for_object(const struct shim *shim, enum queue_api api,
                                              atom_t name, const char *spelling)
{
    const struct queue_directory *directory = &shim->policy->queue_objects;
    if (!name || !directory->heeds[api])
        return (struct queue_request){0};
    const struct listing *queue = map_get(&directory->by_name[api], name);
    return (struct queue_request){queue && queue->path ? queue->path : name, spelling,
                                  .api = &queue_apis[api],
                                  .is_default = text_equal(name, queue_apis[api].default_queue)};
}

/* Level 0 is the object itself, and each further one is an owner. */
static struct queue_request request_at(const struct shim *shim, const struct queue_labels *own,
                                       const struct inheritance *owners, size_t level,
                                       enum queue_spelling spelling)
{
    const struct queue_labels *labels = level ? owners->chain[level - 1].queues : own;
    struct queue_request request = {labels->names[spelling], queue_spellings[spelling].description,
                                    spelling == QUEUE_OF_KUEUE, spelling == QUEUE_BARE};
    if (!request.name ||
        (spelling == QUEUE_OF_KUEUE && !kueue_heeds_label(shim, owners->namespace)))
        return (struct queue_request){0};
    if (spelling == QUEUE_BARE &&
        (heeded_label(shim, own, owners) || !bare_label_names_queue(shim, labels)))
        return (struct queue_request){0};
    if (spelling >= QUEUE_OF_VOLCANO)
        request = queue_request_for_object(
            shim, spelling == QUEUE_OF_KAI ? QUEUES_OF_KAI : QUEUES_OF_VOLCANO, request.name,
            request.spelling);
    request.owner = level ? owners->chain[level - 1].object : NULL;
    return request;
}

/* Operators copy Volcano's names onto pods unasked, so they come after the other spellings of every
 * owner. As in their own schedulers, the PodGroup goes first, and for KAI the topmost owner. */
static struct queue_request request_in_place(const struct shim *shim,
                                             const struct queue_labels *own,
                                             const struct inheritance *owners, size_t place)
{
    enum { FIRST = QUEUE_OF_VOLCANO, VOLCANOS = QUEUE_OF_KAI - QUEUE_OF_VOLCANO };
    size_t levels = 1 + owners->count;
    if (place < levels * FIRST)
        return request_at(shim, own, owners, place / FIRST, place % FIRST);
    place -= levels * FIRST;
    if (!place--) {
        struct queue_request request =
            queue_request_for_object(shim, QUEUES_OF_VOLCANO, owners->group_queue, "spec.queue");
        request.owner = owners->group;
        return request;
    }
    if (place < levels * VOLCANOS)
        return request_at(shim, own, owners, place / VOLCANOS, FIRST + place % VOLCANOS);
    return request_at(shim, own, owners, levels - 1 - (place - levels * VOLCANOS), QUEUE_OF_KAI);
}

struct queue_request queue_request_next(const struct shim *shim, const struct queue_labels *own,
                                        const struct inheritance *owners, size_t *cursor)
{
    /* A default Queue counts only if nothing else is named. */
    struct queue_request fallback = {0};
    bool is_first = !*cursor;
    while (*cursor <= (1 + owners->count) * QUEUE_SPELLINGS) {
        struct queue_request request = request_in_place(shim, own, owners, (*cursor)++);
        if (request.name && !request.is_default)
            return request;
        if (request.name && is_first && !fallback.name)
            fallback = request;
    }
    return fallback;
}

struct queue_request queue_request_choose(const struct shim *shim, const struct queue_labels *own,
                                          const struct inheritance *owners)
{
    struct queue_request request = queue_request_next(shim, own, owners, &(size_t){0});
    if (!request.is_local_queue)
        request.outranked_local_queue = heeded_label(shim, own, owners);
    return request;
}

void queue_request_describe(const struct queue_request *request, struct buffer *out)
{
    buffer_add(out, request->spelling);
    if (request->owner)
        buffer_printf(out, " of %s %s", kinds[request->owner->kind].name, request->owner->name);
    buffer_printf(out, " names %.200s", request->name);
}

bool queue_request_may_create(const struct shim *shim, const struct queue_request *request,
                              struct error *err)
{
    const struct map *queues =
        request->api ? &shim->policy->queue_objects.by_name[request->api - queue_apis] : NULL;
    if (!queues || !queues->count || request->is_default)
        return true;
    const struct listing *queue = map_get(queues, request->name);
    if (queue && queue->problem)
        return error_set(err, "%s", queue->problem);
    return error_set(err, "%s has no Queue %.200s", request->api->product, request->name);
}
