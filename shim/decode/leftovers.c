#include "shim/decode/leftovers.h"

#include "base/text.h"

static enum leftover classify_gate(const char *name)
{
    if (words_find(WORDS(KUEUE "admission", KUEUE "topology", KUEUE "elastic-job"), name) >= 0)
        return GATE_OF_KUEUE;
    return text_equal(name, "scheduling.volcano.sh/queue-allocation-gate") ? GATE_OF_VOLCANO
                                                                           : GATE_OF_OTHERS;
}

unsigned leftovers_of_pod(const struct tree *pod)
{
    unsigned found = 0;
    TREE_EACH (gate, tree_at(pod, "spec.schedulingGates"))
        found |= classify_gate(tree_text_at(gate, "name"));
    TREE_EACH (finalizer, tree_at(pod, "metadata.finalizers")) {
        if (text_equal(tree_text(finalizer), POD_FINALIZER_OF_KUEUE))
            found |= FINALIZER_OF_KUEUE;
    }
    return found;
}

struct tree *leftovers_other_finalizers(const struct tree *metadata)
{
    const struct tree *all = tree_get(metadata, "finalizers");
    struct tree *others = tree_add_list(NULL, NULL);
    TREE_EACH (each, all) {
        if (!text_equal(tree_text(each), KUEUE "resource-in-use"))
            tree_add_copy(others, NULL, each);
    }
    if (tree_count(others) < tree_count(all))
        return others;
    tree_free(others);
    return NULL;
}
