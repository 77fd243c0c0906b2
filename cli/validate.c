#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/inputs.h"

static enum exit_status validate(const struct arguments *arguments)
{
    SCOPED(inputs_clear) struct inputs inputs = {.sim = sim_new(), .thorough = true};
    inputs_read(&inputs, &arguments->paths);
    inputs_check(&inputs);
    sim_free(inputs.sim);
    size_t errors = inputs.faults.errors, warnings = inputs.faults.warnings,
           files = inputs.sources.count;
    inputs_report(&inputs);
    if (errors)
        printf("not valid: %zu error%s", errors, plural(errors));
    else
        printf("valid: %zu configuration file%s, %zu object%s", files, plural(files),
               inputs.object_count, plural(inputs.object_count));
    printf(", %zu warning%s\n", warnings, plural(warnings));
    return errors ? EXIT_FAILED : EXIT_DONE;
}

const struct command validate_command = {
    .name = "validate",
    .synopsis = "PATH...",
    .summary = "check configuration and manifests, exactly as loading would",
    .details = "Loads configuration and manifests, and reports every error and warning as\n"
               "FILE:LINE: FIELD: what is wrong; what to do. Warnings alone exit with 0.\n",
    .least_paths = 1,
    .most_paths = SIZE_MAX,
    .run = validate,
};
