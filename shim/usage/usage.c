#include "shim/usage/usage.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/usage/record.h"

#define WRITE_EVERY_MS MINUTE_MS
/* While the same pods run, the next leader can work out what they used. */
#define UNCHANGED_WRITE_EVERY_MS (10 * MINUTE_MS)
/* The first record comes soon, so that a lack of rights shows at once. */
#define FIRST_WRITE_MS (5 * SECOND_MS)

struct usage_key usage_key_of(const struct application *application)
{
    return (struct usage_key){
        {application->record->queue, application->namespace, application->record->who.user}};
}

int64_t usage_wait_start_ms(const struct shim *shim, int64_t since_ms)
{
    bool is_cut = shim->options.simulated && shim->usage;
    return is_cut ? MAX(since_ms, shim->usage->meters.history.start_ms) : since_ms;
}

void usage_write(struct shim *shim)
{
    struct usage *usage = shim->usage;
    meters_collect(&usage->meters, shim->now_ms);
    SCOPED_TREE struct tree *record = usage_record_write(&usage->meters.history, shim->core);
    checkpoint_write(shim, CHECKPOINT_USAGE, CHECKPOINT_KEY, record, NULL);
    usage->written_ms = shim->now_ms;
    usage->has_changed = false;
}

static void tick(struct timer *timer, void *context)
{
    struct shim *shim = context;
    const struct usage *usage = shim->usage;
    if (usage->has_changed || (usage->meters.running.count &&
                               shim->now_ms >= usage->written_ms + UNCHANGED_WRITE_EVERY_MS))
        usage_write(shim);
    /* The statuses of LocalQueues show their past usage. */
    if (VEC_ANY(queue, &shim->policy->core.queues, queue->traits.by_local_queue))
        kueue_note_change(shim);
    timer_set(&shim->timers, timer, shim->now_ms + WRITE_EVERY_MS, tick);
}

/* A simulation has no timer, or it would never come to rest. It writes just before a restart. */
static void note_change(struct shim *shim)
{
    struct usage *usage = shim->usage;
    usage->has_changed = true;
    if (!shim->options.simulated && !timer_is_set(&usage->timer))
        timer_set(&shim->timers, &usage->timer, shim->now_ms + FIRST_WRITE_MS, tick);
}

static void end_wait(struct shim *shim, const struct application *application, int64_t since_ms,
                     bool has_started)
{
    if (!shim->usage || shim->closing || !application)
        return;
    struct usage_key key = usage_key_of(application);
    int64_t waited_ms = MAX(shim->now_ms - usage_wait_start_ms(shim, since_ms), 0);
    if (has_started) {
        meters_note_wait(&shim->usage->meters, &key, waited_ms, shim->now_ms);
        note_change(shim);
    }
    const struct shim_observer *observer = shim->options.observer;
    if (observer && observer->wait_ended)
        observer->wait_ended(key.of[BY_QUEUE], waited_ms, has_started, observer->context);
}

void usage_end_job_wait(struct shim *shim, const struct job *job, bool is_admitted)
{
    if (job_is_active(job) && job->stage != JOB_ADMITTED)
        end_wait(shim, job->application, job_waiting_since_ms(job), is_admitted);
}

static void meter_pod(struct shim *shim, struct pod *pod, int64_t now_ms)
{
    struct usage_meters *meters = &shim->usage->meters;
    struct pod_usage *own = &pod->usage;
    /* A pod on a node that is lost has no app, and is no longer charged. */
    struct requirements *charged = pod_is_live(pod) && pod->facts.node && pod->application
                                       ? core_pod_charged(pod->info)
                                       : NULL;
    struct usage_key key = charged ? usage_key_of(pod->application) : (struct usage_key){0};
    key.of[BY_QUEUE] = text_or(pod->charged_queue, key.of[BY_QUEUE]);
    if (charged == own->charged && (!charged || meter_has_key(own->meter, &key)))
        return;
    if (own->charged)
        meters_stop(meters, own->meter, requirements_charge(own->charged), now_ms);
    requirements_drop(own->charged);
    own->charged = charged ? requirements_hold(charged) : NULL;
    if (charged)
        own->meter = meters_start(meters, &key, requirements_charge(charged),
                                  core_capacity(shim->core), now_ms);
    note_change(shim);
}

void usage_review_pod(struct shim *shim, struct pod *pod)
{
    bool is_pending = pod_is_live(pod) && !pod->facts.node;
    if (pod->waits_alone && !is_pending)
        end_wait(shim, pod->application, pod->facts.created_ms, pod->facts.node);
    pod->waits_alone = is_pending && pod->application && !(pod->job_gang && pod->job_gang->object);
    if (shim->usage)
        meter_pod(shim, pod, shim->now_ms);
}

static int64_t running_since_ms(const struct pod *pod)
{
    return MAX(pod->facts.bound_ms, pod->facts.created_ms);
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(running_since_ms(*(void *const *)a), running_since_ms(*(void *const *)b));
}

/* The pods that run now have also run since the record was written, or since their start. */
static void meter_running_pods(struct shim *shim)
{
    SCOPED_VEC VEC(struct pod *) running = {0};
    int64_t written_ms = shim->usage->meters.history.end_ms;
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        if (pod->facts.node && pod->application)
            VEC_PUSH(&running, pod);
    }
    VEC_SORT(&running, compare_starts);
    VEC_EACH (pod, &running)
        meter_pod(shim, *pod, MAX(written_ms, MIN(running_since_ms(*pod), shim->now_ms)));
}

void usage_begin(struct shim *shim)
{
    if (shim->usage)
        return;
    struct usage *usage = shim->usage = xcalloc(1, sizeof *usage);
    struct usage_history *history = &usage->meters.history;
    SCOPED_TREE struct tree *record = checkpoint_read(shim, CHECKPOINT_USAGE, CHECKPOINT_KEY);
    struct error err;
    if (record && !usage_record_read(record, shim->now_ms, history, shim->core, &err))
        log_say(LOG_WARNING, "ConfigMap %s is damaged, so the usage history begins afresh: %s",
                checkpoint_config_map(CHECKPOINT_USAGE), err.text);
    usage->written_ms = history->end_ms;
    if (!usage->written_ms)
        history->start_ms = history->end_ms = shim->now_ms;
    else if (!shim->options.simulated)
        timer_set(&shim->timers, &usage->timer, usage->written_ms + WRITE_EVERY_MS, tick);
    meter_running_pods(shim);
}

void usage_clear(struct shim *shim)
{
    if (!shim->usage)
        return;
    timer_cancel(&shim->timers, &shim->usage->timer);
    meters_clear(&shim->usage->meters);
    free(shim->usage);
    shim->usage = NULL;
}
