/* base/k8s/label_index.h: lets selectors and labelled objects find each other, without comparing
 * each with all of the other kind.
 *
 * An object is filed under each of its labels, and a selector under one label that it requires. The
 * empty label stands for the whole namespace: every object has it, and every selector requires it.
 * Whoever is filed keeps the atoms alive, and leaves with multimap_remove. */
#pragma once

#include "base/k8s/selector.h"
#include "base/multimap.h"

void label_index_add(struct multimap *index, atom_t namespace, struct label label,
                     struct list_link *link);
const struct list *label_index_get(const struct multimap *index, atom_t namespace,
                                   struct label label);
/* Of the labels that the selector requires, the one under which the fewest are filed. It is the
 * empty label only if there is no other. */
struct label label_index_rarest(const struct multimap *index, atom_t namespace,
                                const struct selector *selector);

/* The labels in turn, and the empty one at `labels->count`. */
static inline struct label label_index_label(const labels_t *labels, size_t at)
{
    return at < labels->count ? labels->items[at] : (struct label){0};
}
