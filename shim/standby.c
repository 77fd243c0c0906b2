/* Turns a standby into the leader. */
#include "shim/config/config.h"
#include "shim/jobs/job.h"
#include "shim/pods/cleanup.h"
#include "shim/pods/pod.h"
#include "shim/store/state.h"

void shim_take_over(struct shim *shim)
{
    shim->options.standby = false;
    config_take_over(shim);
    jobs_reconsider(shim, true);
    cleanup_reconsider(shim);
    /* Give the nominated pods to the core afresh, so that it takes up the last leader's nominations
     * as it would after a restart. */
    VEC(struct pod *) nominated = {0};
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        if (!pod->facts.node && pod->nominated != pod->facts.nominated)
            VEC_PUSH(&nominated, pod);
    }
    VEC_SORT(&nominated, objects_compare_serials);
    VEC_EACH (each, &nominated) {
        struct pod *pod = *each;
        IN_CORE(shim, core_pod_free(shim->core, pod->info));
        pod->info = NULL;
        atom_assign(&pod->nominated, pod->facts.nominated);
        store_touch(&shim->store, &pod->object);
    }
    VEC_CLEAR(&nominated);
}

bool shim_is_standby(const struct shim *shim)
{
    return shim->options.standby;
}
