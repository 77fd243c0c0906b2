/* Reads the placement rules of queues.yaml, and their filters. */
#include "base/text.h"
#include "conf/yunikorn/yunikorn.h"

static void read_names(struct faults *faults, const struct tree *filter, const char *key,
                       bool (*is_legal)(const char *), struct names *names)
{
    const struct tree *list = field_list(faults, filter, key);
    bool alone = tree_count(list) == 1;
    names->given = tree_first(list) != NULL;
    TREE_EACH (item, list) {
        const char *name = text_or(value_text(faults, item), "");
        struct error err;
        if (alone && strpbrk(name, "^$*+?()[{}|")) {
            if (!names_set_pattern(names, name, &err))
                fault(faults, item, "%s", err.text);
        } else if (is_legal(name)) {
            atoms_add(&names->exact, name);
        } else if (alone) {
            fault(faults, item, "\"%.64s\" is neither a name nor a regular expression; correct it",
                  name);
        } else {
            fault_warn(faults, item,
                       "\"%.64s\" is dropped, as YuniKorn drops it; a list holds plain names, and "
                       "an expression must stand alone",
                       name);
        }
    }
}

/* Like field_choice, but ignores case. */
static int choose(struct faults *faults, struct tree *map, const char *key,
                  const char *const *words, int fallback)
{
    SCOPED_TEXT char *lower = text_lower(xstrdup(text_or(tree_text(tree_get(map, key)), "")));
    int index = words_find(words, lower);
    return index >= 0 ? index : field_choice(faults, map, key, words, fallback);
}

static enum rule_source tag_source(struct faults *faults, const struct tree *map)
{
    const char *tag = field_required(faults, map, "value");
    if (strcasecmp(tag, "namespace") == 0)
        return FROM_NAMESPACE;
    if (strcasecmp(tag, "namespace.parentqueue") == 0)
        return FROM_PARENT_QUEUE;
    if (*tag)
        fault_warn(faults, tree_get(map, "value"),
                   "applications have no tag \"%.64s\", so this rule never matches; use namespace "
                   "or namespace.parentqueue",
                   tag);
    return FROM_NOWHERE;
}

static struct rule *read_rule(struct faults *faults, struct tree *map)
{
    if (!map)
        return NULL;
    yunikorn_keys(faults, map, WORDS("name", "create", "value", "parent", "filter"));
    struct rule *rule = xcalloc(1, sizeof *rule);
    rule->source = choose(faults, map, "name", WORDS("provided", "user", "tag", "fixed"), -1);
    rule->create = field_bool(faults, map, "create", false);
    rule->parent = read_rule(faults, field_map(faults, map, "parent"));
    if (rule->source == FROM_NAMESPACE)
        rule->source = tag_source(faults, map);
    else if (rule->source == FROM_VALUE)
        draft_set_fixed(faults, rule, tree_get_or(map, "value"),
                        field_required(faults, map, "value"));
    else if (!text_is_empty(field_text(faults, map, "value")))
        fault_warn(faults, tree_get(map, "value"),
                   "this kind of rule takes no value, so monoq ignores it");
    if (rule->parent && text_equal(rule->parent->value, ROOT_QUEUE))
        fault_warn(faults, tree_get(map, "parent"),
                   "a parent fixed to root means root.root, as in YuniKorn; remove it to place "
                   "directly below root");

    struct tree *filter =
        yunikorn_keys(faults, field_map(faults, map, "filter"), WORDS("type", "users", "groups"));
    rule->filter.deny = choose(faults, filter, "type", WORDS("allow", "deny"), 0);
    read_names(faults, filter, "users", yunikorn_is_user, &rule->filter.users);
    read_names(faults, filter, "groups", yunikorn_is_group, &rule->filter.groups);
    return rule;
}

/* Appends the path that the fixed rules at the outer end of the chain name. Returns false if the
 * chain has another kind of rule. */
static bool static_prefix(const struct tree *map, struct buffer *path)
{
    const struct tree *parent = tree_get(map, "parent");
    if ((parent && !static_prefix(parent, path)) ||
        !text_equal(tree_text(tree_get(map, "name")), "fixed"))
        return false;
    const char *value = text_or(tree_text(tree_get(map, "value")), "");
    if (!path->size && !text_equal(value, ROOT_QUEUE) &&
        strncasecmp(value, ROOT_QUEUE ".", sizeof ROOT_QUEUE) != 0)
        buffer_add(path, ROOT_QUEUE);
    buffer_printf(path, "%s%s", path->size ? "." : "", value);
    text_lower(path->data);
    return true;
}

static void refuse_missing(struct faults *faults, const struct tree *at,
                           const struct draft_queue *parent, const char *name)
{
    struct suggestion suggestion = {.word = name};
    VEC_EACH (child, &parent->children)
        suggestion_offer(&suggestion, (*child)->name);
    if (suggestion.best && suggestion.distance == 0)
        fault(faults, at,
              "YuniKorn cannot match queue %s here, because of its capitals; write that queue's "
              "name in lower case",
              suggestion.best);
    else if (suggestion.best)
        fault(faults, at, "queue %s.%s does not exist; did you mean %s.%s?", parent->spec.path,
              name, parent->spec.path, suggestion.best);
    else
        fault(faults, at, "queue %s.%s does not exist; define it, or add create: true",
              parent->spec.path, name);
}

static void check_static_path(struct faults *faults, const struct draft_rule *rule,
                              const struct draft_queue *queue)
{
    SCOPED_BUFFER struct buffer path = {0};
    bool whole = static_prefix(rule->at, &path);
    char *rest = path.data;
    if (!strsep(&rest, "."))
        return;
    for (const char *name = NULL; (name = strsep(&rest, "."));) {
        const struct draft_queue *parent = queue;
        queue = NULL;
        VEC_EACH (child, &parent->children)
            queue = text_equal((*child)->name, name) ? *child : queue;
        if (!parent->spec.is_parent)
            fault(faults, rule->at, "%s is a leaf, so %s cannot be below it; give it parent: true",
                  parent->spec.path, name);
        else if (!queue && !rule->rule->create)
            refuse_missing(faults, rule->at, parent, name);
        if (!queue)
            return;
    }
    if (whole && queue->marked_parent)
        fault(faults, rule->at, "%s is a parent, and only leaves take applications; name a leaf",
              queue->spec.path);
    else if (!whole && !queue->marked_parent)
        fault(faults, rule->at, "its parent rule names %s; give that queue parent: true",
              queue->spec.path);
}

void yunikorn_read_rules(struct faults *faults, const struct tree *rules, struct draft *draft)
{
    TREE_EACH (map, rules) {
        size_t errors_before = faults->errors;
        struct draft_rule rule = {read_rule(faults, map), map};
        VEC_PUSH(&draft->rules, rule);
        if (faults->errors == errors_before)
            check_static_path(faults, &rule, draft->root);
    }
}
