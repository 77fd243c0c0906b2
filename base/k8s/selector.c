#include "base/k8s/selector.h"

#include "base/text.h"

struct requirement *selector_require(struct selector *selector, const char *key,
                                     enum operator_kind op)
{
    struct requirement *requirement = VEC_ADD(&selector->requirements);
    *requirement = (struct requirement){.key = atom_new(key), .op = op};
    return requirement;
}

static bool holds(const struct requirement *requirement, atom_t value)
{
    int64_t number = 0, bound = 0;
    switch (requirement->op) {
    case OP_IN:
        return value && atoms_have(&requirement->values, value);
    case OP_NOT_IN:
        return !value || !atoms_have(&requirement->values, value);
    case OP_EXISTS:
        return value != NULL;
    case OP_DOES_NOT_EXIST:
        return !value;
    default:
        return value && requirement->values.count == 1 && text_to_int(value, &number) &&
               text_to_int(requirement->values.items[0], &bound) &&
               (requirement->op == OP_GT ? number > bound : number < bound);
    }
}

bool selector_matches_node(const struct selector *selector, atom_t name, const labels_t *labels)
{
    VEC_EACH (requirement, &selector->requirements) {
        if (requirement->key ? !holds(requirement, labels_get(labels, requirement->key))
                             : name && !holds(requirement, name))
            return false;
    }
    return !selector->matches_nothing;
}

bool selector_matches(const struct selector *selector, const labels_t *labels)
{
    return selector_matches_node(selector, NULL, labels);
}

void selector_extend(struct selector *to, const struct selector *from)
{
    to->matches_nothing |= from->matches_nothing;
    VEC_EACH (requirement, &from->requirements)
        atoms_copy(&selector_require(to, requirement->key, requirement->op)->values,
                   &requirement->values);
}

size_t selector_size(const struct selector *selector)
{
    size_t size = 0;
    VEC_EACH (requirement, &selector->requirements)
        size += MAX(requirement->values.count, 1);
    return size;
}

void selector_key(const struct selector *selector, struct buffer *key)
{
    BUFFER_VALUE(key, selector->matches_nothing);
    BUFFER_VALUE(key, selector->requirements.count);
    VEC_EACH (requirement, &selector->requirements) {
        BUFFER_VALUE(key, requirement->key);
        BUFFER_VALUE(key, requirement->op);
        BUFFER_VALUE(key, requirement->values.count);
        buffer_append(key, requirement->values.items, requirement->values.count * sizeof(atom_t));
    }
}

void selector_clear(struct selector *selector)
{
    VEC_EACH (requirement, &selector->requirements) {
        atom_drop(requirement->key);
        atoms_clear(&requirement->values);
    }
    VEC_CLEAR(&selector->requirements);
    selector->matches_nothing = false;
}

bool node_terms_match(const node_terms_t *terms, atom_t name, const labels_t *labels)
{
    VEC_EACH (term, terms) {
        if (selector_matches_node(term, name, labels))
            return true;
    }
    return terms->count == 0;
}

void node_terms_key(const node_terms_t *terms, struct buffer *key)
{
    BUFFER_VALUE(key, terms->count);
    VEC_EACH (term, terms)
        selector_key(term, key);
}

void node_terms_clear(node_terms_t *terms)
{
    VEC_EACH (term, terms)
        selector_clear(term);
    VEC_CLEAR(terms);
}
