/* core/pending/waitlist_entry.h: the inside of a waitlist, for waitlist.c, which keeps the lists,
 * and waitlist_offer.c, which searches them. */
#pragma once

#include "core/pending/state.h"

struct needs {
    int64_t amounts[WAITLIST_COLUMNS];
    int64_t span_ms; /* The shortest time limit, or NEVER. */
};

/* Classes that differ in none of this keep their order, and an advance reservation that binds one
 * of them binds those behind it. */
struct waitlist_key {
    const struct account_chain *chain;
    const struct app *app;
    struct account *account; /* One of these two is NULL. */
    const struct filter_cache *cache;
    atom_t columns[WAITLIST_COLUMNS];
    int32_t priority, is_critical;
};

struct waitlist {
    struct shared shared;
    struct waitlist_key key;
    size_t columns;
    struct ordered entries;
    struct ordered_link *cursor; /* The first that the offer has not passed; NULL without one. */
    struct list_link link, due;
};

struct waitlist_entry {
    struct ordered_link link;
    struct needs least; /* Of its subtree. */
    struct needs own;
    struct choice *choice;
    struct waitlist *waitlist; /* It keeps this while its class is awake. */
};

static inline struct waitlist_entry *entry_of(const struct ordered_link *link)
{
    return link_owner(link, offsetof(struct waitlist_entry, link));
}

static inline struct equivalence_class *class_of(const struct ordered_link *link)
{
    return entry_of(link)->choice->entry.eclass;
}

static inline bool is_waiting(const struct choice *choice)
{
    return choice->in_waitlist && ordered_linked(&choice->in_waitlist->link);
}
