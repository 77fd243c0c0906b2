#include "base/multimap.h"

struct keyed_list {
    struct list list;
    struct multimap *multimap;
    size_t key_size;
    char key[];
};

static void free_if_empty(struct list *list)
{
    if (!list || list->count)
        return;
    struct keyed_list *keyed = CONTAINER_OF(list, struct keyed_list, list);
    struct map *lists = &keyed->multimap->lists;
    map_remove_bytes(lists, keyed->key, keyed->key_size);
    free(keyed);
    if (!lists->count)
        map_clear(lists);
}

void multimap_add(struct multimap *multimap, const void *key, size_t size, struct list_link *link)
{
    struct keyed_list *keyed = map_get_bytes(&multimap->lists, key, size);
    if (!keyed) {
        keyed = xmalloc(sizeof *keyed + size);
        *keyed = (struct keyed_list){.multimap = multimap, .key_size = size};
        map_put_bytes(&multimap->lists, memcpy(keyed->key, key, size), size, keyed);
    }
    struct list *old = link->list;
    list_append(&keyed->list, link);
    free_if_empty(old);
}

void multimap_remove(struct list_link *link)
{
    struct list *old = link->list;
    list_remove(link);
    free_if_empty(old);
}

const struct list *multimap_get(const struct multimap *multimap, const void *key, size_t size)
{
    static const struct list none;
    const struct keyed_list *keyed = map_get_bytes(&multimap->lists, key, size);
    return keyed ? &keyed->list : &none;
}
