/* base/multimap.h: lists that are found by a key, which is copied. A list exists for as long as it
 * has members. A zeroed multimap is empty, and it must not move while it has members. */
#pragma once

#include "base/list.h"
#include "base/map.h"

struct multimap {
    struct map lists;
};

/* Takes the link out of any other list of a multimap. One that has the key keeps its place. */
void multimap_add(struct multimap *multimap, const void *key, size_t size, struct list_link *link);
/* Does nothing to a link that is in no list. */
void multimap_remove(struct list_link *link);
/* Never NULL. The list is freed when its last member is removed. */
const struct list *multimap_get(const struct multimap *multimap, const void *key, size_t size);
