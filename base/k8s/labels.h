/* base/k8s/labels.h: an object's labels. A zeroed set is empty. */
#pragma once

#include "base/atom.h"

struct label {
    atom_t key, value;
};

typedef VEC(struct label) labels_t;

static inline atom_t labels_get(const labels_t *labels, atom_t key)
{
    VEC_EACH (label, labels) {
        if (label->key == key)
            return label->value;
    }
    return NULL;
}

/* Whether no earlier label has this one's value. */
bool labels_is_first_with_value(const labels_t *labels, const struct label *label);
/* Like labels_get, for a key that is not an atom. */
atom_t labels_lookup(const labels_t *labels, const char *key);
/* The key must not be there yet. */
void labels_add(labels_t *labels, const char *key, const char *value);
bool labels_equal(const labels_t *a, const labels_t *b);
/* Replaces what `to` held. */
void labels_copy(labels_t *to, const labels_t *from);
void labels_clear(labels_t *labels);

/* Returns a reference-counted copy that never changes. As with atoms, one table serves the process,
 * so replicas share one copy. */
const labels_t *labels_share(const labels_t *labels);
/* NULL is allowed. */
void labels_unshare(const labels_t *labels);
