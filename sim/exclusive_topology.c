/* What the webhooks of JobSet and LeaderWorkerSet add to pods under an exclusive topology. */
#include "sim/operators.h"

static void add_expression(struct tree *term, const char *key, const char *operator,
                           const char * value)
{
    struct tree *expression =
        tree_add_map(tree_ensure(term, "labelSelector.matchExpressions", TREE_LIST), NULL);
    tree_add_text(expression, "key", key);
    tree_add_text(expression, "operator", operator);
    if (value)
        tree_add_text(tree_add_list(expression, "values"), NULL, value);
}

static struct tree *add_term(struct tree *pod, const char *section, const char *level,
                             bool in_all_namespaces)
{
    SCOPED_TEXT char *path =
        xasprintf("spec.affinity.%s.requiredDuringSchedulingIgnoredDuringExecution", section);
    struct tree *term = tree_add_map(tree_ensure(pod, path, TREE_LIST), NULL);
    tree_add_text(term, "topologyKey", level);
    if (in_all_namespaces)
        tree_add_map(term, "namespaceSelector");
    return term;
}

void exclusive_lead(struct tree *pod, const char *level, const char *key, bool in_all_namespaces)
{
    const char *own = object_label(pod, key);
    add_expression(add_term(pod, "podAffinity", level, in_all_namespaces), key, "In", own);
    struct tree *others = add_term(pod, "podAntiAffinity", level, in_all_namespaces);
    add_expression(others, key, "Exists", NULL);
    add_expression(others, key, "NotIn", own);
}

void exclusive_follow(const struct sim *sim, struct tree *pod, const char *level,
                      const struct entry *leader)
{
    const struct entry *node = entry_find(sim, KIND_NODE, NULL, leader->pod->node);
    const char *value = node ? object_label(entry_tree(node), level) : NULL;
    if (value)
        tree_set_text(tree_ensure(pod, "spec.nodeSelector", TREE_MAP), level, value);
}
