#include "shim/store/condition.h"

#include "base/text.h"
#include "base/times.h"

struct tree *condition_add(struct tree *status, const struct tree *current, const char *type,
                           bool holds, const char *reason, const char *message, int64_t since_ms)
{
    const char *value = holds ? "True" : "False";
    const struct tree *before = tree_find(tree_get(current, "conditions"), "type", type);
    const char *since = text_equal(tree_text(tree_get(before, "status")), value)
                            ? tree_text(tree_get(before, "lastTransitionTime"))
                            : NULL;
    struct tree *condition = tree_add_map(tree_ensure(status, "conditions", TREE_LIST), NULL);
    tree_add_text(condition, "type", type);
    tree_add_text(condition, "status", value);
    tree_add_text(condition, "reason", reason);
    tree_add_text(condition, "message", message);
    tree_add_text(condition, "lastTransitionTime", since ? since : timestamp_format(since_ms).text);
    return condition;
}
