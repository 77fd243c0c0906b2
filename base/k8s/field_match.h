/* base/k8s/field_match.h: reads of Kubernetes' selectors, taints and tolerations, in the manner of
 * base/k8s/field.h. Each adds to `out`. */
#pragma once

#include "base/k8s/field.h"
#include "base/k8s/selector.h"
#include "base/k8s/taints.h"

/* A plain map of labels, such as `nodeSelector`. */
void field_label_map(struct faults *faults, const struct tree *map, const char *key,
                     struct selector *out);
/* A LabelSelector. An absent one matches nothing, and an empty one everything. */
void field_selector(struct faults *faults, const struct tree *map, const char *key,
                    struct selector *out);
/* A NodeSelectorTerm. An empty one matches nothing. */
void value_node_term(struct faults *faults, const struct tree *term, struct selector *out);
/* A NodeSelector: the map that holds `nodeSelectorTerms`. */
void field_node_terms(struct faults *faults, const struct tree *map, const char *key,
                      node_terms_t *out);
/* A selector as kubectl takes it, such as "zone in (a,b),!spot". */
void field_selector_text(struct faults *faults, const struct tree *map, const char *key,
                         struct selector *out);
/* The reverse of value_node_term and field_tolerations: these fill a map and a list. */
void node_term_write(const struct selector *term, struct tree *map);
void tolerations_write(const taints_t *tolerations, struct tree *list);
void field_taints(struct faults *faults, const struct tree *spec, const char *list, taints_t *out);
void field_tolerations(struct faults *faults, const struct tree *spec, taints_t *out);
