#include "shim/pods/preference.h"

#include "base/text.h"
#include "base/times.h"
#include "core/checkpoint.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/placement.h"
#include "shim/pods/surge.h"
#include "shim/pods/termination.h"
#include "shim/store/state.h"

#define BACKOFF_FIRST_MS (5 * MINUTE_MS)
#define BACKOFF_MOST_MS (30 * MINUTE_MS)

/* The backoff is kept for each namespace, so that one tenant's hopeless pod does not cancel
 * another's wait. */
struct backoff {
    struct backoff_key {
        atom_t namespace;
        int64_t requirements; /* A hash, which is the same in every process. */
    } key;
    unsigned failures;
    int64_t since_ms, until_ms;
    struct timer forget;
};

static uint64_t hash_selector(uint64_t seed, const struct selector *selector)
{
    uint64_t sum = 0;
    VEC_EACH (requirement, &selector->requirements) {
        uint64_t hash = seed + requirement->op;
        hash_add_text(&hash, requirement->key);
        VEC_EACH (value, &requirement->values)
            hash_add_text(&hash, *value);
        sum += hash;
    }
    return sum;
}

/* It covers what decides whether a pool can serve the pod. */
static struct backoff_key key_of(const struct object *waiter, const struct pod_facts *pod)
{
    const struct requirements *requirements = pod->common->requirements;
    const struct node_rules *rules = requirements->nodes;
    uint64_t sum = hash_selector(0, &rules->selector);
    VEC_EACH (term, &rules->required)
        sum += hash_selector(1U << 8, term);
    VEC_EACH (preference, &rules->preferred)
        sum += hash_selector((uint64_t)preference->weight << 16, &preference->term);
    VEC_EACH (toleration, &rules->tolerations) {
        uint64_t hash = toleration->effect;
        hash_add_text(&hash, toleration->key);
        hash_add_text(&hash, toleration->value);
        sum += hash;
    }
    VEC_EACH (entry, &requirements->request) {
        uint64_t hash = (uint64_t)entry->amount;
        hash_add_text(&hash, entry->name);
        sum += hash;
    }
    return (struct backoff_key){waiter->namespace, (int64_t)(sum & SAVED_NUMBER_MAX)};
}

static struct backoff *backoff_of(const struct shim *shim, struct backoff_key key)
{
    return map_get_bytes(&shim->prefer_backoffs, &key, sizeof key);
}

static void backoff_free(struct shim *shim, struct backoff *backoff)
{
    timer_cancel(&shim->timers, &backoff->forget);
    atom_drop(backoff->key.namespace);
    free(backoff);
}

static void forget(struct timer *timer, void *context)
{
    struct shim *shim = context;
    struct backoff *backoff = CONTAINER_OF(timer, struct backoff, forget);
    map_remove_bytes(&shim->prefer_backoffs, &backoff->key, sizeof backoff->key);
    backoff_free(shim, backoff);
    shim->move_record.is_outdated = true;
}

static struct backoff *backoff_ensure(struct shim *shim, struct backoff_key key)
{
    struct backoff *backoff = backoff_of(shim, key);
    if (!backoff) {
        backoff = xmalloc(sizeof *backoff);
        *backoff = (struct backoff){{atom_hold(key.namespace), key.requirements}};
        map_put_bytes(&shim->prefer_backoffs, &backoff->key, sizeof backoff->key, backoff);
    }
    return backoff;
}

static void note_failure(struct shim *shim, struct backoff_key key)
{
    struct backoff *backoff = backoff_ensure(shim, key);
    if (backoff->until_ms > shim->now_ms)
        return;
    shim->move_record.is_outdated = true;
    backoff->since_ms = shim->now_ms;
    backoff->until_ms =
        shim->now_ms + backoff_ms(backoff->failures++, BACKOFF_FIRST_MS, BACKOFF_MOST_MS);
    timer_set(&shim->timers, &backoff->forget, backoff->until_ms + BACKOFF_MOST_MS, forget);
}

/* Only a waiter with a demand pod shows that the pool can deliver. Room that was there all along
 * proves nothing. */
static void note_success(struct shim *shim, struct backoff_key key,
                         const struct demand_pods *demand)
{
    struct backoff *backoff = backoff_of(shim, key);
    if (backoff && demand->all.count)
        forget(&backoff->forget, shim);
}

void preference_note_success(struct shim *shim, const struct pod *pod)
{
    note_success(shim, key_of(&pod->object, &pod->facts), &pod_rare(pod)->demand);
}

static int64_t wait_of(const struct application *application, const struct pod_facts *pod)
{
    if (!application || !application->app || !pod->common->requirements->nodes->preferred.count)
        return 0;
    return pod->common->prefer_wait_ms >= 0 ? pod->common->prefer_wait_ms
                                            : core_app_traits(application->app)->prefer_wait_ms;
}

static void review_again(struct timer *timer, void *context)
{
    store_touch(&((struct shim *)context)->store,
                &CONTAINER_OF(timer, struct pod_rare, prefer_wait_timer)->pod->object);
}

static bool is_backed_off(const struct shim *shim, struct backoff_key key, int64_t since_ms)
{
    const struct backoff *backoff = backoff_of(shim, key);
    /* A creation time is cut to the second, so allow for that. */
    return backoff && since_ms + SECOND_MS > backoff->since_ms && since_ms < backoff->until_ms;
}

/* A gang's members all count from the oldest one's creation, so that they fall back together. */
static int64_t first_wait_ends_ms(const struct shim *shim, const struct pod *pod, int64_t wait_ms)
{
    const struct application *application = pod->application;
    const struct job *job = pod_job_gang(pod) ? job_of(shim, pod) : NULL;
    const struct pod *oldest = application->is_gang ? application_leader(application) : NULL;
    /* An admitted job has had its wait, and has reserved the room that its pods are to take. */
    if (pod_is_admitted_with_job(pod))
        return 0;
    if (job)
        oldest = job->stage == JOB_ADMITTED ? NULL : job_gang_leader(pod->job_gang);
    int64_t since_ms = (oldest ? oldest : pod)->facts.created_ms;
    return !pod->in_prefer_wait && is_backed_off(shim, key_of(&pod->object, &pod->facts), since_ms)
               ? 0
               : since_ms + wait_ms;
}

static bool wants_to_return(const struct shim *shim, const struct pod *pod)
{
    const labels_t *labels = core_node_labels(shim->core, pod->facts.node);
    return shim->policy->core.moves.rules[MOVE_PREFERENCE].on && labels &&
           !pod->facts.terminating &&
           !node_rules_is_most_preferred(pod->facts.common->requirements->nodes, pod->facts.node,
                                         labels) &&
           (!surge_obstacle_of(shim, pod) || surge_is_waived(pod) ||
            pod_replicas_wanted(shim, pod) != 1) &&
           pod->info && core_pod_is_movable(shim->core, pod->info, MOVE_PREFERENCE);
}

/* For a running pod, returns when its wait for a preferred node ends. If it is not waiting,
 * `*next_ms` is when it may begin to. */
static int64_t later_wait_ends_ms(const struct shim *shim, const struct pod *pod, int64_t wait_ms,
                                  int64_t *next_ms)
{
    if (!wants_to_return(shim, pod))
        return 0;
    if (pod->in_prefer_wait)
        return pod_rare(pod)->prefer_wait_timer.at_ms;
    const struct backoff *backoff = backoff_of(shim, key_of(&pod->object, &pod->facts));
    int64_t may_ms = MAX(pod->facts.bound_ms, pod->facts.created_ms) +
                     shim->policy->core.moves.rules[MOVE_PREFERENCE].least_age_ms;
    may_ms = MAX(may_ms, backoff ? backoff->until_ms : 0);
    *next_ms = may_ms > shim->now_ms ? may_ms : 0;
    return *next_ms ? 0 : shim->now_ms + wait_ms;
}

void preference_review(struct shim *shim, struct pod *pod)
{
    int64_t wait_ms = wait_of(pod->application, &pod->facts), ends_ms = 0, next_ms = 0;
    if (pod->in_prefer_wait && pod_rare(pod)->prefer_wait_timer.at_ms <= shim->now_ms) {
        if (pod_rare(pod)->demand.all.count)
            note_failure(shim, key_of(&pod->object, &pod->facts));
        pod->in_prefer_wait = false;
    }
    if (wait_ms && !pod_node(pod))
        ends_ms = first_wait_ends_ms(shim, pod, wait_ms);
    else if (wait_ms && pod->facts.node)
        ends_ms = later_wait_ends_ms(shim, pod, wait_ms, &next_ms);
    pod->in_prefer_wait = ends_ms > shim->now_ms;
    if (pod->in_prefer_wait || next_ms)
        timer_set(&shim->timers, &pod_ensure_rare(pod)->prefer_wait_timer,
                  pod->in_prefer_wait ? ends_ms : next_ms, review_again);
    else if (pod->rare)
        timer_cancel(&shim->timers, &pod->rare->prefer_wait_timer);
}

void preference_end(struct shim *shim, struct pod *pod)
{
    pod->in_prefer_wait = false;
    if (pod->rare)
        timer_cancel(&shim->timers, &pod->rare->prefer_wait_timer);
}

static void review_job_again(struct timer *timer, void *context)
{
    store_touch(&((struct shim *)context)->store,
                &CONTAINER_OF(timer, struct job_progress, prefer_wait_timer)->job->object);
}

void preference_review_job(struct shim *shim, struct job *job, bool is_in_line)
{
    const struct job_set *set =
        VEC_FIND(each, &job->sets, each->count && wait_of(job->application, POD_FACTS_OF(each)));
    int64_t ends_ms = 0;
    if (set) {
        struct backoff_key key = key_of(&job->object, POD_FACTS_OF(set));
        const struct job_progress *progress = job_progress(job);
        int64_t since_ms = job_waiting_since_ms(job);
        if (job->in_prefer_wait && job->stage == JOB_ADMITTED)
            note_success(shim, key, &progress->demand);
        else if (job->in_prefer_wait && progress->prefer_wait_timer.at_ms <= shim->now_ms &&
                 progress->demand.all.count)
            note_failure(shim, key);
        if (is_in_line && (job->in_prefer_wait || !is_backed_off(shim, key, since_ms)))
            ends_ms = since_ms + wait_of(job->application, POD_FACTS_OF(set));
    }
    job->in_prefer_wait = ends_ms > shim->now_ms;
    if (job->in_prefer_wait)
        timer_set(&shim->timers, &job_progress_ensure(job)->prefer_wait_timer, ends_ms,
                  review_job_again);
    else if (job->progress)
        timer_cancel(&shim->timers, &job->progress->prefer_wait_timer);
}

char *preference_describe_wait(const struct timer *wait, const char *message)
{
    return xasprintf("until %s it accepts only the nodes that it prefers most: %s",
                     timestamp_format(wait->at_ms).text, message);
}

static int compare_latest(const void *left, const void *right)
{
    const struct saved_backoff *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->until_ms, a->until_ms), strcmp(a->namespace, b->namespace),
                            COMPARE(a->requirements, b->requirements));
}

saved_backoffs_t preferences_save(const struct shim *shim)
{
    saved_backoffs_t saved = {0};
    MAP_EACH (each, &shim->prefer_backoffs, struct backoff)
        VEC_PUSH(&saved, {each->key.namespace, each->key.requirements, each->failures,
                          each->since_ms, each->until_ms});
    VEC_SORT(&saved, compare_latest);
    saved.count = MIN(saved.count, CHECKPOINT_ENTRIES_MAX);
    return saved;
}

static void restart_waits(struct shim *shim, enum kind kind)
{
    SCOPED_VEC objects_t objects = store_in_order(&shim->store, kind);
    VEC_EACH (each, &objects) {
        bool *waits = kind == KIND_POD ? &((struct pod *)*each)->in_prefer_wait
                                       : &as_job(*each)->in_prefer_wait;
        if (*waits)
            store_touch(&shim->store, *each);
        *waits = false;
    }
}

void preferences_restore(struct shim *shim, const saved_backoffs_t *saved)
{
    if (!saved->count)
        return;
    VEC_EACH (each, saved) {
        atom_t namespace = atom_new(each->namespace);
        struct backoff *backoff =
            backoff_ensure(shim, (struct backoff_key){namespace, each->requirements});
        atom_drop(namespace);
        backoff->failures = (unsigned)each->failures;
        backoff->since_ms = each->since_ms;
        backoff->until_ms = each->until_ms;
        timer_set(&shim->timers, &backoff->forget, backoff->until_ms + BACKOFF_MOST_MS, forget);
    }
    restart_waits(shim, KIND_POD);
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++)
        restart_waits(shim, kind);
}

void preferences_clear(struct shim *shim)
{
    MAP_EACH (backoff, &shim->prefer_backoffs, struct backoff)
        backoff_free(shim, backoff);
    map_clear(&shim->prefer_backoffs);
}
