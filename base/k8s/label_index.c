#include "base/k8s/label_index.h"

void label_index_add(struct multimap *index, atom_t namespace, struct label label,
                     struct list_link *link)
{
    atom_t key[] = {namespace, label.key, label.value};
    multimap_add(index, key, sizeof key, link);
}

const struct list *label_index_get(const struct multimap *index, atom_t namespace,
                                   struct label label)
{
    atom_t key[] = {namespace, label.key, label.value};
    return multimap_get(index, key, sizeof key);
}

struct label label_index_rarest(const struct multimap *index, atom_t namespace,
                                const struct selector *selector)
{
    struct label rarest = {0};
    size_t fewest = SIZE_MAX;
    VEC_EACH (requirement, &selector->requirements) {
        if (!requirement->key || requirement->op != OP_IN || requirement->values.count != 1)
            continue;
        struct label label = {requirement->key, requirement->values.items[0]};
        size_t count = label_index_get(index, namespace, label)->count;
        rarest = count < fewest ? label : rarest;
        fewest = MIN(count, fewest);
    }
    return rarest;
}
