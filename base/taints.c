#include "base/taints.h"

void taints_add(taints_t *taints, const char *key, const char *value, enum effect effect)
{
    VEC_PUSH(taints, {atom_new(key), atom_new(value), effect});
}

bool taint_tolerated(const struct taint *taint, const taints_t *tolerations)
{
    VEC_EACH (toleration, tolerations) {
        if ((toleration->effect == EFFECT_ANY || toleration->effect == taint->effect) &&
            (!toleration->key || toleration->key == taint->key) &&
            (!toleration->value || toleration->value == taint->value))
            return true;
    }
    return false;
}

const struct taint *taints_barring(const taints_t *taints, const taints_t *tolerations)
{
    VEC_EACH (taint, taints) {
        if (taint->effect != EFFECT_PREFER_NO_SCHEDULE && !taint_tolerated(taint, tolerations))
            return taint;
    }
    return NULL;
}

bool taints_equal(const taints_t *a, const taints_t *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        const struct taint *x = &a->items[i], *y = &b->items[i];
        equal = x->key == y->key && x->value == y->value && x->effect == y->effect;
    }
    return equal;
}

void taints_key(const taints_t *taints, struct buffer *key)
{
    BUFFER_VALUE(key, taints->count);
    VEC_EACH (taint, taints) {
        BUFFER_VALUE(key, taint->key);
        BUFFER_VALUE(key, taint->value);
        BUFFER_VALUE(key, taint->effect);
    }
}

void taints_copy(taints_t *to, const taints_t *from)
{
    taints_clear(to);
    VEC_EACH (taint, from)
        VEC_PUSH(to, {atom_hold(taint->key), atom_hold(taint->value), taint->effect});
}

void taints_clear(taints_t *taints)
{
    VEC_EACH (taint, taints) {
        atom_drop(taint->key);
        atom_drop(taint->value);
    }
    VEC_CLEAR(taints);
}
