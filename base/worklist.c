#include "base/worklist.h"

/* An empty worklist gives back more than this, since a long one is rare. */
enum { KEPT_CAPACITY_MAX = 256 };

static void close_gaps(struct worklist *list)
{
    uint32_t kept = 0;
    VEC_EACH (mark, &list->marks) {
        if (!*mark)
            continue;
        list->marks.items[kept] = *mark;
        (*mark)->position = ++kept;
    }
    list->marks.count = kept;
    list->start = 0;
}

void worklist_append(struct worklist *list, struct work_mark *mark)
{
    if (mark->position)
        return;
    VEC_PUSH(&list->marks, mark);
    mark->position = list->marks.count;
    list->count++;
}

void worklist_remove(struct worklist *list, struct work_mark *mark)
{
    if (!worklist_has(list, mark))
        return;
    list->marks.items[mark->position - 1] = NULL;
    mark->position = 0;
    list->count--;
    if (!list->count && list->marks.capacity > KEPT_CAPACITY_MAX) {
        worklist_clear(list);
    } else if (list->count <= list->marks.count / 4) {
        close_gaps(list);
    } else {
        while (!list->marks.items[list->start])
            list->start++;
    }
}

void worklist_clear(struct worklist *list)
{
    free(list->marks.items);
    *list = (struct worklist){0};
}

struct work_mark *worklist_next(const struct worklist *list, const struct work_mark *after)
{
    for (uint32_t i = after ? after->position : list->start; i < list->marks.count; i++) {
        if (list->marks.items[i])
            return list->marks.items[i];
    }
    return NULL;
}
