/* web/paging.h: selects one page of a list, by the `limit`, `offset` and `q` parameters of a
 * call. */
#pragma once

#include "base/k8s/field.h"
#include "web/call.h"

enum { LIMIT_DEFAULT = 200, LIMIT_MAX = 1000, SEARCH_SIZE = 512 };

struct keyed {
    const char *key;
    const void *item;
};

struct paging {
    struct call *call;
    size_t limit, offset, total;
    char words[SEARCH_SIZE]; /* Of `q`. Each ends with a NUL, and an empty one ends them. */
    struct tree *answer, *items;

    /* These are used for items that come in no order. */
    VEC(struct keyed) kept;
    const char *last_key; /* No key after this one can be on the page. */
};

/* If a parameter is bad, it answers the call and returns false. */
bool paging_begin(struct paging *paging, struct call *call, size_t limit_max);
/* Whether each word of the search is in one of the texts, which may be NULL. */
bool paging_finds(const struct paging *paging, const char *const *texts, size_t count);
#define PAGING_FINDS(paging, ...)                                                                  \
    paging_finds(paging, (const char *const[]){__VA_ARGS__},                                       \
                 ARRAY_COUNT(((const char *const[]){__VA_ARGS__})))

/* For items that come in order. It counts one item, and returns its row to fill if it is on the
 * page, or else NULL. */
struct tree *paging_next(struct paging *paging);

/* For items that come in no order. Offer each, and then have the rows written. The first pages cost
 * O(items). */
void paging_offer(struct paging *paging, const char *key, const void *item);
void paging_write(struct paging *paging,
                  void (*write)(const void *item, struct tree *row, void *context), void *context);

/* Answers the call. */
void paging_end(struct paging *paging);
