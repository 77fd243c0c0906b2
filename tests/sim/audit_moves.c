#include "tests/sim/audit_moves.h"

#include "base/times.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

#define DETACHED "monoq.dev/detached"

/* A write that was decided in a storm may be under way for this long. */
enum { STALE_MS = 5 * MINUTE_MS };

static const char *owner_field(const struct tree *pod, const char *key)
{
    return tree_text_at(tree_first(tree_at(pod, "metadata.ownerReferences")), key);
}

static int64_t count_ready_siblings(const struct network *network, const struct tree *pod)
{
    int64_t count = 0;
    EACH_POD (other, network)
        count += other->tree != pod && is_ready(other->tree) &&
                 text_equal(owner_field(other->tree, "uid"), owner_field(pod, "uid"));
    return count;
}

static int64_t number_of(const char *text)
{
    return text ? strtoll(text, NULL, 10) : 0;
}

/* Others may be scaled down or fail meanwhile, so a pod that is newer than the surge will do too.
 * A rollout may delete even that one before the eviction arrives.
 */
static bool is_replaced(const struct network *network, const struct tree *pod,
                        const struct tree *note)
{
    EACH_POD (other, network) {
        if ((is_ready(other->tree) || tree_at(other->tree, "metadata.deletionTimestamp")) &&
            text_equal(owner_field(other->tree, "uid"), owner_field(pod, "uid")) &&
            strcmp(tree_text_at(other->tree, "metadata.creationTimestamp"),
                   tree_text_at(note, "since")) >= 0)
            return true;
    }
    return count_ready_siblings(network, pod) >= integer_at(note, "ready");
}

static void audit_eviction(const struct network *network, const struct tree *pod,
                           const struct tree *notes)
{
    int64_t others = count_ready_siblings(network, pod);
    if (annotation(pod, DETACHED)) {
        const struct tree *note = tree_get(notes, tree_text_at(pod, "metadata.uid"));
        if (note && !is_replaced(network, pod, note))
            violation("%s is evicted before its replacement is Ready", name_of(pod));
    } else if (is_ready(pod) && !others && !text_equal(owner_field(pod, "kind"), "Job") &&
               !text_equal(annotation(pod, "monoq.dev/movable"), "true")) {
        violation("moving %s takes its service down", name_of(pod));
    }
}

void audit_move_write(const struct network *network, const struct write *write, struct tree *notes)
{
    const struct object_copy *pod =
        write->kind == KIND_POD ? network_find(network, KIND_POD, write->namespace, write->name)
                                : NULL;
    if (!pod || network->now_ms < network->storm_end_ms + STALE_MS)
        return;
    if (annotation(write->body, DETACHED)) {
        struct tree *note = tree_ensure(notes, tree_text_at(pod->tree, "metadata.uid"), TREE_MAP);
        tree_set_int(note, "ready", count_ready_siblings(network, pod->tree) + is_ready(pod->tree));
        tree_set_text(note, "since", timestamp_format(network->now_ms).text);
    }
    if (text_starts(text_or(annotation(write->body, "monoq.dev/cause"), ""), "to move") &&
        is_healthy(pod->tree))
        audit_eviction(network, pod->tree, notes);
}

void audit_service(const struct network *network, struct tree *notes)
{
    EACH_POD (pod, network) {
        int64_t least = number_of(annotation(pod->tree, "test/least-ready"));
        if (!least)
            continue;
        const char *app = label(pod->tree, "app");
        if (count_ready_siblings(network, pod->tree) + is_ready(pod->tree) >= least)
            tree_set_text(notes, app, "is up");
        else if (tree_get(notes, app))
            violation("%s has lost a Ready replica", app);
    }
}

void audit_move_rest(const struct network *network)
{
    EACH_POD (pod, network) {
        const char *node = annotation(pod->tree, "test/ends-on");
        if (annotation(pod->tree, DETACHED) && !tree_at(pod->tree, "metadata.deletionTimestamp"))
            violation("%s is left detached", pod->key);
        if (node && !text_equal(node_of(pod->tree), node))
            violation("%s has not come to %s", pod->key, node);
    }
}
