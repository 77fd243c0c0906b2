#include "shim/apps/queue_request.h"

#include "base/text.h"
#include "shim/apps/related_objects.h"
#include "shim/store/state.h"

void queue_request_copy(struct queue_request *to, const struct queue_request *from)
{
    atom_t old = to->name;
    *to = *from;
    to->owner = NULL;
    to->outranked_local_queue = NULL;
    atom_hold(to->name);
    atom_drop(old);
}

static atom_t find_kueues_label(const struct queue_labels *own, const struct inheritance *owners)
{
    atom_t name = own->names[QUEUE_OF_KUEUE];
    for (size_t i = 0; !name && i < owners->count; i++)
        name = owners->chain[i].queues->names[QUEUE_OF_KUEUE];
    return name;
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

struct queue_request queue_request_next(const struct shim *shim, const struct queue_labels *own,
                                        const struct inheritance *owners, size_t *cursor)
{
    bool heeds_kueue = !shim->policy->leave_to_kueue;
    while (*cursor < (1 + owners->count) * QUEUE_SPELLINGS) {
        size_t level = *cursor / QUEUE_SPELLINGS, spelling = *cursor % QUEUE_SPELLINGS;
        const struct queue_labels *labels = level ? owners->chain[level - 1].queues : own;
        ++*cursor;
        if (!labels->names[spelling] || (spelling == QUEUE_OF_KUEUE && !heeds_kueue))
            continue;
        if (spelling == QUEUE_BARE && ((heeds_kueue && find_kueues_label(own, owners)) ||
                                       !bare_label_names_queue(shim, labels)))
            continue;
        return (struct queue_request){labels->names[spelling],
                                      queue_spellings[spelling].description,
                                      spelling == QUEUE_OF_KUEUE, spelling == QUEUE_BARE,
                                      level ? owners->chain[level - 1].object : NULL};
    }
    return (struct queue_request){0};
}

struct queue_request queue_request_choose(const struct shim *shim, const struct queue_labels *own,
                                          const struct inheritance *owners)
{
    struct queue_request request = queue_request_next(shim, own, owners, &(size_t){0});
    if (!request.is_local_queue && !shim->policy->leave_to_kueue)
        request.outranked_local_queue = find_kueues_label(own, owners);
    return request;
}

void queue_request_describe(const struct queue_request *request, struct buffer *out)
{
    buffer_add(out, request->spelling);
    if (request->owner)
        buffer_printf(out, " of %s %s", kinds[request->owner->kind].name, request->owner->name);
    buffer_printf(out, " names %.200s", request->name);
}
