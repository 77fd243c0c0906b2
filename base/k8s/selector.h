/* base/k8s/selector.h: label selectors, and the terms that select nodes. A zeroed selector matches
 * everything. */
#pragma once

#include "base/buffer.h"
#include "base/k8s/labels.h"

enum operator_kind { OP_IN, OP_NOT_IN, OP_EXISTS, OP_DOES_NOT_EXIST, OP_GT, OP_LT };

struct requirement {
    atom_t key; /* NULL stands for the node's name. */
    enum operator_kind op;
    atoms_t values;
};

struct selector {
    VEC(struct requirement) requirements; /* All must hold. */
    bool matches_nothing;
};

/* Adds a requirement. The result is valid until the next one is added. */
struct requirement *selector_require(struct selector *selector, const char *key,
                                     enum operator_kind op);
bool selector_matches(const struct selector *selector, const labels_t *labels);
/* With a NULL name, requirements on the name are skipped. */
bool selector_matches_node(const struct selector *selector, atom_t name, const labels_t *labels);
/* Appends `from`'s requirements. */
void selector_extend(struct selector *to, const struct selector *from);
/* Appends a key that is equal only for equal selectors. It is valid while the selector lives. */
void selector_key(const struct selector *selector, struct buffer *key);
/* Counts the selector's values. A requirement without values counts as one. */
size_t selector_size(const struct selector *selector);
void selector_clear(struct selector *selector);

/* A node must match one of the terms. An empty list matches every node. */
typedef VEC(struct selector) node_terms_t;

bool node_terms_match(const node_terms_t *terms, atom_t name, const labels_t *labels);
void node_terms_key(const node_terms_t *terms, struct buffer *key);
void node_terms_clear(node_terms_t *terms);
