#include "cli/config_files.h"

#include <sys/stat.h>

#include "base/map.h"
#include "base/os/file.h"
#include "base/os/log.h"
#include "base/text.h"
#include "cli/inputs.h"

enum { POLL_MS = 400 };

static uint64_t fingerprint(const atoms_t *paths)
{
    SCOPED(atoms_clear) atoms_t names = {0};
    struct error reported_on_reading;
    VEC_EACH (path, paths)
        file_list(*path, &names, &reported_on_reading);
    uint64_t hash = 0;
    VEC_EACH (name, &names) {
        struct stat status = {0};
        stat(*name, &status);
        uint64_t parts[] = {hash,
                            hash_bytes(*name, strlen(*name)),
                            status.st_ino,
                            (uint64_t)status.st_size,
                            (uint64_t)status.st_ctim.tv_sec,
                            (uint64_t)status.st_ctim.tv_nsec};
        hash = hash_bytes(parts, sizeof parts);
    }
    return hash;
}

void config_files_reload(struct config_files *files)
{
    SCOPED(inputs_clear) struct inputs inputs = {0};
    files->loaded = fingerprint(files->paths);
    inputs_read(&inputs, files->paths);
    if (inputs.faults.errors) {
        shim_report_bad_files(files->shim, &inputs.faults);
        return;
    }
    inputs_report(&inputs);
    shim_set_files(files->shim, &inputs.sources);
}

static void poll_files(struct timer *timer, void *context UNUSED)
{
    struct config_files *files = CONTAINER_OF(timer, struct config_files, timer);
    uint64_t now = fingerprint(files->paths);
    if (now == files->seen && now != files->loaded)
        config_files_reload(files);
    files->seen = now;
    loop_after(files->loop, timer, POLL_MS, poll_files);
}

bool config_files_start(struct config_files *files)
{
    SCOPED(inputs_clear) struct inputs inputs = {0};
    files->loaded = fingerprint(files->paths);
    inputs_read(&inputs, files->paths);
    /* Warnings are left to the shim, which loads the same files again. */
    SCOPED(faults_clear) struct faults trial = {0};
    policy_free(policy_load(&inputs.sources, &(struct policy_defaults){0}, &trial));
    bool ok = inputs_report(&inputs) && !trial.errors;
    if (trial.errors)
        log_faults(&trial);
    shim_set_files(files->shim, &inputs.sources);
    if (ok && files->paths->count)
        loop_after(files->loop, &files->timer, POLL_MS, poll_files);
    return ok;
}

void config_files_stop(struct config_files *files)
{
    loop_cancel(files->loop, &files->timer);
}
