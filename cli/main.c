/* Finds the command and reads its arguments. */
#include <getopt.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/k8s/field.h"
#include "base/map.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/command.h"

static const struct command *const commands[] = {
    &simulate_command, &try_command,    &explain_command,  &get_command,
    &usage_command,    &ui_command,     &validate_command, &run_command,
    &snapshot_command, &doctor_command, &crds_command};

enum option_type { SPECIAL, TEXT, TEXTS, SWITCH };

/* getopt_long's value for an option is its letter or, if it has none, this plus its index. */
enum { LONG_ONLY = 256 };

#define AT(member) offsetof(struct arguments, member)

static const struct option_spec {
    const char *name;
    unsigned flag;
    enum option_type type;
    size_t offset;
    char letter;
} option_specs[] = {
    {"output", OPTION_OUTPUT, SPECIAL, AT(json), 'o'},
    {"filename", OPTION_FILE, TEXTS, AT(files), 'f'},
    {"namespace", OPTION_NAMESPACE, TEXT, AT(namespace), 'n'},
    {"all-namespaces", OPTION_ALL_NAMESPACES, SWITCH, AT(all_namespaces), 'A'},
    {"until", OPTION_UNTIL, SPECIAL, AT(until_ms)},
    {"since", OPTION_SINCE, TEXT, AT(since)},
    {"kubeconfig", OPTION_CLUSTER | OPTION_KUBECONFIG, TEXT, AT(kubeconfig)},
    {"context", OPTION_CLUSTER | OPTION_KUBECONFIG, TEXT, AT(context)},
    {"config", OPTION_CLUSTER, TEXTS, AT(configs)},
    {"listen", OPTION_RUN, TEXT, AT(listen)},
    {"tls-cert", OPTION_RUN, TEXT, AT(tls_certificate)},
    {"tls-key", OPTION_RUN, TEXT, AT(tls_key)},
    {"require-token", OPTION_RUN, SWITCH, AT(require_token)},
    {"dry-run", OPTION_RUN, SWITCH, AT(dry_run)},
    {"leader-elect", OPTION_RUN, SWITCH, AT(leader_elect)},
    {"lease-duration", OPTION_RUN, SPECIAL, AT(lease_ms)},
    {"admission-listen", OPTION_RUN, TEXT, AT(admission_listen)},
    {"trusted-submitter", OPTION_RUN, TEXTS, AT(trusted_submitters)},
    {"log-format", OPTION_RUN, TEXT, AT(log_format)},
    {"log-level", OPTION_RUN, TEXT, AT(log_level)},
    {"profile", OPTION_PROFILE, SWITCH, AT(profile)},
    {"serve", OPTION_SERVE, TEXT, AT(serve)},
    {"server", OPTION_SERVER, TEXT, AT(server)},
    {"token", OPTION_SERVER, TEXT, AT(token)},
    {"token-file", OPTION_SERVER, TEXT, AT(token_file)},
    {"certificate-authority", OPTION_SERVER, TEXT, AT(authority)},
    {"port", OPTION_UI, TEXT, AT(port)},
    {"no-browser", OPTION_UI, SWITCH, AT(no_browser)},
    {"yunikorn", OPTION_DIALECTS, SWITCH, AT(yunikorn)},
    {"kueue", OPTION_DIALECTS, SWITCH, AT(kueue)},
    {"webhook", OPTION_WEBHOOK, SWITCH, AT(webhook)},
    {"help", ~0U, SWITCH, 0, 'h'},
};

static int code_of(const struct option_spec *spec)
{
    return spec->letter ? spec->letter : LONG_ONLY + (int)(spec - option_specs);
}

static void print_overview(FILE *out)
{
    fputs("monoq is a Kubernetes scheduler that gives each application one queue.\n\nUsage: monoq "
          "COMMAND [OPTION]...\n\n",
          out);
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`monoq COMMAND --help` says more, and `monoq --version` gives the version.\n"
          "Exit status: 0 done, 1 bad input or failure, 2 bad usage.\n",
          out);
}

enum exit_status usage_error(const struct command *command, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *message = xvasprintf(format, args);
    va_end(args);
    log_say(LOG_ERROR, "%s; see `monoq %s%s--help`", message, command ? command->name : "",
            command ? " " : "");
    return EXIT_USAGE;
}

static enum exit_status take_option(const struct command *command, int code, const char *value,
                                    struct arguments *arguments)
{
    const struct option_spec *spec = option_specs;
    while (code_of(spec) != code)
        spec++;
    void *member = (char *)arguments + spec->offset;
    struct error err;
    if (spec->type == TEXT)
        *(const char **)member = value;
    else if (spec->type == TEXTS)
        atoms_add(member, value);
    else if (spec->type == SWITCH || (code == 'o' && text_equal(value, "json")))
        *(bool *)member = true;
    else if (code == 'o' && command->options & OPTION_CSV && text_equal(value, "csv"))
        arguments->csv = true;
    else if (code == 'o')
        return usage_error(command, "-o takes json%s, not %s",
                           command->options & OPTION_CSV ? " or csv" : "", value);
    else if (!duration_parse(value, member, &err))
        return usage_error(command, "--%s: %s", spec->name, err.text);
    return EXIT_DONE;
}

static enum exit_status read_and_run(const struct command *command, int argc, char **argv,
                                     struct arguments *arguments)
{
    struct option options[ARRAY_COUNT(option_specs) + 1] = {{0}};
    SCOPED_BUFFER struct buffer letters = {0};
    buffer_add(&letters, ":");
    for (size_t i = 0, count = 0; i < ARRAY_COUNT(option_specs); i++) {
        const struct option_spec *spec = &option_specs[i];
        if (spec->letter != 'h' && !(spec->flag & command->options))
            continue;
        options[count++] = (struct option){spec->name, spec->type != SWITCH, NULL, code_of(spec)};
        if (spec->letter)
            buffer_printf(&letters, "%c%s", spec->letter, spec->type != SWITCH ? ":" : "");
    }
    for (int letter; (letter = getopt_long(argc, argv, letters.data, options, NULL)) != -1;) {
        if (letter == 'h') {
            printf("Usage: monoq %s %s\n\n%s", command->name, command->synopsis, command->details);
            return EXIT_DONE;
        }
        if (letter == '?' || letter == ':')
            return usage_error(command,
                               letter == '?' ? "%s has no option %s" : "%s needs a value after %s",
                               command->name, argv[optind - 1]);
        /* kubectl also takes -n=NAME. */
        bool has_sign =
            letter < LONG_ONLY && optarg && *optarg == '=' && optarg != argv[optind - 1];
        if (take_option(command, letter, has_sign ? optarg + 1 : optarg, arguments) != EXIT_DONE)
            return EXIT_USAGE;
    }
    for (; optind < argc; optind++)
        atoms_add(&arguments->paths, argv[optind]);
    if (arguments->paths.count < command->least_paths)
        return usage_error(command, "%s needs %s", command->name,
                           text_or(command->operand, "a file or folder"));
    if (arguments->paths.count > command->most_paths)
        return usage_error(command, "%s does not expect %s", command->name,
                           arguments->paths.items[command->most_paths]);
    return command->run(arguments);
}

static const struct command *find_command(const char *name)
{
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        if (text_equal(commands[i]->name, name))
            return commands[i];
        suggestion_offer(&suggestion, commands[i]->name);
    }
    if (suggestion.best)
        usage_error(NULL, "there is no command %s (did you mean %s?)", name, suggestion.best);
    else
        usage_error(NULL, "there is no command %s", name);
    return NULL;
}

/* Returns how many words the option takes up, or 0 if it is none that says which cluster. */
static int width_of_cluster_option(const char *word)
{
    for (const char *const *name = WORDS("--kubeconfig", "--context", "--namespace", "-n"); *name;
         name++) {
        size_t size = strlen(*name);
        if (text_starts(word, *name) && (!word[size] || word[size] == '=' || size == 2))
            return word[size] ? 1 : 2;
    }
    return 0;
}

/* As with kubectl, those options may stand before the command. */
static void put_command_first(int argc, char **argv)
{
    int at = 1;
    while (at < argc && width_of_cluster_option(argv[at]))
        at += width_of_cluster_option(argv[at]);
    if (at >= argc)
        return;
    char *command = argv[at];
    memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof *argv);
    argv[1] = command;
}

static enum exit_status dispatch(int argc, char **argv)
{
    put_command_first(argc, argv);
    if (argc < 2 || text_equal(argv[1], "--help") || text_equal(argv[1], "-h") ||
        text_equal(argv[1], "help")) {
        print_overview(argc < 2 ? stderr : stdout);
        return argc < 2 ? EXIT_USAGE : EXIT_DONE;
    }
    if (text_equal(argv[1], "--version")) {
        puts("monoq " PACKAGE_VERSION);
        return EXIT_DONE;
    }
    const struct command *command = find_command(argv[1]);
    if (!command)
        return EXIT_USAGE;
    struct arguments arguments = {.until_ms = 24 * HOUR_MS,
                                  .lease_ms = 15 * SECOND_MS,
                                  .listen = "127.0.0.1:9080",
                                  .log_format = "text",
                                  .log_level = "info"};
    enum exit_status status = read_and_run(command, argc - 1, argv + 1, &arguments);
    atoms_clear(&arguments.paths);
    atoms_clear(&arguments.files);
    atoms_clear(&arguments.configs);
    atoms_clear(&arguments.trusted_submitters);
    return status;
}

int main(int argc, char **argv)
{
    /* Tenants choose the names that maps hash, and must not be able to make them collide. */
    unsigned char secret[MAP_SECRET_SIZE];
    if (getrandom(secret, sizeof secret, GRND_NONBLOCK) == sizeof secret)
        map_set_secret(secret);
    enum exit_status status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_say(LOG_ERROR, "the output could not be written");
        status = EXIT_FAILED;
    }
    return (int)status;
}
