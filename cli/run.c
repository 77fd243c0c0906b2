#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/config_files.h"
#include "shim/kube/kube.h"
#include "web/server.h"

enum {
    DRAIN_MS = 1500, /* How long writes may go on after SIGTERM. */
    GATHER_MS = 5,
};

struct running {
    struct loop *loop;
    struct kube *kube;
    struct shim *shim;
    struct config_files files;
    int64_t stop_ms;
};

static void on_signal(int fd, unsigned events UNUSED, void *context)
{
    struct running *running = context;
    struct signalfd_siginfo signal;
    if (read(fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP) {
        config_files_reload(&running->files);
    } else if (running->stop_ms == NEVER) {
        log_say(LOG_INFO, "stopping");
        running->stop_ms = clock_now_ms() + DRAIN_MS;
        shim_stop_deciding(running->shim);
    }
}

static int catch_signals(struct running *running)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    loop_watch(running->loop, fd, LOOP_READ, on_signal, running);
    return fd;
}

static const char *why_not_ready(void *context)
{
    const struct running *running = context;
    if (running->stop_ms != NEVER)
        return "stopping";
    if (!kube_is_watching(running->kube))
        return "not watching the API server";
    return shim_is_ready(running->shim) ? NULL : "no valid configuration";
}

static void schedule(struct running *running)
{
    for (bool was_ready = false;;) {
        int64_t deadline_ms = shim_step(running->shim, clock_now_ms());
        if (!was_ready && (was_ready = shim_is_ready(running->shim)))
            log_say(LOG_INFO, "every list is complete; scheduling");
        if (running->stop_ms != NEVER &&
            (!kube_is_writing(running->kube) || clock_now_ms() >= running->stop_ms))
            return;
        /* libcurl's cost for each wake-up grows with the requests in flight, so under load it is
         * cheaper to take replies several at a time. */
        if (kube_is_saturated(running->kube))
            loop_gather(GATHER_MS);
        loop_turn(running->loop, MIN(deadline_ms, running->stop_ms));
    }
}

static bool serve(struct running *running, const struct arguments *arguments,
                  const struct kubeconfig *config, const char *namespace)
{
    struct error err;
    if (!config_files_start(&running->files))
        return false;
    struct server *server =
        server_new(running->loop, arguments->listen, why_not_ready, running, &err);
    if (!server) {
        log_say(LOG_ERROR, "%s", err.text);
        return false;
    }
    log_use_timestamps();
    log_say(LOG_INFO,
            "monoq " PACKAGE_VERSION
            " connects to %s, reads its ConfigMap in namespace %s, and listens on %s",
            config->server, namespace, arguments->listen);
    int signals = catch_signals(running);
    struct cluster_listener listener = shim_listener(running->shim);
    kube_start(running->kube, &listener, namespace);
    schedule(running);
    close(signals);
    server_free(server);
    return true;
}

static enum exit_status run(const struct arguments *arguments)
{
    VEC_EACH (path, &arguments->configs) {
        if (text_equal(*path, "-"))
            return usage_error(&run_command,
                               "--config needs a file or folder that can be read again");
    }
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(kubeconfig_clear) struct kubeconfig config = {0};
    bool ok = kubeconfig_load(arguments->kubeconfig, arguments->context, &config, &faults);
    log_faults(&faults);
    if (!ok)
        return EXIT_FAILED;

    char host[128] = "";
    gethostname(host, sizeof host - 1);
    const char *namespace = text_or(arguments->namespace, config.namespace);
    struct running running = {.loop = loop_new(), .stop_ms = NEVER};
    running.kube = kube_new(running.loop, &config);
    running.shim = shim_new(
        kube_cluster(running.kube),
        &(struct shim_options){.namespace = namespace, .instance = text_or(host, "monoq")});
    running.files = (struct config_files){running.loop, running.shim, &arguments->configs};
    ok = serve(&running, arguments, &config, namespace);
    config_files_stop(&running.files);
    kube_free(running.kube);
    shim_free(running.shim);
    loop_free(running.loop);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command run_command = {
    .name = "run",
    .synopsis =
        "[--kubeconfig FILE] [--context NAME] [--config PATH]... [-n NAMESPACE] [--listen ADDR]",
    .summary = "schedule a real cluster",
    .details =
        "Schedules the pods whose schedulerName is monoq, until SIGTERM or SIGINT. Run one per\n"
        "cluster. Configuration is read again when it changes, and on SIGHUP.\n\n"
        "  --kubeconfig FILE   default: $KUBECONFIG, the pod's service account, ~/.kube/config\n"
        "  --context NAME      default: the current one\n"
        "  --config PATH       a monoq.conf, a queues.yaml or a folder; may be repeated\n"
        "  -n NAMESPACE        where to find the monoq-configs or yunikorn-configs ConfigMap\n"
        "                      (default: the pod's or the context's)\n"
        "  --listen ADDR       for /healthz and /readyz (default 127.0.0.1:9080)\n",
    .options = OPTION_CLUSTER | OPTION_NAMESPACE,
    .run = run,
};
