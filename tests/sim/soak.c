/* Runs pods with ever-new names past one scheduler, whose memory must stay flat.
 * Usage: soak TEMPLATE PODS
 *
 * Each round has an embedded cluster of its own, which the scheduler meets as a fresh list. The
 * heap is read when that cluster has been freed, so it is the scheduler's alone. */
#include <malloc.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "base/doc/yaml.h"
#include "base/os/file.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"
#include "shim/report/view.h"
#include "shim/usage/usage.h"
#include "sim/sim.h"
#include "tests/sim/violation.h"

#define TENANT_PART "# Each tenant\n"

enum {
    TENANTS_PER_ROUND = 8,
    ROUND_MS = 10 * MINUTE_MS,
    SLACK_BYTES = 16 << 10,
    REPORTS = 10,
};

struct soak {
    struct shim *shim;
    struct journal *journal;
    struct sim *sim;
    struct faults faults;
    int64_t now_ms;
    size_t serial, pods;
};

#ifdef __SANITIZE_ADDRESS__
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
size_t __sanitizer_get_current_allocated_bytes(void);
#endif

/* base/doc/tree.c keeps some spare nodes of each size; when full, they are the same at every
 * reading.
 */
static void fill_spare_trees(void)
{
    SCOPED_TREE struct tree *list = tree_add_list(NULL, NULL);
    SCOPED_BUFFER struct buffer text = {0};
    for (; text.size < 160; buffer_add(&text, "12345678")) {
        for (int i = 0; i < 512; i++)
            tree_add_text(list, NULL, buffer_text(&text));
    }
}

static size_t heap_bytes(void)
{
    fill_spare_trees();
#ifdef __SANITIZE_ADDRESS__
    return __sanitizer_get_current_allocated_bytes();
#else
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
#endif
}

static void add_object(struct tree *object, void *context)
{
    struct soak *soak = context;
    enum kind kind = kind_find(tree_text_at(object, "apiVersion"), tree_text_at(object, "kind"));
    sim_add(soak->sim, kind, object, shim_check, &soak->faults);
}

/* Each $ becomes a number that has not been used before. */
static void add_copy(struct soak *soak, const char *template, const char *end)
{
    SCOPED_BUFFER struct buffer text = {0};
    soak->serial++;
    for (const char *at = template; at < end; at++) {
        if (*at == '$')
            buffer_printf(&text, "%07zu", soak->serial);
        else
            buffer_append(&text, at, 1);
    }
    yaml_read(buffer_text(&text), 1, add_object, soak, &soak->faults);
    if (soak->faults.errors) {
        log_faults(&soak->faults);
        violation("the template is not valid");
    }
}

static void connect_scheduler(struct soak *soak)
{
    if (soak->shim)
        shim_divert(soak->shim, sim_cluster(soak->sim));
    else
        soak->shim = shim_new(sim_cluster(soak->sim), &(struct shim_options){
                                                          .admits = true,
                                                          .journal = soak->journal,
                                                          .namespace = "monoq",
                                                          .instance = "monoq",
                                                      });
    struct cluster_listener listener = shim_listener(soak->shim);
    sim_connect(soak->sim, &listener);
}

static void run_round(struct soak *soak, const char *template)
{
    const char *tenant = strstr(template, TENANT_PART);
    soak->sim = sim_new();
    sim_advance(soak->sim, soak->now_ms);
    add_copy(soak, template, tenant);
    for (int i = 0; i < TENANTS_PER_ROUND; i++)
        add_copy(soak, tenant, tenant + strlen(tenant));
    sim_advance(soak->sim, soak->now_ms);
    connect_scheduler(soak);
    int64_t end_ms = soak->now_ms + ROUND_MS;
    while (soak->now_ms < end_ms) {
        sim_advance(soak->sim, soak->now_ms);
        int64_t next_ms;
        sim_deliver(soak->sim);
        do
            next_ms = shim_step(soak->shim, soak->now_ms);
        while (sim_deliver(soak->sim) || next_ms <= soak->now_ms);
        int64_t cluster_ms = sim_next_ms(soak->sim);
        soak->now_ms = MIN(end_ms, MIN(next_ms, cluster_ms));
    }
    if (!shim_is_ready(soak->shim))
        violation("the policy does not load");
    soak->pods += sim_history(soak->sim)->pods.count;
    violation_set_time(soak->now_ms);
    sim_free(soak->sim);
    faults_clear(&soak->faults);
    /* The usage history would take a year to reach its bounds, which tests/unit/usage.c checks. */
    meters_collect(&soak->shim->usage->meters, soak->now_ms);
    usage_history_clear(&soak->shim->usage->meters.history);
}

static void report(const struct soak *soak, size_t bytes)
{
    printf("soak: %7zu pods, %7llu bound, %6llu evicted, %6llu applications ended: heap %zu KiB\n",
           soak->pods, (unsigned long long)soak->journal->bindings.total,
           (unsigned long long)soak->journal->evictions.total,
           (unsigned long long)soak->journal->ending_total, bytes >> 10);
    fflush(stdout);
}

/* The journal's rings keep names alive, so the heap grows until they are full. */
static bool is_full(const struct journal *journal)
{
    return journal->evictions.total > DECISIONS_KEPT && journal->ending_total > ENDINGS_KEPT;
}

static void run_soak(const char *template, size_t pods)
{
    struct soak soak = {.journal = journal_new(), .now_ms = SIM_EPOCH_MS};
    size_t warm_bytes = 0, most_bytes = 0, full_rounds = 0;
    for (size_t reports = 1; soak.pods < pods;) {
        /* The first round that begins with full rings has the most names yet, and may grow a map.
         */
        full_rounds += is_full(soak.journal);
        bool is_warm = full_rounds > 1;
        run_round(&soak, template);
        size_t bytes = heap_bytes();
        most_bytes = MAX(most_bytes, bytes);
        warm_bytes = is_warm ? warm_bytes : most_bytes;
        if (bytes > warm_bytes + SLACK_BYTES)
            violation("the heap grew from %zu to %zu bytes by pod %zu", warm_bytes, bytes,
                      soak.pods);
        if (soak.pods >= pods * reports / REPORTS) {
            report(&soak, bytes);
            reports++;
        }
    }
    if (soak.journal->bindings.total < pods / 2 || !is_full(soak.journal))
        violation("too little happened to prove anything");
    printf("soak: at most %zu KiB in the warm-up, and %zu KiB ever\n", warm_bytes >> 10,
           most_bytes >> 10);
    shim_free(soak.shim);
    journal_free(soak.journal);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct error err;
    SCOPED_TEXT char *template = file_read_text(argv[1], 1 << 20, &err);
    if (!template)
        violation("%s", err.text);
    log_set_least(LOG_ERROR);
    /* OpenSSL hashes the names of Workloads, and keeps the tables that it makes for the first. */
    SHA1(NULL, 0, NULL);
    size_t before = heap_bytes();
    run_soak(template, strtoull(argv[2], NULL, 10));
    /* The C library keeps buffers for output and time zones. */
    size_t after = heap_bytes();
    printf("soak: %zd bytes are left when the scheduler is freed\n", (ssize_t)(after - before));
    if (after > before + SLACK_BYTES)
        violation("memory leaked");
    return 0;
}
