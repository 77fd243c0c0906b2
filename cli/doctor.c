#include "cli/doctor.h"

#include <stdio.h>

#include "base/os/log.h"
#include "base/text.h"
#include "cli/cluster_options.h"
#include "cli/simulation.h"

static const char *const severity_names[] = {"error", "warning"};

static void print_text(const struct findings *findings, size_t errors)
{
    VEC_EACH (each, &findings->all) {
        const struct finding *finding = *each;
        SCOPED_TEXT char *key = object_key(finding->namespace, text_or(finding->name, ""));
        SCOPED_TEXT char *line = xasprintf("%s: %s%s%s: %s", severity_names[finding->severity],
                                           finding->kind, *key ? " " : "", key, finding->message);
        SCOPED_BUFFER struct buffer text = {0};
        buffer_add_printable(&text, line);
        printf("%s\n    %s\n\n", text.data, finding->cure);
    }
    size_t warnings = findings->all.count - errors;
    if (errors)
        printf("%zu error%s", errors, plural(errors));
    else
        printf("nothing would go wrong");
    printf(", %zu warning%s\n", warnings, plural(warnings));
}

static void print_json(const struct diagnosis *diagnosis, size_t errors)
{
    SCOPED_TREE struct tree *json = tree_add_map(NULL, NULL);
    tree_add_bool(json, "installed", diagnosis->is_installed);
    tree_add_int(json, "errors", (int64_t)errors);
    tree_add_int(json, "warnings", (int64_t)(diagnosis->findings.all.count - errors));
    struct tree *list = tree_add_list(json, "findings");
    VEC_EACH (each, &diagnosis->findings.all) {
        struct tree *row = tree_add_map(list, NULL);
        tree_add_text(row, "severity", severity_names[(*each)->severity]);
        tree_add_text(row, "check", (*each)->check);
        tree_add_text(row, "kind", (*each)->kind);
        tree_add_text(row, "namespace", (*each)->namespace);
        tree_add_text(row, "name", (*each)->name);
        tree_add_text(row, "message", (*each)->message);
        tree_add_text(row, "cure", (*each)->cure);
    }
    SCOPED_BUFFER struct buffer text = {0};
    json_write(json, &text);
    puts(text.data);
}

static bool examine(struct doctor *doctor, const struct arguments *arguments)
{
    struct findings *findings = &doctor->diagnosis.findings;
    doctor_survey(doctor, arguments->namespace);
    doctor_ask_scheduler(doctor);
    if (doctor->client && doctor->own_deployment)
        doctor_check_installation(doctor);
    if (doctor->is_blind)
        log_say(LOG_WARNING, "pods, jobs and queues were not examined, since a list is missing");
    else if (doctor->client && !doctor->diagnosis.is_installed)
        log_say(LOG_INFO, "monoq is not installed, so this is how it would be after the switch");
    findings_sort(findings);
    size_t errors = 0;
    VEC_EACH (each, &findings->all)
        errors += (*each)->severity == SEVERITY_ERROR;
    if (arguments->json)
        print_json(&doctor->diagnosis, errors);
    else
        print_text(findings, errors);
    return !errors;
}

static void keep_object(void *doctor, enum kind kind, const struct tree *object)
{
    struct tree **list = &((struct doctor *)doctor)->from_files[kind];
    *list = *list ? *list : tree_add_list(NULL, NULL);
    tree_add_copy(*list, NULL, object);
}

static void pass_over(void *doctor UNUSED, enum kind kind UNUSED)
{
}

/* The embedded cluster gives the manifests their defaults, and makes the workloads' first pods. */
static bool read_files(struct doctor *doctor, const atoms_t *paths)
{
    SCOPED(simulation_clear) struct simulation simulation;
    if (!simulation_load(&simulation, paths))
        return false;
    sim_advance(simulation.sim, SIM_EPOCH_MS);
    sim_connect(simulation.sim,
                &(struct cluster_listener){doctor, pass_over, pass_over, keep_object});
    conf_sources_extend(&doctor->files, &simulation.inputs.sources);
    return true;
}

static bool read_configuration(struct doctor *doctor, const atoms_t *paths)
{
    SCOPED(inputs_clear) struct inputs inputs = {0};
    inputs_read(&inputs, paths);
    conf_sources_extend(&doctor->files, &inputs.sources);
    return inputs_report(&inputs);
}

/* Otherwise every list would fail for the same reason. */
static bool is_reachable(struct client *client)
{
    struct error err;
    int status = 0;
    tree_free(client_get(client, "/version", &status, &err));
    if (!status || status == 401)
        log_say(LOG_ERROR, "cannot read the cluster: %s", err.text);
    return status && status != 401;
}

static bool examine_cluster(struct doctor *doctor, const struct arguments *arguments)
{
    SCOPED(kubeconfig_clear) struct kubeconfig config = {0};
    if (!cluster_options_load(arguments, &config))
        return false;
    struct loop *loop = loop_new();
    doctor->client = client_new(loop, &config);
    bool ok = is_reachable(doctor->client) && examine(doctor, arguments);
    client_free(doctor->client);
    loop_free(loop);
    return ok;
}

static void doctor_clear(struct doctor *doctor)
{
    findings_clear(&doctor->diagnosis.findings);
    atoms_clear(&doctor->diagnosis.running_schedulers);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        tree_free(doctor->from_files[kind]);
    conf_sources_clear(&doctor->files);
    tree_free(doctor->own_deployment);
    tree_free(doctor->peers);
    tree_free(doctor->webhooks);
}

static enum exit_status run_doctor(const struct arguments *arguments)
{
    if (arguments->files.count && (arguments->kubeconfig || arguments->context))
        return usage_error(&doctor_command, "-f reads files in place of a cluster, so it does not "
                                            "go with --kubeconfig or --context");
    SCOPED(doctor_clear)
    struct doctor doctor = {
        .diagnosis.findings = {.kubeconfig = arguments->kubeconfig, .context = arguments->context}};
    bool ok = read_configuration(&doctor, &arguments->configs) &&
              (arguments->files.count
                   ? read_files(&doctor, &arguments->files) && examine(&doctor, arguments)
                   : examine_cluster(&doctor, arguments));
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command doctor_command = {
    .name = "doctor",
    .synopsis = "[--kubeconfig FILE] [--context NAME] [--config PATH]... [-n NAMESPACE]\n"
                "                    [-f PATH]... [-o json]",
    .summary = "list what would go wrong in a cluster under monoq, and the cures",
    .details =
        "Reads a cluster before or after the switch to monoq, and changes nothing. It prints\n"
        "each finding with its object and the command that cures it. It exits with 1 if\n"
        "anything would go wrong or could not be read. Warnings alone exit with "
        "0.\n\n" KUBECONFIG_HELP
        "  --config PATH       configuration files that monoq has or will have; may be repeated\n"
        "  -n NAMESPACE        monoq's namespace (default: that of its Deployment, or monoq)\n"
        "  -f PATH             examine a snapshot or manifests instead; may be repeated\n"
        "  -o json             print the findings as JSON\n",
    .options = OPTION_CLUSTER | OPTION_NAMESPACE | OPTION_FILE | OPTION_OUTPUT,
    .run = run_doctor,
};
