#include "shim/decode/pod_common.h"

enum { KEY_SIZE = offsetof(struct pod_common, gang) };

struct pod_common *pod_common_new(void)
{
    struct pod_common *common = xcalloc(1, sizeof *common);
    common->references = 1;
    return common;
}

static bool has_same_lists(const struct pod_common *a, const struct pod_common *b)
{
    return gang_facts_equal(&a->gang, &b->gang) && labels_equal(&a->flavors, &b->flavors) &&
           identity_equal(&a->claimed, &b->claimed) && record_equal(&a->record, &b->record);
}

struct pod_common *pod_common_share(struct map *table, struct pod_common *draft)
{
    draft->has_record = draft->record.queue != NULL;
    struct pod_common *latest = map_get_bytes(table, draft, KEY_SIZE);
    if (latest && has_same_lists(latest, draft)) {
        pod_common_drop(draft);
        latest->references++;
        return latest;
    }
    if (latest)
        latest->table = NULL;
    draft->table = table;
    map_put_bytes(table, draft, KEY_SIZE, draft);
    return draft;
}

void pod_common_drop(struct pod_common *common)
{
    if (!common || --common->references)
        return;
    if (common->table)
        map_remove_bytes(common->table, common, KEY_SIZE);
    atom_t atoms[] = {common->excess,         common->scheduler,       common->service_account,
                      common->priority_class, common->pod_set,         common->controller,
                      common->controller_uid, common->workload_class,  common->admission_gate,
                      common->failure,        common->numbering.label, common->limit.fault};
    for (size_t i = 0; i < ARRAY_COUNT(atoms); i++)
        atom_drop(atoms[i]);
    membership_clear(&common->membership);
    queue_labels_clear(&common->queues);
    owner_reference_clear(&common->owner);
    detached_clear(&common->detached);
    requirements_drop(common->requirements);
    gang_facts_clear(&common->gang);
    labels_clear(&common->flavors);
    identity_clear(&common->claimed);
    record_clear(&common->record);
    free(common);
}
