#include "core/pending/accelerator_guarantee.h"

#include "base/text.h"
#include "core/pending/state.h"

/* In any flavor. */
static bool is_cpu_or_memory(const char *name)
{
    static const char *const kinds[] = {"cpu", "memory", "pods", "ephemeral-storage", NULL};
    size_t size = (size_t)resource_kind_size(name);
    for (const char *const *kind = kinds; *kind; kind++) {
        if (strlen(*kind) == size && !strncmp(name, *kind, size))
            return true;
    }
    return text_starts(name, "hugepages-");
}

size_t accelerator_guarantee_depth(const struct queue *queue, const resources_t *charge)
{
    while (queue->parent &&
           !VEC_ANY(each, &queue->spec.quota.guaranteed,
                    resources_get(charge, each->name) > 0 && !is_cpu_or_memory(each->name)))
        queue = queue->parent;
    return queue->depth;
}

struct accelerator_guarantee accelerator_guarantee_of(const struct core *core,
                                                      const struct queue *queue,
                                                      const resources_t *charge)
{
    const struct mix *mix = &core->nodes.packing.mix;
    if (queue->spec.traits.cohort || queue->spec.traits.preemption.any_guarantee_counts)
        return (struct accelerator_guarantee){0};
    for (size_t i = 0; i < mix->accelerators; i++) {
        if (resources_get(charge, mix->columns.items[i]) > 0)
            return (struct accelerator_guarantee){mix->columns.items[i],
                                                  accelerator_guarantee_depth(queue, charge)};
    }
    return (struct accelerator_guarantee){0};
}
