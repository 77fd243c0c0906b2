/* cli/config_files.h: keeps the shim's policy in step with the files of --config.
 *
 * The files are polled, which sees through a mounted ConfigMap's symlink swap and works on any file
 * system. A change is read once the files have stopped changing for a moment. */
#pragma once

#include "base/os/loop.h"
#include "shim/shim.h"

struct config_files {
    struct loop *loop;
    struct shim *shim;
    const atoms_t *paths;
    struct timer timer;
    uint64_t loaded, seen; /* Hashes of the files' names, sizes and times. */
};

/* If the files do not load, it logs why and returns false. */
bool config_files_start(struct config_files *files);
void config_files_reload(struct config_files *files);
void config_files_stop(struct config_files *files);
