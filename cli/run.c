#include <signal.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/cluster_options.h"
#include "cli/config_files.h"
#include "cli/election.h"
#include "cli/live_trial.h"
#include "cli/signals.h"
#include "shim/dry_run.h"
#include "shim/kube/client.h"
#include "shim/kube/kube.h"
#include "web/admission.h"
#include "web/server.h"
#include "web/site.h"

enum {
    DRAIN_MS = 1500, /* How long writes may go on after SIGTERM. */
    /* A leader waits longer for its Bindings, since it cannot release its Lease before they are
     * answered. */
    LEADER_DRAIN_MS = 10 * SECOND_MS,

};

struct running {
    struct loop *loop;
    const struct kubeconfig *config;
    struct kube *kube;
    struct dry_run dry_run;
    struct journal *journal;
    struct shim *shim;
    struct config_files files;
    struct election election;
    const char *instance;
    int64_t stop_ms; /* When the process was told to stop, or NEVER. */
};

static void on_signal(int signal, void *context)
{
    struct running *running = context;
    if (signal == SIGHUP) {
        config_files_reload(&running->files);
    } else if (running->stop_ms == NEVER) {
        log_say(LOG_INFO, "stopping");
        running->stop_ms = clock_now_ms();
        shim_stop_deciding(running->shim);
    }
}

static const char *why_not_ready(void *context)
{
    const struct running *running = context;
    if (running->stop_ms != NEVER)
        return "stopping";
    const char *why = kube_why_not_watching(running->kube);
    if (why || shim_is_ready(running->shim))
        return why;
    return shim_has_listed(running->shim) ? NO_CONFIGURATION : "starting";
}

static const char *leader(void *context)
{
    return election_leader(&((struct running *)context)->election);
}

static void try_manifests(struct call *call, void *context)
{
    const struct running *running = context;
    live_trial_answer(call, running->shim, running->config);
}

static void send_review(void *client, const char *method, const char *path, const struct tree *body,
                        review_receiver *receive, void *context)
{
    client_send(client, method, path, body, receive, context);
}

static void schedule(struct running *running, const struct cluster_listener *listener)
{
    for (bool was_ready = false;;) {
        int64_t deadline_ms = shim_step(running->shim, clock_now_ms());
        if (!was_ready && (was_ready = shim_is_ready(running->shim)))
            log_say(LOG_INFO, "every list is complete; %s",
                    shim_is_standby(running->shim) ? "standing by" : "scheduling");
        if (election_follow(&running->election, running->kube, running->shim,
                            running->stop_ms != NEVER))
            deadline_ms = 0;
        if (running->stop_ms != NEVER) {
            int64_t end_ms = running->stop_ms +
                             (election_is_won(&running->election) ? LEADER_DRAIN_MS : DRAIN_MS);
            if (!kube_is_writing(running->kube) || clock_now_ms() >= end_ms)
                return;
            deadline_ms = MIN(deadline_ms, end_ms);
        }
        if (dry_run_reply(&running->dry_run, listener))
            deadline_ms = 0;
        loop_gather(kube_gather_ms(running->kube));
        loop_turn(running->loop, deadline_ms);
    }
}

/* Events cannot confuse the next leader, so they are written after the Lease is released. */
static void write_last_events(struct running *running)
{
    for (int64_t end_ms = running->stop_ms + DRAIN_MS; clock_now_ms() < end_ms;) {
        shim_report(running->shim);
        if (!kube_is_writing(running->kube))
            return;
        loop_turn(running->loop, end_ms);
    }
}

static void announce(const struct running *running, const struct arguments *arguments,
                     const struct server *server, const char *namespace)
{
    log_use_timestamps();
    log_say(LOG_INFO,
            "monoq " PACKAGE_VERSION
            " connects to %s, reads its ConfigMap in namespace %s, and listens on %s",
            running->config->server, namespace, server_url(server));
    if (arguments->dry_run)
        log_say(LOG_INFO, "this is a dry run: nothing is written to the cluster");
}

static void follow_cluster(struct running *running, const struct arguments *arguments,
                           const char *namespace)
{
    struct signals signals = {on_signal, running};
    signals_catch(&signals, running->loop);
    struct cluster_listener listener = shim_listener(running->shim);
    kube_start(running->kube, &listener, namespace);
    if (arguments->leader_elect)
        election_start(
            &running->election, running->loop, running->config,
            (struct lease_options){namespace, "monoq", running->instance, arguments->lease_ms});
    schedule(running, &listener);
    election_end(&running->election, running->loop, running->kube);
    write_last_events(running);
    signals_close(&signals);
}

static bool serve(struct running *running, const struct arguments *arguments, const char *namespace)
{
    struct site site = {.shim = running->shim,
                        .journal = running->journal,
                        .dry_run = arguments->dry_run,
                        .started_ms = clock_now_ms(),
                        .context = running,
                        .why_not_ready = why_not_ready,
                        .leader = leader,
                        .try = try_manifests};
    SCOPED(router_clear) struct router router = {0};
    site_add_routes(&site, &router);
    struct client *reviews = client_new(running->loop, running->config);
    struct server_options options = {.address = arguments->listen,
                                     .certificate_file = arguments->tls_certificate,
                                     .key_file = arguments->tls_key,
                                     .always_wants_tokens = arguments->require_token,
                                     .router = &router,
                                     .site = &site,
                                     .reviewer = {reviews, send_review}};
    struct error err;
    struct server *server = server_new(running->loop, &options, &err);
    struct webhook webhook = {running->loop, running->shim, &arguments->trusted_submitters};
    options.address = arguments->admission_listen;
    bool ok = server && (!options.address || webhook_start(&webhook, options, &err));
    if (ok) {
        announce(running, arguments, server, namespace);
        follow_cluster(running, arguments, namespace);
    } else {
        log_say(LOG_ERROR, "%s", err.text);
    }
    webhook_stop(&webhook);
    client_free(reviews);
    if (server)
        server_free(server);
    return ok;
}

static const char *find_misuse(const struct arguments *arguments)
{
    VEC_EACH (path, &arguments->configs) {
        if (text_equal(*path, "-"))
            return "--config needs a file or folder that can be read again";
    }
    if (!arguments->tls_certificate != !arguments->tls_key)
        return "--tls-cert and --tls-key go together";
    if (arguments->admission_listen && !arguments->tls_key)
        return "--admission-listen needs --tls-cert and --tls-key";
    if (arguments->dry_run && (arguments->leader_elect || arguments->admission_listen))
        return "--dry-run changes nothing, so it cannot have --leader-elect or --admission-listen";
    if (arguments->lease_ms % SECOND_MS || arguments->lease_ms < 3 * SECOND_MS ||
        arguments->lease_ms > 24 * HOUR_MS)
        return "--lease-duration takes whole seconds, from 3s to 24h";
    if (!text_equal(arguments->log_format, "text") && !text_equal(arguments->log_format, "json"))
        return "--log-format takes text or json";
    return NULL;
}

static enum exit_status run(const struct arguments *arguments)
{
    const char *misuse = find_misuse(arguments);
    enum log_level level = LOG_INFO;
    if (misuse || !log_level_parse(arguments->log_level, &level))
        return usage_error(&run_command, "%s",
                           text_or(misuse, "--log-level takes info, warning or error"));
    log_set_least(level);
    alloc_map_large_blocks();
    if (text_equal(arguments->log_format, "json"))
        log_use_json();
    SCOPED(kubeconfig_clear) struct kubeconfig config = {0};
    if (!cluster_options_load(arguments, &config))
        return EXIT_FAILED;

    char host[128] = "";
    gethostname(host, sizeof host - 1);
    const char *namespace = text_or(arguments->namespace, config.namespace);
    struct running running = {.loop = loop_new(),
                              .config = &config,
                              .journal = journal_new(),
                              .instance = text_or(host, "monoq"),
                              .stop_ms = NEVER};
    running.kube = kube_new(running.loop, &config);
    dry_run_init(&running.dry_run, kube_cluster(running.kube));
    running.shim =
        shim_new(arguments->dry_run ? &running.dry_run.cluster : kube_cluster(running.kube),
                 &(struct shim_options){.dry_run = arguments->dry_run,
                                        .standby = arguments->leader_elect,
                                        .admits = arguments->admission_listen,
                                        .journal = running.journal,
                                        .namespace = namespace,
                                        .instance = running.instance});
    running.files = (struct config_files){running.loop, running.shim, &arguments->configs};
    bool ok = config_files_start(&running.files) && serve(&running, arguments, namespace);
    config_files_stop(&running.files);
    kube_free(running.kube);
    shim_free(running.shim);
    dry_run_clear(&running.dry_run);
    journal_free(running.journal);
    loop_free(running.loop);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command run_command = {
    .name = "run",
    .synopsis =
        "[--kubeconfig FILE] [--context NAME] [--config PATH]... [-n NAMESPACE] [--listen ADDR]\n"
        "                 [--tls-cert FILE --tls-key FILE] [--require-token] [--dry-run]\n"
        "                 [--leader-elect] [--lease-duration TIME] [--admission-listen ADDR]\n"
        "                 [--trusted-submitter USER]... [--log-format FORMAT] [--log-level LEVEL]",
    .summary = "schedule a real cluster",
    .details =
        "Schedules the pods whose schedulerName is monoq, until SIGTERM or SIGINT. Run one per\n"
        "cluster, or use --leader-elect. Configuration is read again when it changes, and on\n"
        "SIGHUP.\n\n" KUBECONFIG_HELP
        "  --config PATH       a monoq.conf, a queues.yaml or a folder; may be repeated\n"
        "  -n NAMESPACE        where to find the monoq-configs or yunikorn-configs ConfigMap\n"
        "                      (default: the pod's or the context's)\n"
        "  --listen ADDR       for the web page, REST API, metrics and health (default\n"
        "                      127.0.0.1:9080; :9080 is every address); off loopback, callers\n"
        "                      need a Kubernetes token\n"
        "  --tls-cert FILE, --tls-key FILE\n"
        "                      serve HTTPS with this PEM pair, read again when it changes\n"
        "  --require-token     demand tokens on loopback too\n"
        "  --dry-run           also take default-scheduler's and yunikorn's pods, write nothing,\n"
        "                      and log what would be done\n"
        "  --leader-elect      schedule only while holding the Lease monoq in NAMESPACE\n"
        "  --lease-duration TIME\n"
        "                      how long a silent leader is waited for (default 15s)\n"
        "  --admission-listen ADDR\n"
        "                      serve the admission webhook there, and trust stamped identities\n"
        "  --trusted-submitter USER\n"
        "                      may submit on others' behalf; may be repeated\n"
        "  --log-format FORMAT text (the default) or json\n"
        "  --log-level LEVEL   the least that is logged: info (the default), warning or error\n",
    .options = OPTION_CLUSTER | OPTION_NAMESPACE | OPTION_RUN,
    .run = run,
};
