/* cli/command.h: the commands, and their shared handling of arguments. */
#pragma once

#include "base/atom.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

enum option_flag {
    OPTION_OUTPUT = 1 << 0,
    OPTION_UNTIL = 1 << 1,
    OPTION_FILE = 1 << 2,
    OPTION_NAMESPACE = 1 << 3,
    OPTION_CLUSTER = 1 << 4,  /* --kubeconfig, --context and --config */
    OPTION_DIALECTS = 1 << 5, /* --yunikorn and --kueue */
    OPTION_RUN = 1 << 6,      /* --listen and what goes with it, and --dry-run */
    OPTION_SERVE = 1 << 7,
    OPTION_SERVER = 1 << 8, /* --server and what goes with it */
    OPTION_WEBHOOK = 1 << 9,
    OPTION_PROFILE = 1 << 10,
    OPTION_SINCE = 1 << 11,
    OPTION_CSV = 1 << 12,        /* -o also takes csv. */
    OPTION_KUBECONFIG = 1 << 13, /* --kubeconfig and --context alone */
    OPTION_ALL_NAMESPACES = 1 << 14,
    OPTION_UI = 1 << 15,
};

struct arguments {
    atoms_t paths;   /* The arguments that belong to no option. */
    atoms_t files;   /* -f */
    atoms_t configs; /* --config */
    atoms_t trusted_submitters;
    const char *admission_listen, *log_format, *log_level;
    const char *kubeconfig, *context, *listen, *namespace;
    const char *serve, *tls_certificate, *tls_key;
    const char *server, *token, *token_file, *authority, *since, *port;
    int64_t until_ms, lease_ms;
    bool json, csv, yunikorn, kueue, dry_run, require_token, leader_elect, webhook, profile;
    bool all_namespaces, no_browser;
};

struct command {
    const char *name, *synopsis, *summary, *details;
    unsigned options;
    const char *operand; /* What the command's `paths` are, if they are not files. */
    size_t least_paths, most_paths;
    enum exit_status (*run)(const struct arguments *arguments);
};

extern const struct command simulate_command, run_command, validate_command, try_command,
    crds_command, explain_command, get_command, snapshot_command, usage_command, doctor_command,
    ui_command;

/* Says what is wrong and where to find help. */
enum exit_status usage_error(const struct command *command, const char *format, ...) PRINTF(2, 3);
