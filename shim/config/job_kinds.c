#include "shim/config/job_kinds.h"

#include "shim/apps/related_objects.h"
#include "shim/kinds/configured.h"

/* Objects that were read before may have a controller of a kind that has come or gone since. */
static void refresh_owners(struct shim *shim)
{
    for (enum kind kind = KIND_CRON_JOB; kind <= KIND_LAST_JOB; kind++) {
        MAP_EACH (owner, &shim->store.objects[kind], struct owner)
            owner_refresh_reference(owner);
        store_touch_all(&shim->store, kind);
    }
    /* The reference is a part of the key under which replicas share their facts. */
    MAP_EACH (common, &shim->store.sharing.pod_commons, struct pod_common)
        common->table = NULL;
    map_clear(&shim->store.sharing.pod_commons);
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod)
        owner_reference_refresh(&pod->facts.common->owner);
    store_touch_all(&shim->store, KIND_POD);
}

void job_kinds_adopt(struct shim *shim, bool is_first)
{
    /* A simulation has defined the kinds of all its configurations, to read its manifests. */
    if (shim->options.simulated)
        return;
    unsigned retired = job_kinds_retire_others(shim->policy->job_kinds);
    unsigned defined = job_kinds_define(shim->policy->job_kinds);
    if (!retired && !defined)
        return;
    for (enum kind kind = KIND_CONFIGURED_JOB; kind <= KIND_LAST_JOB; kind++) {
        unsigned bit = 1U << (kind - KIND_CONFIGURED_JOB);
        if (retired & bit)
            store_drop_all(&shim->store, kind);
        if (!((retired | defined) & bit) || !shim->cluster->list_again)
            continue;
        shim->store.outdated[kind] = true;
        shim->store.complete[kind] &= !is_first;
        shim->cluster->list_again(shim->cluster, kind);
    }
    shim->defaults_version++;
    refresh_owners(shim);
}
