#include "base/k8s/taints.h"

#include "base/text.h"

void taints_add(taints_t *taints, const char *key, const char *value, enum effect effect)
{
    VEC_PUSH(taints, {atom_new(key), atom_new(value), effect});
}

bool taint_value_to_int(const char *text, int64_t *number)
{
    bool has_leading_zero = text[*text == '-'] == '0' && text[1];
    return *text != '+' && !has_leading_zero && text_to_int(text, number);
}

static bool accepts_value(const struct taint *toleration, atom_t value)
{
    if (toleration->comparison == COMPARISON_EQUAL)
        return !toleration->value || toleration->value == value;
    int64_t number = 0, bound = 0;
    return taint_value_to_int(value, &number) && taint_value_to_int(toleration->value, &bound) &&
           (toleration->comparison == COMPARISON_GT ? number > bound : number < bound);
}

bool taint_tolerated(const struct taint *taint, const taints_t *tolerations)
{
    VEC_EACH (toleration, tolerations) {
        if ((toleration->effect == EFFECT_ANY || toleration->effect == taint->effect) &&
            (!toleration->key || toleration->key == taint->key) &&
            accepts_value(toleration, taint->value))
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

bool taint_equal(const struct taint *a, const struct taint *b)
{
    return a->key == b->key && a->value == b->value && a->effect == b->effect &&
           a->comparison == b->comparison;
}

bool taints_equal(const taints_t *a, const taints_t *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = taint_equal(&a->items[i], &b->items[i]);
    return equal;
}

void taints_key(const taints_t *taints, struct buffer *key)
{
    BUFFER_VALUE(key, taints->count);
    VEC_EACH (taint, taints) {
        BUFFER_VALUE(key, taint->key);
        BUFFER_VALUE(key, taint->value);
        BUFFER_VALUE(key, taint->effect);
        BUFFER_VALUE(key, taint->comparison);
    }
}

void taints_extend(taints_t *to, const taints_t *from)
{
    VEC_EACH (taint, from)
        VEC_PUSH(
            to, {atom_hold(taint->key), atom_hold(taint->value), taint->effect, taint->comparison});
}

void taints_copy(taints_t *to, const taints_t *from)
{
    taints_clear(to);
    taints_extend(to, from);
}

void taints_clear(taints_t *taints)
{
    VEC_EACH (taint, taints) {
        atom_drop(taint->key);
        atom_drop(taint->value);
    }
    VEC_CLEAR(taints);
}
