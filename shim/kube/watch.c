#include "shim/kube/watch.h"

#include "base/doc/json.h"
#include "base/map.h"
#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/kube/cut.h"
#include "shim/kube/watch_state.h"

enum {
    RESUMES_MAX = 3,
    STEADY_MS = 30 * SECOND_MS, /* A watch that lasts this long resets the count of failures. */
    EVENT_SIZE_MAX = 16 << 20,
    WATCH_SECONDS_MIN = 300,
    WATCH_GRACE_MS = 30 * SECOND_MS,
};

static uint64_t draw(const struct watch *watch)
{
    int64_t seed[] = {clock_now_ms(), clock_cpu_ns(), watch->kind};
    return hash_bytes(seed, sizeof seed);
}

static void proceed(struct timer *timer, void *context);

void watch_proceed_after(struct watch *watch, int64_t delay_ms)
{
    loop_after(watch->all->loop, &watch->timer, delay_ms, proceed);
}

void watch_back_off(struct watch *watch, const char *verb, const char *message,
                    int64_t retry_after_ms)
{
    unsigned earlier = MAX(watch->failures, watch->version ? 0 : watch->early_lists);
    int64_t delay_ms = backoff_ms(earlier, SECOND_MS / 4, 15 * SECOND_MS);
    watch->failures++;
    watch->failed_ms = clock_now_ms();
    delay_ms = MAX(delay_ms / 2 + (int64_t)(draw(watch) % (uint64_t)delay_ms), retry_after_ms);
    /* When the server is unreachable every kind fails alike, so log that only for pods. */
    if (watch->kind == KIND_POD || text_starts(message, "HTTP"))
        log_limited(LOG_WARNING, "cannot %s %s, and will try again: %s", verb,
                    kinds[watch->kind].plural, message);
    watch_proceed_after(watch, delay_ms);
}

void watch_note_failure(struct watch *watch, const char *verb, const struct response *response)
{
    const struct cluster_listener *listener = &watch->all->listener;
    if (listener->read_failed)
        listener->read_failed(listener->context, response->status);
    watch->awaits_server = !response->status;
    watch_back_off(watch, verb, response->message, response->retry_after_ms);
}

static struct tree *read_event(char *line, size_t size, struct error *err)
{
    size = cut_managed_fields(line, size);
    struct tree *event = json_parse(line, size, err);
    return event ? event : json_parse(line, cut_deep_values(line, size), err);
}

static bool take_event(struct watch *watch, char *line, size_t size)
{
    const struct cluster_listener *listener = &watch->all->listener;
    SCOPED_TREE struct tree *event = read_event(line, size, &watch->problem);
    const char *type = tree_text(tree_get(event, "type"));
    const struct tree *object = tree_get(event, "object");
    const char *version = tree_text_at(object, "metadata.resourceVersion");
    if (text_equal(type, "ERROR")) {
        const char *code = text_or(tree_text(tree_get(object, "code")), "error");
        error_format(&watch->problem, "HTTP %s: %s", code,
                     text_or(tree_text(tree_get(object, "message")), ""));
        int64_t status = 0;
        watch->broken_status =
            text_to_int(code, &status) && status > 0 && status < 600 ? (int)status : 500;
        return false;
    }
    if (!type || text_is_empty(version)) {
        /* List again, since resuming would meet the same event. */
        if (event)
            error_format(&watch->problem, "an event has no type or resourceVersion");
        text_assign(&watch->version, NULL);
        return false;
    }
    if (text_equal(type, "DELETED"))
        listener->remove(listener->context, watch->kind, object);
    else if (text_equal(type, "ADDED") || text_equal(type, "MODIFIED"))
        listener->put(listener->context, watch->kind, object);
    text_assign(&watch->version, version);
    watch->failures = watch->failed_resumes = 0;
    watch->has_heard = true;
    return true;
}

static bool receive_events(struct request *request)
{
    struct watch *watch = CONTAINER_OF(request, struct watch, request);
    struct buffer *answer = &request->answer;
    size_t start = 0;
    for (char *end; !watch->broken && (end = memchr(answer->data + watch->scanned, '\n',
                                                    answer->size - watch->scanned));) {
        watch->scanned = (size_t)(end - answer->data) + 1;
        watch->broken = watch->scanned - start > 1 &&
                        !take_event(watch, answer->data + start, watch->scanned - start);
        start = watch->scanned;
    }
    buffer_consume(answer, start);
    watch->scanned = answer->size;
    if (answer->size > EVENT_SIZE_MAX) {
        error_format(&watch->problem, "an event is over %d MiB", EVENT_SIZE_MAX >> 20);
        text_assign(&watch->version, NULL);
        watch->broken = true;
    }
    return !watch->broken;
}

static void finish_watch(struct request *request, const struct response *response)
{
    struct watch *watch = CONTAINER_OF(request, struct watch, request);
    int64_t now_ms = clock_now_ms();
    int status = watch->broken ? watch->broken_status : response->status;
    /* The server drops a slow watcher with what looks like a normal end. */
    bool is_normal = !watch->broken && status == 200 &&
                     (watch->has_heard || now_ms - watch->sent_ms > SECOND_MS);
    if (is_normal || now_ms - watch->sent_ms > STEADY_MS)
        watch->failures = watch->failed_resumes = 0;
    if (is_normal) {
        watch_proceed_after(watch, 0);
        return;
    }
    /* List again if resuming keeps failing. The server may be unable to send the next event, or may
     * have been restored from a backup and would stay silent until it reached our version again. */
    watch->failed_resumes += status != 429 && status != 401;
    if (status == 410 || status == 404 || (watch->broken && status == 504) ||
        watch->failed_resumes >= RESUMES_MAX)
        text_assign(&watch->version, NULL);
    if (status == 410)
        watch->failures = 0; /* The server is back, so the backoff starts afresh. */
    if (!watch->version)
        watch->early_lists = now_ms - watch->listed_ms < STEADY_MS ? watch->early_lists + 1 : 0;
    if (watch->broken_status)
        watch_note_failure(watch, "watch", &(struct response){status, watch->problem.text});
    else if (watch->broken || status == 200)
        watch_back_off(watch, "watch", watch->broken ? watch->problem.text : "it ended at once", 0);
    else
        watch_note_failure(watch, "watch", response);
}

static const char *namespace_of(const struct watch *watch)
{
    if (watch->kind == KIND_KUEUE_CONFIG_MAP)
        return KUEUE_NAMESPACE;
    return watch->kind == KIND_CONFIG_MAP ? watch->all->namespace : NULL;
}

static void proceed(struct timer *timer, void *context UNUSED)
{
    struct watch *watch = CONTAINER_OF(timer, struct watch, timer);
    struct request *request = &watch->request;
    if (!kind_is_defined(watch->kind)) {
        list_note_absent(watch, &(struct response){404});
        return;
    }
    struct buffer path = {0};
    const struct kind_info *kind = &kinds[watch->kind];
    bool is_older = watch->in_older_version != watch->tries_other_version;
    path_add_object(&path, watch->kind, is_older ? kind->older_api_version : kind->api_version,
                    namespace_of(watch), NULL);
    request_clear(request);
    if (watch->version) {
        int64_t seconds = WATCH_SECONDS_MIN + (int64_t)(draw(watch) % WATCH_SECONDS_MIN);
        buffer_printf(&path,
                      "?watch=1&allowWatchBookmarks=true&timeoutSeconds=%lld&resourceVersion=",
                      (long long)seconds);
        path_add_escaped(&path, watch->version);
        *request = (struct request){.timeout_ms = seconds * SECOND_MS + WATCH_GRACE_MS,
                                    .receive = receive_events,
                                    .finish = finish_watch};
        request->accept = kind->flags & METADATA_ONLY ? ACCEPT_METADATA : "application/json";
    } else {
        list_prepare_page(watch, &path);
    }
    if (watch->kind == KIND_KUEUE_CONFIG_MAP)
        buffer_add(&path, KUEUE_CONFIG_MAP_QUERY);
    request->method = "GET";
    request->path = buffer_take(&path);
    watch->scanned = 0;
    watch->broken = watch->has_heard = watch->awaits_server = watch->rests = false;
    watch->broken_status = 0;
    watch->sent_ms = clock_now_ms();
    channel_send(channel_of(watch), request);
}

struct watches *watches_new(struct loop *loop, struct channel *busy, struct channel *quiet)
{
    struct watches *watches = xcalloc(1, sizeof *watches);
    watches->loop = loop;
    watches->busy = busy;
    watches->quiet = quiet;
    return watches;
}

void watches_start(struct watches *watches, const struct cluster_listener *listener,
                   const char *namespace)
{
    watches->listener = *listener;
    watches->namespace = xstrdup(namespace);
    watches->discovery = (struct discovery){watches->loop, watches->busy, lists_follow_discovery};
    discovery_start(&watches->discovery, watches->quiet);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        watches->each[kind] = (struct watch){.all = watches, .kind = kind};
        watch_proceed_after(&watches->each[kind], 0);
    }
    ping_start(&watches->pings[0], watches->loop, watches->busy);
    ping_start(&watches->pings[1], watches->loop, watches->quiet);
}

const char *watches_api_version(const struct watches *watches, enum kind kind)
{
    bool older = kind < KIND_WATCHED_COUNT && watches->each[kind].in_older_version;
    return older ? kinds[kind].older_api_version : kinds[kind].api_version;
}

bool watches_is_absent(const struct watches *watches, enum kind kind)
{
    return watches->each[kind].absent;
}

void watches_list_again(struct watches *watches, enum kind kind)
{
    struct watch *watch = &watches->each[kind];
    channel_cancel(channel_of(watch), &watch->request);
    text_assign(&watch->version, NULL);
    text_assign(&watch->next_page, NULL);
    if (kind_is_job(kind)) {
        watch->absent = watch->rests = watch->has_listed = watch->has_heard_page = false;
        watch->failures = watch->failed_lists = 0;
        discovery_forget(&watches->discovery, kind);
        lists_begin_patience(watches);
    }
    watch_proceed_after(watch, 0);
}

bool watches_have_listed(const struct watches *watches, enum kind kind)
{
    return watches->each[kind].version;
}

static bool is_healthy(const struct watch *watch)
{
    return watch->absent || watch->failed_lists >= FAILED_LISTS_MAX ||
           (watch->version && (!watch->failures || request_is_answered(&watch->request)));
}

enum kind watches_find_unhealthy(const struct watches *watches)
{
    for (enum kind kind = KIND_WATCHED_COUNT; kind-- > 0;) {
        if (!is_only_for_jobs(kind) && kind_is_defined(kind) && !is_healthy(&watches->each[kind]))
            return kind;
    }
    return KIND_COUNT;
}

bool watches_are_steady(const struct watches *watches, enum kind kind)
{
    const struct watch *watch = &watches->each[kind];
    return is_healthy(watch) &&
           clock_now_ms() - MAX(watch->failed_ms, watch->listed_ms) > STEADY_MS;
}

bool watches_are_broken(const struct watches *watches, enum kind kind)
{
    const struct watch *watch = &watches->each[kind];
    int64_t now_ms = clock_now_ms();
    /* A watch that resumes after a failure is answered before it has caught up. */
    bool follows_failure = watch->failed_ms && watch->sent_ms - watch->failed_ms < 2 * MINUTE_MS;
    bool catches_up = follows_failure && now_ms - watch->sent_ms < 2 * SECOND_MS;
    return is_healthy(watch) ? catches_up && now_ms - watch->listed_ms > 2 * SECOND_MS
                             : now_ms - watch->listed_ms > SECOND_MS;
}

void watches_free(struct watches *watches)
{
    channel_free(watches->busy);
    channel_free(watches->quiet);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        struct watch *watch = &watches->each[kind];
        loop_cancel(watches->loop, &watch->timer);
        request_clear(&watch->request);
        free(watch->version);
        free(watch->next_page);
    }
    if (watches->discovery.loop) {
        discovery_clear(&watches->discovery);
        ping_clear(&watches->pings[0]);
        ping_clear(&watches->pings[1]);
    }
    loop_cancel(watches->loop, &watches->patience_timer);
    free(watches->namespace);
    free(watches);
}
