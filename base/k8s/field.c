#include "base/k8s/field.h"

#include <strings.h>

#include "base/text.h"
#include "base/times.h"

static const char *kind_name(const struct tree *tree)
{
    if (tree->kind >= TREE_LIST)
        return tree->kind == TREE_LIST ? "a list" : "a map";
    return tree->kind == TREE_NULL ? "empty" : "a single value";
}

const char *value_text(struct faults *faults, const struct tree *value)
{
    tree_mark_used(value);
    if (value && value->kind >= TREE_LIST)
        fault(faults, value, "is %s; write a single value", kind_name(value));
    return tree_text(value);
}

const char *field_text(struct faults *faults, const struct tree *map, const char *key)
{
    return value_text(faults, tree_get(map, key));
}

const char *field_required(struct faults *faults, const struct tree *map, const char *key)
{
    const struct tree *value = tree_get(map, key);
    const char *text = value_text(faults, value);
    if (!value || text_equal(text, ""))
        fault(faults, map, "has no %s; add one", key);
    return text ? text : "";
}

bool field_bool(struct faults *faults, const struct tree *map, const char *key, bool fallback)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on", "n", "y"};
    const char *text = field_text(faults, map, key);
    for (size_t i = 0; text && i < ARRAY_COUNT(spellings); i++) {
        if (strcasecmp(text, spellings[i]) == 0)
            return i % 2;
    }
    if (text)
        fault(faults, tree_get(map, key), "\"%.64s\" is not a boolean; write true or false", text);
    return fallback;
}

/* Also accepts 3.0 and 1e6, which is how templating tools print whole numbers. */
static bool parse_whole(const char *text, int64_t *number)
{
    if (text_to_int(text, number))
        return true;
    char *end = NULL;
    double real = strtod(text, &end);
    if (end == text || *end || strpbrk(text, "xX") || !(real > -1e15 && real < 1e15) ||
        real != (double)(int64_t)real)
        return false;
    *number = (int64_t)real;
    return true;
}

int64_t field_int(struct faults *faults, const struct tree *map, const char *key, int64_t least,
                  int64_t most, int64_t fallback)
{
    const struct tree *value = tree_get(map, key);
    const char *text = value_text(faults, value);
    int64_t number = 0;
    if (!text)
        return fallback;
    if (!parse_whole(text, &number))
        fault(faults, value, "\"%.64s\" is not a whole number; write digits only", text);
    else if (value->kind == TREE_NUMBER && text[0] == '0' && number > 7)
        fault(faults, value, "%s may mean octal; remove the leading zero", text);
    else if (number < least || number > most)
        fault(faults, value, "%s is out of range; use %lld to %lld", text, (long long)least,
              (long long)most);
    else
        return number;
    return fallback;
}

int64_t field_duration(struct faults *faults, const struct tree *map, const char *key,
                       int64_t fallback_ms)
{
    const char *text = field_text(faults, map, key);
    struct error err;
    if (text && !duration_parse(text, &fallback_ms, &err))
        fault(faults, tree_get(map, key), "%s", err.text);
    return fallback_ms;
}

int64_t field_timestamp(struct faults *faults, const struct tree *map, const char *key)
{
    const char *text = field_text(faults, map, key);
    int64_t ms = 0;
    if (text && !timestamp_parse(text, &ms))
        fault(faults, tree_get(map, key),
              "\"%.64s\" is not a time; write it like 2026-01-31T12:00:00Z", text);
    return ms;
}

amount_t text_quantity(struct faults *faults, const struct tree *at, const char *text)
{
    amount_t amount = 0;
    struct error err;
    if (!quantity_parse(text, &amount, &err))
        fault(faults, at, "%s", err.text);
    /* The API server reads a bare suffix as 0, but in a file it is a typo, such as `cpu: m`. */
    else if (faults->file && !strpbrk(text, "0123456789"))
        fault(faults, at, "\"%s\" has no number; write it like 2, 500m or 1.5Gi", text);
    return amount;
}

amount_t value_quantity(struct faults *faults, const struct tree *value)
{
    const char *text = value_text(faults, value);
    return text ? text_quantity(faults, value, text) : 0;
}

int words_find(const char *const *words, const char *text)
{
    for (int i = 0; text && words[i]; i++) {
        if (*words[i] == *text && text_equal(words[i], text))
            return i;
    }
    return -1;
}

static const char *closest(const char *const *words, const char *text)
{
    struct suggestion suggestion = {.word = text};
    for (; *words; words++)
        suggestion_offer(&suggestion, *words);
    return suggestion.best;
}

char *words_advice(const char *const *words, const char *text)
{
    const char *meant = *text ? closest(words, text) : NULL;
    if (meant)
        return xasprintf("did you mean %s?", meant);
    struct buffer advice = {0};
    for (size_t i = 0; words[i]; i++) {
        const char *separator = words[i + 1] ? ", " : " or ";
        buffer_printf(&advice, "%s%s", i ? separator : "use ", words[i]);
    }
    return buffer_take(&advice);
}

int field_choice(struct faults *faults, const struct tree *map, const char *key,
                 const char *const *words, int fallback)
{
    const char *text = text_or(field_text(faults, map, key), "");
    int index = *text ? words_find(words, text) : fallback;
    if (index >= 0)
        return index;
    SCOPED_TEXT char *advice = words_advice(words, text);
    if (*text)
        fault(faults, tree_get(map, key), "\"%.64s\" is unknown; %s", text, advice);
    else
        fault(faults, map, "has no %s; %s", key, advice);
    return MAX(fallback, 0);
}

static struct tree *container(struct faults *faults, struct tree *value, enum tree_kind kind)
{
    if (!value || value->kind == kind || (value->kind >= TREE_LIST && !value->first))
        return value;
    fault(faults, value, "is %s; write %s", kind_name(value),
          kind == TREE_MAP ? "a map of keys and values" : "a list");
    return NULL;
}

struct tree *value_map(struct faults *faults, struct tree *value)
{
    return container(faults, tree_is(value, TREE_NULL) ? NULL : value, TREE_MAP);
}

struct tree *field_map(struct faults *faults, const struct tree *map, const char *key)
{
    return container(faults, tree_get(map, key), TREE_MAP);
}

struct tree *field_list(struct faults *faults, const struct tree *map, const char *key)
{
    return container(faults, tree_get(map, key), TREE_LIST);
}

struct tree *field_maps(struct faults *faults, const struct tree *map, const char *key)
{
    struct tree *list = field_list(faults, map, key);
    bool all_maps = true;
    TREE_EACH (item, list)
        all_maps &= container(faults, item, TREE_MAP) != NULL;
    return all_maps ? list : NULL;
}

void field_atoms(struct faults *faults, const struct tree *map, const char *key, atoms_t *out)
{
    TREE_EACH (item, field_list(faults, map, key))
        atoms_add(out, text_or(value_text(faults, item), ""));
}

struct tree *value_bounded(struct faults *faults, struct tree *value, size_t most)
{
    if (tree_count(value) <= most)
        return value;
    fault(faults, value, "has more than %zu entries; use fewer", most);
    tree_mark_used(value);
    return NULL;
}

struct tree *field_bounded_map(struct faults *faults, const struct tree *map, const char *key,
                               size_t most)
{
    return value_bounded(faults, field_map(faults, map, key), most);
}

void field_labels(struct faults *faults, const struct tree *map, const char *key, labels_t *out)
{
    TREE_EACH (entry, field_bounded_map(faults, map, key, FIELD_LABELS_MAX))
        labels_add(out, entry->key, text_or(value_text(faults, entry), ""));
}

void field_resources(struct faults *faults, const struct tree *map, const char *key,
                     resources_t *out)
{
    /* An object from the API server gets a higher limit, since a node or a bound pod must be
     * counted however odd it is. */
    TREE_EACH (entry, field_bounded_map(faults, map, key,
                                        faults->file ? FIELD_RESOURCES_MAX : FIELD_LABELS_MAX))
        resources_set(out, entry->key, value_quantity(faults, entry));
}

void resources_write(const resources_t *resources, struct tree *map)
{
    VEC_EACH (entry, resources) {
        if (!resource_flavor(entry->name))
            tree_add_text(map, entry->name, resource_format(entry->name, entry->amount).text);
    }
}

void field_ignore(const struct tree *map, const char *const *keys)
{
    for (; *keys; keys++)
        tree_mark_used(tree_get(map, *keys));
}

static void warn_of_others(struct faults *faults, const struct tree *map, const char *const *known)
{
    TREE_EACH (child, tree_is(map, TREE_MAP) ? map : NULL) {
        if (words_find(known, child->key) < 0)
            value_warn_if_set(faults, child, "if it is a setting, put it under spec");
    }
}

void field_warn_of_stray_keys(struct faults *faults, const struct tree *object)
{
    warn_of_others(faults, object, WORDS("apiVersion", "kind", "metadata", "spec", "status"));
    warn_of_others(faults, tree_get(object, "metadata"),
                   WORDS("name", "generateName", "namespace", "labels", "annotations", "uid",
                         "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
                         "deletionGracePeriodSeconds", "ownerReferences", "finalizers",
                         "managedFields", "selfLink"));
}

void field_warn_if_set(struct faults *faults, const struct tree *map, const char *key,
                       const char *why)
{
    value_warn_if_set(faults, tree_get(map, key), why);
}

void value_warn_if_set(struct faults *faults, const struct tree *value, const char *why)
{
    const char *text = tree_text(value);
    tree_mark_used(value);
    if (tree_first(value) || (!text_is_empty(text) && strcasecmp(text, "false") != 0))
        fault_warn(faults, value, "has no effect: %s", why);
}

void field_check_keys(struct faults *faults, const struct tree *map, const char *const *known)
{
    TREE_EACH (entry, map) {
        if (words_find(known, entry->key) < 0) {
            SCOPED_TEXT char *advice = words_advice(known, entry->key);
            fault(faults, entry, "unknown key; %s", advice);
        }
    }
}

void field_check_spelling(struct faults *faults, const struct tree *map, const char *const *known)
{
    TREE_EACH (entry, map) {
        const char *meant = words_find(known, entry->key) < 0 ? closest(known, entry->key) : NULL;
        if (meant)
            fault_warn(faults, entry, "unknown key, ignored; did you mean %s?", meant);
    }
}
