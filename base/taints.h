/* base/taints.h: nodes' taints and pods' tolerations, which share one shape. */
#pragma once

#include "base/atom.h"
#include "base/buffer.h"

enum effect { EFFECT_ANY, EFFECT_NO_SCHEDULE, EFFECT_PREFER_NO_SCHEDULE, EFFECT_NO_EXECUTE };

/* In a toleration, a NULL key or value stands for any. */
struct taint {
    atom_t key, value;
    enum effect effect;
};

typedef VEC(struct taint) taints_t;

void taints_add(taints_t *taints, const char *key, const char *value, enum effect effect);
bool taint_tolerated(const struct taint *taint, const taints_t *tolerations);
/* The first taint that keeps out a pod with these tolerations, or NULL. */
const struct taint *taints_barring(const taints_t *taints, const taints_t *tolerations);
bool taints_equal(const taints_t *a, const taints_t *b);
void taints_key(const taints_t *taints, struct buffer *key);
/* Replaces what `to` held. */
void taints_copy(taints_t *to, const taints_t *from);
void taints_clear(taints_t *taints);
