/* base/k8s/field_match.h: reads Kubernetes' selectors, taints and tolerations, in the manner of
 * base/k8s/field.h. Each function adds to `out`. */
#pragma once

#include "base/k8s/field.h"
#include "base/k8s/selector.h"
#include "base/k8s/taints.h"

/* Reads a plain map of labels, such as `nodeSelector`. */
void field_label_map(struct faults *faults, const struct tree *map, const char *key,
                     struct selector *out);
/* Reads a LabelSelector. An absent one matches nothing, and an empty one everything. */
void field_selector(struct faults *faults, const struct tree *map, const char *key,
                    struct selector *out);
/* Reads a NodeSelectorTerm. An empty one matches nothing. */
void value_node_term(struct faults *faults, const struct tree *term, struct selector *out);
/* Reads a NodeSelector, which is the map that holds `nodeSelectorTerms`. */
void field_node_terms(struct faults *faults, const struct tree *map, const char *key,
                      node_terms_t *out);
/* Reads a selector in kubectl's syntax, such as "zone in (a,b),!spot". */
void field_selector_text(struct faults *faults, const struct tree *map, const char *key,
                         struct selector *out);
/* These fill a map and a list, as the reverse of value_node_term and field_tolerations. */
void node_term_write(const struct selector *term, struct tree *map);
void tolerations_write(const taints_t *tolerations, struct tree *list);
void field_taints(struct faults *faults, const struct tree *spec, const char *list, taints_t *out);
void field_tolerations(struct faults *faults, const struct tree *spec, taints_t *out);
