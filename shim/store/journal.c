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

#define ALL_DECISIONS(journal)                                                                     \
    {                                                                                              \
        &(journal)->bindings, &(journal)->evictions, &(journal)->admissions,                       \
            &(journal)->suspensions                                                                \
    }

struct journal *journal_new(void)
{
    struct journal *journal = xcalloc(1, sizeof *journal);
    /* A counter must be seen at 0, or Prometheus misses its first increase. */
    VEC_PUSH(&journal->suspensions_by_reason, {atom_new("Preempted")});
    return journal;
}

static void decision_clear(struct decision *decision)
{
    atom_t atoms[] = {decision->namespace,   decision->name,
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
    struct decisions *all[] = ALL_DECISIONS(journal);
    for (size_t each = 0; each < ARRAY_COUNT(all); each++) {
        for (size_t i = 0; i < MIN(all[each]->total, DECISIONS_KEPT); i++)
            decision_clear(&all[each]->ring[i]);
    }
    VEC_EACH (count, &journal->suspensions_by_reason)
        atom_drop(count->reason);
    VEC_CLEAR(&journal->suspensions_by_reason);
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
    const struct decisions *all[] = ALL_DECISIONS(journal);
    for (uint64_t visited[ARRAY_COUNT(all)] = {0};;) {
        const struct decision *newest = NULL;
        size_t from = 0;
        for (size_t i = 0; i < ARRAY_COUNT(all); i++) {
            const struct decision *next = nth_newest(all[i], visited[i]);
            if (next && (!newest || next->order > newest->order)) {
                newest = next;
                from = i;
            }
        }
        if (!newest)
            return;
        visit(newest, context);
        visited[from]++;
    }
}

const struct decision *journal_last_suspension(const struct journal *journal, const char *uid)
{
    const struct decision *decision = NULL;
    for (uint64_t n = 0; (decision = nth_newest(&journal->suspensions, n)); n++) {
        if (strncmp(decision->uid, uid, UID_SIZE - 1) == 0)
            break;
    }
    return decision;
}

static struct decision *note(const struct shim *shim, struct decisions *decisions,
                             const struct object *object, const struct application *application)
{
    const struct journal *journal = shim->options.journal;
    struct decision *decision = RING_NEXT(decisions->ring, decisions->total);
    uint64_t of_pods = journal->bindings.total + journal->evictions.total;
    decision_clear(decision);
    *decision = (struct decision){
        .order = of_pods + journal->admissions.total + journal->suspensions.total,
        .serial = object->kind == KIND_POD ? of_pods : 0,
        .at_ms = shim->now_ms,
        .kind = object->kind,
        .evicts = decisions == &journal->evictions || decisions == &journal->suspensions,
        .namespace = atom_hold(object->namespace),
        .name = atom_new(object->name),
        .application = atom_hold(application ? application->name : NULL),
    };
    memcpy(decision->uid, object->uid, text_fit(object->uid, UID_SIZE - 1));
    return decision;
}

static struct decision *note_pod(const struct shim *shim, struct decisions *decisions,
                                 const struct pod *pod)
{
    struct decision *decision = note(shim, decisions, &pod->object, pod->application);
    decision->node = atom_hold(pod_node(pod));
    decision->queue = atom_hold(pod->charged_queue);
    return decision;
}

static void count_wait(struct waits *waits, int64_t waited_ms)
{
    size_t bucket = 0;
    while (bucket < WAIT_BUCKETS && waited_ms > wait_bounds_ms[bucket])
        bucket++;
    waits->buckets[bucket]++;
    waits->total_ms += MAX(waited_ms, 0);
}

void journal_note_binding(const struct shim *shim, const struct pod *pod)
{
    struct journal *journal = shim->options.journal;
    if (!journal)
        return;
    note_pod(shim, &journal->bindings, pod);
    /* A creationTimestamp is cut to the second, so the time when we first saw the pod may be more
     * exact. */
    int64_t created_ms = pod->facts.created_ms;
    if (pod->first_seen_ms > created_ms && pod->first_seen_ms < created_ms + SECOND_MS)
        created_ms = pod->first_seen_ms;
    count_wait(&journal->pod_waits, shim->now_ms - created_ms);
    if (shim->options.dry_run)
        log_say(LOG_INFO, "would bind %s to %s, in queue %s", pod->object.key, pod_node(pod),
                pod->charged_queue);
}

void journal_note_eviction(const struct shim *shim, const struct pod *victim)
{
    if (!shim->options.journal)
        return;
    struct decision *decision = note_pod(shim, &shim->options.journal->evictions, victim);
    const char *slash =
        pod_rare(victim)->evicted_for ? strchr(pod_rare(victim)->evicted_for, '/') : NULL;
    if (slash) {
        SCOPED_TEXT char *namespace = xstrndup(pod_rare(victim)->evicted_for,
                                               (size_t)(slash - pod_rare(victim)->evicted_for));
        decision->beneficiary_namespace = atom_new(namespace);
        decision->beneficiary = atom_new(slash + 1);
        decision->beneficiary_kind = pod_rare(victim)->evicted_for_kind;
    }
    decision->cause = atom_hold(pod_rare(victim)->eviction_cause);
    decision->rule = journal_rule_name(pod_rare(victim)->eviction_rule);
    counts_add(&shim->options.journal->evictions_by_rule, decision->rule, 1);
    if (shim->options.dry_run)
        log_say(LOG_INFO, "would evict %s from %s %s", victim->object.key, decision->node,
                decision->cause);
}

void journal_note_admission(const struct shim *shim, const struct object *job,
                            const struct application *application, int64_t waiting_since_ms)
{
    struct journal *journal = shim->options.journal;
    if (!journal)
        return;
    note(shim, &journal->admissions, job, application)->queue =
        atom_hold(application->record->queue);
    count_wait(&journal->job_waits, shim->now_ms - waiting_since_ms);
    if (shim->options.dry_run)
        log_say(LOG_INFO, "would admit %s %s to queue %s", kinds[job->kind].name, job->key,
                text_or(application->record->queue, RECOVERY_QUEUE));
}

void journal_note_suspension(const struct shim *shim, const struct object *job,
                             const struct application *application, const struct suspension *why)
{
    struct journal *journal = shim->options.journal;
    if (!journal)
        return;
    struct decision *decision = note(shim, &journal->suspensions, job, application);
    decision->queue = atom_hold(application->record->queue);
    decision->cause = atom_hold(why->cause);
    if (why->beneficiary) {
        decision->beneficiary_namespace = atom_hold(why->beneficiary->namespace);
        decision->beneficiary = atom_new(why->beneficiary->name);
        decision->beneficiary_kind = why->beneficiary->kind;
        decision->rule = journal_rule_name(why->rule);
    }
    struct suspension_count *count =
        VEC_FIND(each, &journal->suspensions_by_reason, each->reason == why->reason);
    if (count)
        count->total++;
    else
        VEC_PUSH(&journal->suspensions_by_reason, {atom_hold(why->reason), 1});
    if (shim->options.dry_run)
        log_say(LOG_INFO, "would suspend %s %s %s", kinds[job->kind].name, job->key, why->cause);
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
                              .queue = atom_hold(application->record->queue),
                              .user = atom_hold(application->record->who.user),

                              .started_ms = application_progress(application)->started_ms,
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

void journal_note_time_limit(const struct shim *shim)
{
    if (shim->options.journal)
        shim->options.journal->time_limits_reached++;
}

void journal_note_surge(const struct shim *shim, enum surge_failure failure)
{
    struct journal *journal = shim->options.journal;
    if (journal)
        ++*(failure == SURGE_GOES_ON ? &journal->surges : &journal->surge_withdrawals[failure]);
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
