#include "cli/cluster_options.h"

#include "base/os/log.h"

bool cluster_options_load(const struct arguments *arguments, struct kubeconfig *config)
{
    SCOPED(faults_clear) struct faults faults = {0};
    bool ok = kubeconfig_load(arguments->kubeconfig, arguments->context, config, &faults);
    log_faults(&faults);
    return ok;
}
