#include "conf/common/checks.h"

void queue_checks_clear(queue_checks_t *checks)
{
    VEC_EACH (check, checks) {
        atom_drop(check->name);
        atoms_clear(&check->flavors);
        free(check->problem);
    }
    VEC_CLEAR(checks);
}

struct provisioning_config *provisioning_config_copy(const struct provisioning_config *from)
{
    struct provisioning_config *to = xmalloc(sizeof *to);
    *to = (struct provisioning_config){atom_hold(from->class_name), .retries = from->retries,
                                       .merges = from->merges};
    labels_copy(&to->parameters, &from->parameters);
    atoms_copy(&to->resources, &from->resources);
    labels_copy(&to->selectors, &from->selectors);
    return to;
}

void provisioning_config_clear(struct provisioning_config *config)
{
    atom_drop(config->class_name);
    labels_clear(&config->parameters);
    atoms_clear(&config->resources);
    labels_clear(&config->selectors);
}
