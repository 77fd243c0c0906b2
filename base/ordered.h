/* base/ordered.h: a sorted set whose links are embedded in the objects. A zeroed set is empty.
 * Whatever the comparison reads must not change while the object is in the set. Insertion is O(log
 * n), and O(1) at the end or right after the latest insertion. Removal and stepping are O(1) on
 * average. */
#pragma once

#include "base/list.h"

struct ordered_link {
    struct ordered_link *parent, *child[2];
    uint32_t weight; /* 0 while the link is in no set. */
};

struct ordered {
    struct ordered_link *root, *first, *last;
    struct ordered_link *latest; /* The link that was inserted last, if it is still there. */
    uint32_t count, draws;
};

typedef bool ordered_before(const struct ordered_link *a, const struct ordered_link *b);

/* The link goes after any that are equal to it. */
void ordered_insert(struct ordered *set, struct ordered_link *link, ordered_before *before);
/* Does nothing to a link that is in no set. */
void ordered_remove(struct ordered *set, struct ordered_link *link);
struct ordered_link *ordered_next(const struct ordered_link *link);

/* Each member of a set may keep a summary of its subtree, such as a minimum. This makes a member's
 * from its own value and its children's summaries. Both changes are then O(log n). */
typedef void ordered_summarizer(struct ordered_link *link);
void ordered_insert_summarized(struct ordered *set, struct ordered_link *link,
                               ordered_before *before, ordered_summarizer *summarize);
void ordered_remove_summarized(struct ordered *set, struct ordered_link *link,
                               ordered_summarizer *summarize);

typedef bool ordered_test(const struct ordered_link *link, void *context);
/* The first member from `from` on that matches, or NULL. It skips each subtree whose root fails
 * `may_hold`. */
struct ordered_link *ordered_find(struct ordered_link *from, ordered_test *may_hold,
                                  ordered_test *matches, void *context);

static inline bool ordered_linked(const struct ordered_link *link)
{
    return link->weight != 0;
}

#define ORDERED_FIRST(set, type, member) ((type *)link_owner((set)->first, offsetof(type, member)))
#define ORDERED_NEXT(item, type, member)                                                           \
    ((item) ? (type *)link_owner(ordered_next(&(item)->member), offsetof(type, member)) : NULL)

/* The body may remove or free `item`, but no other member. */
#define ORDERED_EACH(item, set, type, member)                                                      \
    for (type *item = ORDERED_FIRST(set, type, member),                                            \
              *item##_next = ORDERED_NEXT(item, type, member);                                     \
         item; (item) = item##_next, item##_next = ORDERED_NEXT(item, type, member))
