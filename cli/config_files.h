/* cli/config_files.h: keeps the shim's policy in step with the files of --config.
 *
 * They are polled, which sees through a mounted ConfigMap's symlink swap and works on any file
 * system. A change is read once it has stood still for a moment. */
#pragma once

#include "base/os/loop.h"
#include "shim/shim.h"

struct config_files {
    struct loop *loop;
    struct shim *shim;
    const atoms_t *paths;
    struct timer timer;
    uint64_t loaded, seen; /* Stand for the files' names, sizes and times. */
};

/* False, after saying why, if they do not load. */
bool config_files_start(struct config_files *files);
void config_files_reload(struct config_files *files);
void config_files_stop(struct config_files *files);
