/* Finds queues that no rule leads to, and rules that lead nowhere. */
#include "base/text.h"
#include "conf/common/draft.h"

/* Whether the rule could name the first `size` bytes of `path`, for some application. */
static bool could_name(const struct rule *rule, const char *path, size_t size)
{
    if (!rule)
        return size == strlen(ROOT_QUEUE);
    const char *dot = memrchr(path, '.', size);
    switch (rule->source) {
    case FROM_NOWHERE:
        return false;
    case FROM_USER:
    case FROM_NAMESPACE:
    case FROM_SERVICE_ACCOUNT:
        return dot && could_name(rule->parent, path, (size_t)(dot - path));
    case FROM_VALUE: {
        size_t own = strlen(rule->value);
        if (own > size || memcmp(path + size - own, rule->value, own) != 0)
            return false;
        return own == size ||
               (path[size - own - 1] == '.' && could_name(rule->parent, path, size - own - 1));
    }
    default:
        return true;
    }
}

static bool is_reached(const struct placement *placement, const char *path)
{
    VEC_EACH (rule, &placement->rules) {
        if (could_name(*rule, path, strlen(path)))
            return true;
    }
    return text_equal(path, DEFAULT_QUEUE);
}

static void check_queue(const struct draft_queue *queue, const struct placement *placement,
                        struct faults *faults)
{
    const char *path = queue->spec.path;
    if (!queue->spec.is_parent && !is_reached(placement, path))
        fault_warn(faults, queue->at,
                   "no placement rule leads to %s, so it stays empty; add a rule such as provided",
                   path);
    else if (!queue->spec.is_parent && !access_allows(&placement->access, path, NULL))
        fault_warn(faults, queue->at,
                   "nobody may submit to %s, so it stays empty; give it or a queue above it an ACL",
                   path);
    VEC_EACH (child, &queue->children)
        check_queue(*child, placement, faults);
}

/* Appends the path that a chain of fixed rules names. Returns false if one of them is not fixed. */
static bool fixed_path(const struct rule *rule, struct buffer *path)
{
    if (rule->source != FROM_VALUE || (rule->parent && !fixed_path(rule->parent, path)))
        return false;
    if (!rule->parent && !text_starts(rule->value, ROOT_QUEUE "."))
        buffer_add(path, ROOT_QUEUE);
    buffer_printf(path, "%s%s", path->size ? "." : "", rule->value);
    return true;
}

static void check_rule(const struct rule *rule, const struct tree *at,
                       const struct core_policy *core, struct faults *faults)
{
    SCOPED_BUFFER struct buffer path = {0};
    if (rule->create || !fixed_path(rule, &path))
        return;
    struct suggestion suggestion = {.word = path.data};
    VEC_EACH (spec, &core->queues) {
        if (text_equal(spec->path, path.data)) {
            if (spec->is_parent)
                fault_warn(faults, at, "%s is a parent, so this rule never matches; name a leaf",
                           path.data);
            return;
        }
    }
    VEC_EACH (spec, &core->queues)
        suggestion_offer(&suggestion, spec->path);
    if (suggestion.best)
        fault(faults, at, "queue %s does not exist; did you mean %s?", path.data, suggestion.best);
    else
        fault(faults, at, "queue %s does not exist; define it, or let the rule create it",
              path.data);
}

void draft_check_reach(const struct draft *draft, const struct policy *policy,
                       struct faults *faults)
{
    if (draft->root)
        check_queue(draft->root, &policy->placement, faults);
    for (size_t i = 0; i < draft->rules.count; i++)
        check_rule(policy->placement.rules.items[i], draft->rules.items[i].at, &policy->core,
                   faults);
}
