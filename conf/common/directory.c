#include "conf/common/directory.h"

static void listing_free(struct listing *listing)
{
    if (!listing)
        return;
    atom_drop(listing->name);
    atom_drop(listing->path);
    atom_drop(listing->cluster_queue);
    selector_clear(&listing->namespaces);
    queue_checks_clear(&listing->checks);
    if (listing->provisioning)
        provisioning_config_clear(listing->provisioning);
    free(listing->provisioning);
    free(listing->problem);
    free(listing->key);
    free(listing);
}

struct listing *directory_add(struct map *section, const char *key, const char *name)
{
    struct listing *listing = xmalloc(sizeof *listing), *old = map_get(section, key);
    *listing = (struct listing){.key = xstrdup(key), .name = atom_new(name)};
    map_put(section, listing->key, listing);
    listing_free(old);
    return listing;
}

void listing_note_problem(struct listing *listing, const char *kind, const char *format, ...)
{
    if (listing->problem)
        return;
    va_list args;
    va_start(args, format);
    listing->problem = xvasprintf(format, args);
    listing->problem_kind = kind;
    va_end(args);
}

void directory_remove(struct map *section, const char *key)
{
    struct listing *listing = map_get(section, key);
    map_remove(section, key);
    listing_free(listing);
}

void directory_clear(struct directory *directory)
{
    struct map *sections[] = {&directory->cluster_queues, &directory->cohorts,
                              &directory->local_queues, &directory->priority_classes,
                              &directory->checks};
    for (size_t i = 0; i < ARRAY_COUNT(sections); i++) {
        MAP_EACH (listing, sections[i], struct listing)
            listing_free(listing);
        map_clear(sections[i]);
    }
    map_clear(&directory->by_path);
    atoms_clear(&directory->amended);
}
