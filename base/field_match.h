/* base/field_match.h: reads of Kubernetes' selectors, taints and tolerations, in the manner of
 * base/field.h. Each adds to `out`. */
#pragma once

#include "base/field.h"
#include "base/selector.h"
#include "base/taints.h"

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
void field_taints(struct faults *faults, const struct tree *spec, const char *list, taints_t *out);
void field_tolerations(struct faults *faults, const struct tree *spec, taints_t *out);
