#include <unistd.h>

#include "base/text.h"
#include "tests/fuzz/fuzz.h"

static const struct target targets[] = {
    {"values", fuzz_values},
    {"selector", fuzz_selector},
    {"cel", fuzz_cel},
    {"json", fuzz_json},
    {"yaml", fuzz_yaml},
    {"native", fuzz_native},
    {"yunikorn", fuzz_yunikorn, true},
    {"kueue", fuzz_kueue, true},
    {"descheduler", fuzz_descheduler, true},
    {"hopsworks", fuzz_hopsworks, true},
    {"peers", fuzz_peers, true},
    {"manifests", fuzz_manifests, true, true},
    {"objects", fuzz_objects, true, true},
    {"devices", fuzz_devices, true},
    {"jobs", fuzz_jobs, true},
    {"task-groups", fuzz_task_groups, true},
    {"record", fuzz_record, true},
    {"kubeconfig", fuzz_kubeconfig, true},
    {"watch", fuzz_watch},
    {"admission", fuzz_admission, true},
    {"rest", fuzz_rest},
};

const struct target *target_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(targets); i++) {
        if (text_equal(targets[i].name, name))
            return &targets[i];
    }
    fprintf(stderr, "there is no target \"%s\"; use one of:", text_or(name, ""));
    for (size_t i = 0; i < ARRAY_COUNT(targets); i++)
        fprintf(stderr, " %s", targets[i].name);
    fputc('\n', stderr);
    exit(2);
}

void target_run(const struct target *target, const void *bytes, size_t size)
{
    /* The copy has the exact size, so that the sanitizer sees a read past the end. */
    SCOPED_TEXT char *text = xcalloc(size + 1, 1);
    target->run(memcpy(text, bytes, size), size);
}

void fuzz_fail(const char *file, int line, const char *property)
{
    dprintf(STDERR_FILENO, "%s:%d: does not hold: %s\n", file, line, property);
    abort();
}
