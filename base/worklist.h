/* base/worklist.h: objects that are due for some work, first come first served. A zeroed one is
 * empty. An object needs only a mark of 4 bytes, where a list's
 * link has 24, which suits objects that are many and seldom due. Everything is amortised O(1). */
#pragma once

#include "base/list.h"
#include "base/vec.h"

struct work_mark {
    uint32_t position; /* From 1, or 0 while the object is in no worklist. */
};

struct worklist {
    VEC(struct work_mark *) marks; /* NULL for one that was removed. */
    uint32_t start;                /* All before this were. */
    uint32_t count;
};

static inline bool worklist_has(const struct worklist *list, const struct work_mark *mark)
{
    return mark->position && mark->position <= list->marks.count &&
           list->marks.items[mark->position - 1] == mark;
}

/* A mark that is there already keeps its place. It must be in no other worklist. */
void worklist_append(struct worklist *list, struct work_mark *mark);
/* Does nothing to a mark that is not there. */
void worklist_remove(struct worklist *list, struct work_mark *mark);
/* It must be empty. */
void worklist_clear(struct worklist *list);
/* Returns the mark after one that is there, or the first if `after` is NULL; or NULL. */
struct work_mark *worklist_next(const struct worklist *list, const struct work_mark *after);

#define WORKLIST_FIRST(list, type, member)                                                         \
    ((type *)link_owner(worklist_next(list, NULL), offsetof(type, member)))
#define WORKLIST_NEXT(list, item, type, member)                                                    \
    ((item) ? (type *)link_owner(worklist_next(list, &(item)->member), offsetof(type, member))     \
            : NULL)

/* The body may remove or free `item`, but no other member. */
#define WORKLIST_EACH(item, list, type, member)                                                    \
    for (type *item = WORKLIST_FIRST(list, type, member),                                          \
              *item##_next = WORKLIST_NEXT(list, item, type, member);                              \
         item; (item) = item##_next, item##_next = WORKLIST_NEXT(list, item, type, member))

/* It also reaches all that the body appends. The body must not remove `item`. */
#define WORKLIST_EACH_GROWING(item, list, type, member)                                            \
    for (type *item = WORKLIST_FIRST(list, type, member); item;                                    \
         (item) = WORKLIST_NEXT(list, item, type, member))
