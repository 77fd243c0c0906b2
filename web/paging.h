/* web/paging.h: one page of a list, from the `limit`, `offset` and `q` of a call. */
#pragma once

#include "base/k8s/field.h"
#include "web/call.h"

enum { LIMIT_DEFAULT = 200, LIMIT_MAX = 1000 };

struct keyed {
    const char *key;
    const void *item;
};

struct paging {
    struct call *call;
    size_t limit, offset, total;
    const char *search;
    struct tree *answer, *items;

    /* For items that come in no order. */
    VEC(struct keyed) kept;
    const char *last_key; /* Nothing after this can be on the page. */
};

/* False, with the call answered, if a parameter is bad. */
bool paging_begin(struct paging *paging, struct call *call, size_t limit_max);
/* Whether one of the texts, which may be NULL, has what is searched for. */
bool paging_finds(const struct paging *paging, const char *const *texts, size_t count);
#define PAGING_FINDS(paging, ...)                                                                  \
    paging_finds(paging, (const char *const[]){__VA_ARGS__},                                       \
                 ARRAY_COUNT(((const char *const[]){__VA_ARGS__})))

/* For items that come in order: counts one, and gives its row to fill if it is on the page. */
struct tree *paging_next(struct paging *paging);

/* For the others: offer each, then have the rows written. The first pages cost O(items). */
void paging_offer(struct paging *paging, const char *key, const void *item);
void paging_write(struct paging *paging, void (*write)(const void *item, struct tree *row));

/* Answers the call. */
void paging_end(struct paging *paging);
