/* cli/command.h: the commands, and their shared handling of arguments. */
#pragma once

#include "base/atom.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

enum option_flag {
    OPTION_OUTPUT = 1 << 0,
    OPTION_UNTIL = 1 << 1,
    OPTION_FILE = 1 << 2,
    OPTION_NAMESPACE = 1 << 3,
    OPTION_CLUSTER = 1 << 4,  /* --kubeconfig, --context, --config and --listen */
    OPTION_DIALECTS = 1 << 5, /* --yunikorn and --kueue */
};

struct arguments {
    atoms_t paths;   /* Those that follow no option. */
    atoms_t files;   /* -f */
    atoms_t configs; /* --config */
    const char *kubeconfig, *context, *listen, *namespace;
    int64_t until_ms;
    bool json, yunikorn, kueue;
};

struct command {
    const char *name, *synopsis, *summary, *details;
    unsigned options;
    size_t least_paths, most_paths;
    enum exit_status (*run)(const struct arguments *arguments);
};

extern const struct command simulate_command, run_command, validate_command, try_command,
    crds_command;

/* Says what is wrong and where to find help. */
enum exit_status usage_error(const struct command *command, const char *format, ...) PRINTF(2, 3);
