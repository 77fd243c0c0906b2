/* base/list.h: doubly linked lists whose links are embedded in the objects. A zeroed list is empty
 * and a zeroed link is in no list. A list must not move while it has members. */
#pragma once

#include "base/alloc.h"

struct list {
    struct list_link *first, *last;
    size_t count;
};

struct list_link {
    struct list_link *previous, *next;
    struct list *list;
};

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list_link *link)
{
    struct list *list = link->list;
    if (!list)
        return;
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    list->count--;
    *link = (struct list_link){0};
}

/* Takes the link out of any other list first. A link that is already in `list` keeps its place. */
static inline void list_append(struct list *list, struct list_link *link)
{
    if (link->list == list)
        return;
    list_remove(link);
    *link = (struct list_link){.previous = list->last, .list = list};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

static inline void *link_owner(const void *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

#define LIST_FIRST(list, type, member) ((type *)link_owner((list)->first, offsetof(type, member)))
#define LIST_NEXT(item, type, member)                                                              \
    ((item) ? (type *)link_owner((item)->member.next, offsetof(type, member)) : NULL)

/* The body may remove or free `item`, but no other member. */
#define LIST_EACH(item, list, type, member)                                                        \
    for (type *item = LIST_FIRST(list, type, member),                                              \
              *item##_next = LIST_NEXT(item, type, member);                                        \
         item; (item) = item##_next, item##_next = LIST_NEXT(item, type, member))

/* Whether the condition holds of any member. */
#define LIST_ANY(item, list, type, member, ...)                                                    \
    ({                                                                                             \
        type *item = LIST_FIRST(list, type, member);                                               \
        while (item && !(__VA_ARGS__))                                                             \
            item = LIST_NEXT(item, type, member);                                                  \
        item != NULL;                                                                              \
    })
