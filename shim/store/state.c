#include "shim/store/state.h"

#include "base/os/log.h"
#include "base/text.h"

bool shim_takes_scheduler(struct shim *shim, atom_t scheduler)
{
    if (atoms_have(&shim->policy->scheduler_names, scheduler))
        return true;
    if (!(shim->options.simulated || shim->options.dry_run) ||
        words_find(
            WORDS("yunikorn", "default-scheduler", "kube-scheduler", "volcano", "kai-scheduler"),
            scheduler) < 0)
        return false;
    if (!atoms_have(&shim->foreign_schedulers, scheduler)) {
        atoms_add(&shim->foreign_schedulers, scheduler);
        log_say(LOG_INFO,
                "the %s also takes the pods of %s; on a real cluster, let the webhook give them to "
                "monoq, set their schedulerName, or add that name to scheduler_names",
                shim->options.dry_run ? "dry run" : "simulation", scheduler);
    }
    return true;
}
