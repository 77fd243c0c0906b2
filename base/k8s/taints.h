/* base/k8s/taints.h: nodes' taints and pods' tolerations, which share one struct. */
#pragma once

#include "base/atom.h"
#include "base/buffer.h"

enum effect { EFFECT_ANY, EFFECT_NO_SCHEDULE, EFFECT_PREFER_NO_SCHEDULE, EFFECT_NO_EXECUTE };

/* What a toleration asks of the taint's value. The last two compare integers. */
enum taint_comparison { COMPARISON_EQUAL, COMPARISON_GT, COMPARISON_LT };

/* In a toleration, a NULL key or value stands for any. */
struct taint {
    atom_t key, value;
    enum effect effect;
    enum taint_comparison comparison;
};

typedef VEC(struct taint) taints_t;

void taints_add(taints_t *taints, const char *key, const char *value, enum effect effect);
bool taint_tolerated(const struct taint *taint, const taints_t *tolerations);
/* Returns the first taint that keeps out a pod with these tolerations, or NULL. */
const struct taint *taints_barring(const taints_t *taints, const taints_t *tolerations);
/* Whether the text is an integer as Gt and Lt take it: no plus sign and no leading zeros. */
bool taint_value_to_int(const char *text, int64_t *number);
bool taint_equal(const struct taint *a, const struct taint *b);
bool taints_equal(const taints_t *a, const taints_t *b);
void taints_key(const taints_t *taints, struct buffer *key);
void taints_extend(taints_t *to, const taints_t *from);
/* Replaces what `to` held. */
void taints_copy(taints_t *to, const taints_t *from);
void taints_clear(taints_t *taints);
