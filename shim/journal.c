#include "shim/journal.h"

#include "base/log.h"
#include "shim/application.h"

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

void journal_free(struct journal *journal)
{
    if (!journal)
        return;
    for (size_t i = 0; i < DECISIONS_KEPT; i++) {
        decision_clear(&journal->bindings.ring[i]);
        decision_clear(&journal->evictions.ring[i]);
    }
    counts_clear(&journal->evictions_by_rule);
    free(journal);
}

static const struct decision *nth_newest(const struct decisions *decisions, uint64_t n)
{
    return n < MIN(decisions->total, DECISIONS_KEPT)
               ? &decisions->ring[(decisions->total - 1 - n) % DECISIONS_KEPT]
               : NULL;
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
    struct decision *decision = &decisions->ring[decisions->total++ % DECISIONS_KEPT];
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
    return decision;
}

void journal_note_binding(const struct shim *shim, const struct pod *pod)
{
    struct journal *journal = shim->options.journal;
    if (!journal)
        return;
    note(shim, pod, false);
    /* A creation time is cut to the second, so when we first saw the pod may be nearer the truth.
     */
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

void journal_note_reload(const struct shim *shim, bool succeeded)
{
    struct journal *journal = shim->options.journal;
    if (!journal)
        return;
    journal->reloads += succeeded;
    journal->failed_reloads += !succeeded;
    journal->last_reload_failed = !succeeded;
}

void journal_note_status(const struct shim *shim, int status)
{
    struct journal *journal = shim->options.journal;
    if (journal && status / 100 != 2 && (size_t)status < ARRAY_COUNT(journal->api_errors))
        journal->api_errors[status]++;
}
