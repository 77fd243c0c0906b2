#include "core/pending/set_template.h"

#include "core/pending/state.h"

void set_template_assign(struct core *core, struct pod_set *set, const struct queue *queue,
                         const struct pod_set_spec *spec)
{
    if (!spec->requirements)
        return;
    const void *key[] = {queue, spec->name, spec->requirements, spec->storage};
    set->labels = labels_share(&spec->labels);
    set->pod_template = SHARED_FIND(&core->set_templates, key, sizeof key, struct set_template);
    if (set->pod_template)
        return;
    set->pod_template = footprint_new(core, FOOTPRINT_OF_SETS,
                                      &(struct pod_info_spec){.name = "",
                                                              .labels = &(labels_t){0},
                                                              .requirements = spec->requirements,
                                                              .storage = spec->storage,
                                                              .pod_set = spec->name});
    set->pod_template->queue = queue;
    shared_add(&set->pod_template->shared, &core->set_templates, key, sizeof key);
}

void set_template_release(struct core *core, struct pod_set *set)
{
    set_template_count_in_mix(core, set, 0);
    labels_unshare(set->labels);
    if (set->pod_template && shared_drop(&set->pod_template->shared))
        footprint_free(core, &set->pod_template->footprint);
}

void set_template_count_in_mix(struct core *core, struct pod_set *set, int64_t pods)
{
    if (!set->pod_template)
        return;
    struct footprint *all = &set->pod_template->footprint;
    int64_t others = all->stands_for - set->in_mix;
    set->in_mix = (int32_t)MIN(pods, INT32_MAX - others);
    mix_count_as(&core->nodes.packing.mix, all, others + set->in_mix);
}

struct footprint set_template_example(const struct workload *gang, const struct pod_set *set)
{
    const struct footprint *declared = &set->pod_template->footprint;
    return (struct footprint){.kind = FOOTPRINT_TEMPLATE,
                              .app = gang->unit.app,
                              .namespace = gang->job ? gang->job->footprint.namespace
                                                     : gang_progress(gang)->namespace,
                              .name = "",
                              .labels = set->labels,
                              .requirements = declared->requirements,
                              .storage = declared->storage,
                              .pod_set = set->name,
                              .disruption = &no_disruption,
                              .rank = NO_RANK};
}
