#include "shim/store/journal.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/store/application.h"

const int64_t wait_bounds_ms[WAIT_BUCKETS] = {100,    250,     500,         1000,        2500,
                                              5000,   10000,   30000,       60000,       300000,
                                              900000, HOUR_MS, 4 * HOUR_MS, 24 * HOUR_MS};

const char *journal_rule_name(size_t rule)
{
    static const char *const names[] = {
        [EVICT_NEVER] = "other",
        [EVICT_RECLAIM] = "reclaim",
        [EVICT_PRIORITY] = "priority",
        [EVICT_CRITICAL] = "critical",
        [EVICT_OVER_MAX] = "over_max",
        [EVICT_PARTIAL_GANG] = "partial_gang",
        [EVICT_FAIR_SHARE] = "fair_share",
        [EVICT_UNWANTED] = "drain",
        [EVICT_MOVE] = "move",
    };
    return rule < ARRAY_COUNT(names) ? names[rule] : NULL;
}

struct journal *journal_new(void)
{
    return xcalloc(1, sizeof(struct journal));
}

static void decision_clear(struct decision *decision)
{
    atom_t atoms[] = {decision->namespace,   decision->pod,
                      decision->node,        decision->queue,
                      decision->cause,       decision->application,
                      decision->beneficiary, decision->beneficiary_namespace};
    for (size_t i = 0; i < ARRAY_COUNT(atoms); i++)
        atom_drop(atoms[i]);
}

static void ending_clear(struct ending *ending)
{
    atom_drop(ending->namespace);
    atom_drop(ending->name);
    atom_drop(ending->queue);
    atom_drop(ending->user);
}

void journal_free(struct journal *journal)
{
    if (!journal)
        return;
    for (size_t i = 0; i < MIN(journal->bindings.total, DECISIONS_KEPT); i++)
        decision_clear(&journal->bindings.ring[i]);
    for (size_t i = 0; i < MIN(journal->evictions.total, DECISIONS_KEPT); i++)
        decision_clear(&journal->evictions.ring[i]);
    for (size_t i = 0; i < MIN(journal->ending_total, ENDINGS_KEPT); i++)
        ending_clear(&journal->endings[i]);
    counts_clear(&journal->evictions_by_rule);
    free(journal);
}

/* A ring is an array and the number of items that were ever put in it. */
#define RING_NEXT(ring, total) (&(ring)[(total)++ % ARRAY_COUNT(ring)])
#define RING_NEWEST(ring, total, n)                                                                \
    ((n) < MIN(total, ARRAY_COUNT(ring)) ? &(ring)[((total)-1 - (n)) % ARRAY_COUNT(ring)] : NULL)

static const struct decision *nth_newest(const struct decisions *decisions, uint64_t n)
{
    return RING_NEWEST(decisions->ring, decisions->total, n);
}

const struct ending *journal_ending(const struct journal *journal, uint64_t n)
{
    return RING_NEWEST(journal->endings, journal->ending_total, n);
}

const struct minute *journal_minute(const struct journal *journal, uint64_t n)
{
    return RING_NEWEST(journal->minutes, journal->minute_total, n);
}

void journal_visit(const struct journal *journal,
                   void (*visit)(const struct decision *decision, void *context), void *context)
{
    for (uint64_t bindings = 0, evictions = 0;;) {
        const struct decision *binding = nth_newest(&journal->bindings, bindings),
                              *eviction = nth_newest(&journal->evictions, evictions);
        if (!binding && !eviction)
            return;
        bool binds = !eviction || (binding && binding->serial > eviction->serial);
        visit(binds ? binding : eviction, context);
        bindings += binds;
        evictions += !binds;
    }
}

static struct decision *note(const struct shim *shim, const struct pod *pod, bool evicts)
{
    struct journal *journal = shim->options.journal;
    struct decisions *decisions = evicts ? &journal->evictions : &journal->bindings;
    struct decision *decision = RING_NEXT(decisions->ring, decisions->total);
    decision_clear(decision);
    *decision = (struct decision){
        .serial = journal->bindings.total + journal->evictions.total,
        .at_ms = shim->now_ms,
        .evicts = evicts,
        .namespace = atom_hold(pod->object.namespace),
        .pod = atom_new(pod->object.name),
        .node = atom_hold(pod_node(pod)),
        .queue = atom_hold(pod->charged_queue),
        .application = atom_hold(pod->application ? pod->application->name : NULL),
    };
    memcpy(decision->uid, pod->object.uid, text_fit(pod->object.uid, UID_SIZE - 1));
    return decision;
}

void journal_note_binding(const struct shim *shim, const struct pod *pod)
{
    struct journal *journal = shim->options.journal;
    if (!journal)
        return;
    note(shim, pod, false);
    /* A creationTimestamp is cut to the second, so the time when we first saw the pod may be more
     * exact. */
    int64_t created_ms = pod->facts.created_ms;
    if (pod->first_seen_ms > created_ms && pod->first_seen_ms < created_ms + SECOND_MS)
        created_ms = pod->first_seen_ms;
    int64_t waited_ms = MAX(shim->now_ms - created_ms, 0);
    size_t bucket = 0;
    while (bucket < WAIT_BUCKETS && waited_ms > wait_bounds_ms[bucket])
        bucket++;
    journal->waits[bucket]++;
    journal->waited_ms += waited_ms;
    if (shim->options.dry_run)
        log_say(LOG_INFO, "would bind %s to %s, in queue %s", pod->object.key, pod_node(pod),
                pod->charged_queue);
}

void journal_note_eviction(const struct shim *shim, const struct pod *victim)
{
    if (!shim->options.journal)
        return;
    struct decision *decision = note(shim, victim, true);
    const char *slash = victim->evicted_for ? strchr(victim->evicted_for, '/') : NULL;
    if (slash) {
        SCOPED_TEXT char *namespace =
            xstrndup(victim->evicted_for, (size_t)(slash - victim->evicted_for));
        decision->beneficiary_namespace = atom_new(namespace);
        decision->beneficiary = atom_new(slash + 1);
    }
    decision->cause = atom_hold(victim->eviction_cause);
    decision->rule = journal_rule_name(victim->eviction_rule);
    counts_add(&shim->options.journal->evictions_by_rule, decision->rule, 1);
    if (shim->options.dry_run)
        log_say(LOG_INFO, "would evict %s from %s %s", victim->object.key, decision->node,
                decision->cause);
}

void journal_note_ending(const struct shim *shim, const struct application *application)
{
    struct journal *journal = shim->options.journal;
    if (!journal || shim->closing || !application->pinned)
        return;
    struct ending *ending = RING_NEXT(journal->endings, journal->ending_total);
    ending_clear(ending);
    *ending = (struct ending){.namespace = atom_hold(application->namespace),
                              .name = atom_hold(application->name),
                              .queue = atom_hold(application->record.queue),
                              .user = atom_hold(application->record.who.user),

                              .started_ms = application->started_ms,
                              .ended_ms = shim->now_ms};
}

void journal_note_totals(const struct shim *shim)
{
    struct journal *journal = shim->options.journal;
    struct queue_view root;
    if (!journal || shim->closing || !core_find_queue(shim->core, ROOT_QUEUE, &root))
        return;
    struct minute now = {shim->now_ms / MINUTE_MS, (int64_t)root.running_applications,
                         (int64_t)shim->running_pods};
    struct minute *last = RING_NEWEST(journal->minutes, journal->minute_total, UINT64_C(0));
    *(last && last->number >= now.number ? last
                                         : RING_NEXT(journal->minutes, journal->minute_total)) =
        now;
}

void journal_note_reload(const struct shim *shim, bool succeeded)
{
    struct journal *journal = shim->options.journal;
    if (!journal)
        return;
    journal->reloads += succeeded;
    journal->failed_reloads += !succeeded;
    journal->last_reload_failed = !succeeded;
}

void journal_note_refusal(const struct shim *shim, enum refusal_cause cause)
{
    if (shim->options.journal)
        shim->options.journal->refusals[cause]++;
}

void journal_note_status(const struct shim *shim, int status)
{
    struct journal *journal = shim->options.journal;
    if (journal && status / 100 != 2 && (size_t)status < ARRAY_COUNT(journal->api_errors))
        journal->api_errors[status]++;
}
