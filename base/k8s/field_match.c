#include "base/k8s/field_match.h"

#include "base/text.h"

#define EFFECTS WORDS("NoSchedule", "PreferNoSchedule", "NoExecute")
/* The operators of enum taint_comparison, in its order, and then Exists. */
#define TOLERATION_OPERATORS WORDS("Equal", "Gt", "Lt", "Exists")

void field_label_map(struct faults *faults, const struct tree *map, const char *key,
                     struct selector *out)
{
    TREE_EACH (entry, field_map(faults, map, key))
        atoms_add(&selector_require(out, entry->key, OP_IN)->values,
                  text_or(value_text(faults, entry), ""));
}

static void read_requirement(struct faults *faults, const struct tree *item, const char *key,
                             const char *const *operators, struct selector *out)
{
    enum operator_kind op = field_choice(faults, item, "operator", operators, -1);
    atoms_t *values = &selector_require(out, key, op)->values;
    field_atoms(faults, item, "values", values);
    bool takes_values = op != OP_EXISTS && op != OP_DOES_NOT_EXIST;
    if (takes_values != (values->count > 0))
        fault(faults, item, "operator %s %s", operators[op],
              takes_values ? "needs values; add some" : "takes no values; remove them");
}

void field_selector(struct faults *faults, const struct tree *map, const char *key,
                    struct selector *out)
{
    const struct tree *selector = field_map(faults, map, key);
    out->matches_nothing = !selector;
    field_check_keys(faults, selector, WORDS("matchLabels", "matchExpressions"));
    field_label_map(faults, selector, "matchLabels", out);
    TREE_EACH (item, field_maps(faults, selector, "matchExpressions"))
        read_requirement(faults, item, field_required(faults, item, "key"),
                         WORDS("In", "NotIn", "Exists", "DoesNotExist"), out);
}

void value_node_term(struct faults *faults, const struct tree *term, struct selector *out)
{
    field_check_spelling(faults, term, WORDS("matchExpressions", "matchFields"));
    TREE_EACH (item, field_maps(faults, term, "matchExpressions"))
        read_requirement(faults, item, field_required(faults, item, "key"),
                         WORDS("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"), out);
    TREE_EACH (item, field_maps(faults, term, "matchFields")) {
        field_choice(faults, item, "key", WORDS("metadata.name"), -1);
        read_requirement(faults, item, NULL, WORDS("In", "NotIn"), out);
    }
    out->matches_nothing = out->requirements.count == 0;
}

void field_node_terms(struct faults *faults, const struct tree *map, const char *key,
                      node_terms_t *out)
{
    const struct tree *selector = field_map(faults, map, key);
    TREE_EACH (term, field_maps(faults, selector, "nodeSelectorTerms")) {
        struct selector read = {0};
        value_node_term(faults, term, &read);
        VEC_PUSH(out, read);
    }
    if (selector && !out->count)
        fault(faults, selector, "has no nodeSelectorTerms; add at least one");
}

static enum effect read_effect(struct faults *faults, const struct tree *item)
{
    return EFFECT_NO_SCHEDULE + field_choice(faults, item, "effect", EFFECTS, -1);
}

static bool add_written_requirement(char *text, struct selector *out)
{
    bool negated = *text == '!';
    char *key = text + negated, *rest = key + strcspn(key, " !=(<>");
    SCOPED_TEXT char *name = xstrndup(key, (size_t)(rest - key));
    rest = text_trim(rest);
    if (!*name || !*rest || negated) {
        selector_require(out, name, negated ? OP_DOES_NOT_EXIST : OP_EXISTS);
        return *name && !*rest;
    }
    if (*rest == '<' || *rest == '>') {
        char *bound = text_trim(rest + 1);
        atoms_add(&selector_require(out, name, *rest == '<' ? OP_LT : OP_GT)->values, bound);
        return text_to_int(bound, &(int64_t){0});
    }
    bool excludes = text_starts(rest, "!=") || text_starts(rest, "notin");
    char *open = strchr(rest, '(');
    bool is_set =
        open && text_ends(rest, ")") && (text_starts(rest, "in") || text_starts(rest, "notin"));
    if (is_set)
        rest[strlen(rest) - 1] = '\0';
    else if (*rest != '=' && !text_starts(rest, "!="))
        return false;
    atoms_t *values = &selector_require(out, name, excludes ? OP_NOT_IN : OP_IN)->values;
    rest = is_set ? open + 1 : rest + strspn(rest, "!=");
    for (char *value; (value = strsep(&rest, ","));)
        atoms_add(values, text_trim(value));
    return true;
}

void field_selector_text(struct faults *faults, const struct tree *map, const char *key,
                         struct selector *out)
{
    SCOPED_TEXT char *copy = xstrdup(text_or(field_text(faults, map, key), ""));
    for (char *start = copy; *start;) {
        char *end = start + strcspn(start, ",(");
        if (*end == '(')
            end += strcspn(end, ")");
        end += strcspn(end, ",");
        char *next = end + (*end != '\0');
        *end = '\0';
        if (!add_written_requirement(text_trim(start), out)) {
            fault(faults, tree_get(map, key),
                  "is not a selector; write it like \"pool=spot,zone in (a,b)\"");
            return;
        }
        start = next;
    }
}

void node_term_write(const struct selector *term, struct tree *map)
{
    VEC_EACH (requirement, &term->requirements) {
        struct tree *item = tree_add_map(
            tree_ensure(map, requirement->key ? "matchExpressions" : "matchFields", TREE_LIST),
            NULL);
        tree_add_text(item, "key", text_or(requirement->key, "metadata.name"));
        tree_add_text(item, "operator",
                      WORDS("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")[requirement->op]);
        VEC_EACH (value, &requirement->values)
            tree_add_text(tree_ensure(item, "values", TREE_LIST), NULL, *value);
    }
}

void tolerations_write(const taints_t *tolerations, struct tree *list)
{
    VEC_EACH (each, tolerations) {
        struct tree *item = tree_add_map(list, NULL);
        tree_add_text(item, "key", text_or(each->key, ""));
        tree_add_text(item, "operator",
                      each->value ? TOLERATION_OPERATORS[each->comparison] : "Exists");
        tree_add_text(item, "value", text_or(each->value, ""));
        tree_add_text(item, "effect",
                      WORDS("", "NoSchedule", "PreferNoSchedule", "NoExecute")[each->effect]);
    }
}

void field_taints(struct faults *faults, const struct tree *spec, const char *list, taints_t *out)
{
    TREE_EACH (item, field_maps(faults, spec, list)) {
        const char *key = field_required(faults, item, "key");
        const char *value = text_or(field_text(faults, item, "value"), "");
        taints_add(out, key, value, read_effect(faults, item));
    }
}

void field_tolerations(struct faults *faults, const struct tree *spec, taints_t *out)
{
    TREE_EACH (item, field_maps(faults, spec, "tolerations")) {
        const char *key = text_or(field_text(faults, item, "key"), NULL);
        const char *value = text_or(field_text(faults, item, "value"), "");
        int operator_index = field_choice(faults, item, "operator", TOLERATION_OPERATORS, 0);
        bool any_value = operator_index > COMPARISON_LT;
        enum taint_comparison comparison =
            any_value ? COMPARISON_EQUAL : (enum taint_comparison)operator_index;
        bool any_effect = text_is_empty(field_text(faults, item, "effect"));
        if (!key && !any_value)
            fault(faults, item,
                  "has no key; add one, or use operator Exists to tolerate every taint");
        if (comparison != COMPARISON_EQUAL && !taint_value_to_int(value, &(int64_t){0}))
            fault(
                faults, tree_get_or(item, "value"),
                "operator %s needs an integer; write the value like \"950\", without leading zeros",
                TOLERATION_OPERATORS[comparison]);
        enum effect effect = any_effect ? EFFECT_ANY : read_effect(faults, item);
        VEC_PUSH(out, {atom_new(key), atom_new(any_value ? NULL : value), effect, comparison});
    }
}
