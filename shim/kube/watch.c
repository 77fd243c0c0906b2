#include "shim/kube/watch.h"

#include "base/doc/json.h"
#include "base/map.h"
#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/kube/cut.h"
#include "shim/kube/discovery.h"

enum {
    PAGE_SIZE = 500,
    PAGE_DOUBLINGS_MAX = 4,
    PAGE_TRIES_MAX = 10,
    RESUMES_MAX = 3,
    FAILED_LISTS_MAX = 3,       /* After this many, an optional kind is no longer waited for. */
    STEADY_MS = 30 * SECOND_MS, /* A watch that lasts this long resets the count of failures. */
    EVENT_SIZE_MAX = 16 << 20,
    LIST_TIMEOUT_MS = 2 * MINUTE_MS,
    WATCH_SECONDS_MIN = 300,
    WATCH_GRACE_MS = 30 * SECOND_MS,
    /* An absent kind is polled for only while discovery does not confirm that it is absent. */
    ABSENT_POLL_MS = 2 * SECOND_MS,
    RARE_POLL_MS = 10 * SECOND_MS,
    /* How much longer than the pods a kind that only jobs need may take to bring a first page. */
    PATIENCE_MS = 10 * SECOND_MS,
    PING_INTERVAL_MS = 30 * SECOND_MS,
    PING_TIMEOUT_MS = 15 * SECOND_MS,
};

struct watch {
    struct watches *all;
    enum kind kind;
    struct request request;
    struct timer timer;
    char *version;           /* The resourceVersion to resume from, or NULL if a list is needed. */
    char *next_page;         /* The continue token, while listing. */
    size_t scanned;          /* How many bytes of the answer are known to hold no newline. */
    unsigned failures;       /* Failures in a row. */
    unsigned failed_resumes; /* Those of the failures that `version` may have caused. */
    unsigned early_lists;    /* Lists in a row whose watch soon needed another list. */
    unsigned expired_pages;  /* Continue tokens that have expired since the last complete list. */
    bool absent, broken, has_heard;
    bool rests; /* The kind is absent, and is not being asked for. */
    bool said_forbidden;
    bool in_older_version; /* The kind is served in its older version, as far as we know. */
    /* The list in the usual version has just failed, with `first_status`. */
    bool tries_other_version;
    int first_status;
    unsigned failed_lists; /* Lists in a row that failed because of this kind alone. */
    bool has_listed;
    bool has_heard_page; /* Since the patience was last tested. */
    bool awaits_server;  /* The last request got no answer. */
    bool is_vouched_for; /* The server allowed us another list just before this one. */
    int broken_status;   /* The status of the error event, if one broke the watch. */
    int64_t sent_ms, listed_ms, failed_ms;
    struct error problem; /* Set if the watch is `broken`. */
};

struct ping {
    struct loop *loop;
    struct channel *channel;
    struct request request;
    struct timer timer;
};

struct watches {
    struct loop *loop;
    struct channel *busy, *quiet;
    struct cluster_listener listener;
    char *namespace;
    struct watch each[KIND_WATCHED_COUNT];
    struct ping pings[2];
    struct timer patience_timer;
    struct discovery discovery;
};

static uint64_t draw(const struct watch *watch)
{
    int64_t seed[] = {clock_now_ms(), clock_cpu_ns(), watch->kind};
    return hash_bytes(seed, sizeof seed);
}

static struct channel *channel_of(const struct watch *watch)
{
    return watch->kind == KIND_POD ? watch->all->busy : watch->all->quiet;
}

static void proceed(struct timer *timer, void *context);

static void proceed_after(struct watch *watch, int64_t delay_ms)
{
    loop_after(watch->all->loop, &watch->timer, delay_ms, proceed);
}

static void back_off(struct watch *watch, const char *verb, const char *message,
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
    proceed_after(watch, delay_ms);
}

static void note_failure(struct watch *watch, const char *verb, const struct response *response)
{
    const struct cluster_listener *listener = &watch->all->listener;
    if (listener->read_failed)
        listener->read_failed(listener->context, response->status);
    watch->awaits_server = !response->status;
    back_off(watch, verb, response->message, response->retry_after_ms);
}

/* Once one kind has found the server back, the others need not wait out their backoff. */
static void wake_others(struct watches *watches)
{
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        if (watches->each[kind].awaits_server)
            proceed_after(&watches->each[kind], 0);
    }
}

static void put_item(const struct tree *item, void *context)
{
    const struct watch *watch = context;
    /* The items of a built-in kind's list do not say their version, on which their meaning depends.
     */
    SCOPED_TREE struct tree *copy =
        kinds[watch->kind].older_api_version && !tree_get(item, "apiVersion")
            ? tree_add_copy(NULL, NULL, item)
            : NULL;
    if (tree_is(copy, TREE_MAP))
        tree_set_text(copy, "apiVersion", watches_api_version(watch->all, watch->kind));
    watch->all->listener.put(watch->all->listener.context, watch->kind, copy ? copy : item);
}

static void note_absent(struct watch *watch, const struct response *response)
{
    const struct cluster_listener *listener = &watch->all->listener;
    bool is_lacking = watch->all->discovery.lacks[watch->kind] || !kind_is_defined(watch->kind);
    /* The server checks rights first, so only discovery tells whether such a kind exists. */
    bool is_forbidden =
        response->status == 403 && !is_lacking && watch->all->discovery.has_finished;
    if (!watch->absent && watch->kind == KIND_APPLICATION)
        log_say(LOG_WARNING,
                "Application objects cannot be read for now (%s); install their definition with "
                "`monoq crds | kubectl apply -f -`",
                response->message);
    else if (is_forbidden && !watch->said_forbidden)
        log_say(LOG_INFO, "%s of %s are taken to be absent: %s", kinds[watch->kind].plural,
                kinds[watch->kind].api_version, response->message);
    watch->said_forbidden = is_forbidden;
    watch->absent = watch->rests = true;
    watch->has_listed = true;
    watch->in_older_version = false;
    watch->failures = watch->failed_lists = 0;
    listener->list_begin(listener->context, watch->kind);
    listener->list_end(listener->context, watch->kind);
    int64_t poll_ms = watch->kind == KIND_APPLICATION || watch->kind == KIND_YUNIKORN_APPLICATION ||
                              watch->kind == KIND_POD_GROUP
                          ? ABSENT_POLL_MS
                          : RARE_POLL_MS;
    if (!is_lacking)
        proceed_after(watch, is_forbidden ? MINUTE_MS : poll_ms);
}

static void follow_discovery(struct discovery *discovery)
{
    struct watches *watches = CONTAINER_OF(discovery, struct watches, discovery);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        struct watch *watch = &watches->each[kind];
        if (watch->rests && discovery->lacks[kind])
            loop_cancel(watches->loop, &watch->timer);
        else if (watch->rests && kind_is_defined(kind) && !timer_is_set(&watch->timer))
            proceed_after(watch, 0);
    }
}

static void finish_probe(struct request *request, const struct response *response)
{
    struct watch *watch = CONTAINER_OF(request, struct watch, request);
    watch->is_vouched_for = response->status == 200;
    int64_t rest_ms = backoff_ms(watch->failures++, SECOND_MS / 4, 2 * SECOND_MS);
    proceed_after(watch, watch->is_vouched_for ? 0 : MAX(rest_ms, response->retry_after_ms));
}

/* Tests our access with a list that we are surely allowed. An open watch would prove nothing, since
 * in a rolling restart the old server still feeds it while the new one takes our requests. */
static void send_probe(struct timer *timer, void *context UNUSED)
{
    struct watch *watch = CONTAINER_OF(timer, struct watch, timer);
    request_clear(&watch->request);
    watch->request = (struct request){.method = "GET",
                                      .path = xstrdup("/api/v1/namespaces?limit=1"),
                                      .timeout_ms = LIST_TIMEOUT_MS,
                                      .finish = finish_probe};
    channel_send(channel_of(watch), &watch->request);
}

/* A failed page is asked for again, or a long list would never get through a throttling server.
 * Once its continue token has expired, the list starts afresh, so that it is one snapshot, and with
 * larger pages. */
static void note_failed_page(struct watch *watch, const char *page, const struct response *response)
{
    if (page && response->status == 410)
        watch->expired_pages++;
    else if (watch->failures < PAGE_TRIES_MAX)
        watch->next_page = xstrdup(page);
    note_failure(watch, "list", response);
}

static struct tree *read_page(struct watch *watch, struct error *err)
{
    struct buffer *answer = &watch->request.answer;
    size_t size = answer->data ? cut_managed_fields(answer->data, answer->size) : 0;
    struct tree *page = json_parse_list(buffer_text(answer), size, put_item, watch, err);
    if (page || !size)
        return page;
    return json_parse_list(answer->data, cut_deep_values(answer->data, size), put_item, watch, err);
}

/* Whether the status suggests that this kind alone is broken, as when its conversion webhook is
 * gone. Its watch cache then never starts, which gives 429. */
static bool is_failure_of_kind(int status)
{
    return status >= 500 || status == 429;
}

/* Returns true if the kind's other API version should be tried next. Objects that need conversion
 * in one version may need none in the other. */
static bool turn_to_other_version(struct watch *watch, int status, bool is_first_page)
{
    if (!kinds[watch->kind].older_api_version)
        return false;
    if (!watch->tries_other_version &&
        (status == 404 || status == 500 || (status == 429 && is_first_page))) {
        watch->tries_other_version = true;
        watch->first_status = status;
        return true;
    }
    if (watch->tries_other_version &&
        (status == 200 || (status != 404 && watch->first_status == 404)))
        watch->in_older_version = !watch->in_older_version;
    watch->tries_other_version = false;
    return false;
}

/* Objects that were listed before stay as they were last seen. */
static void note_failed_optional_list(struct watch *watch)
{
    const struct cluster_listener *listener = &watch->all->listener;
    if (++watch->failed_lists != FAILED_LISTS_MAX)
        return;
    log_say(LOG_ERROR, "%s of %s cannot be listed; %s", kinds[watch->kind].plural,
            kinds[watch->kind].api_version,
            watch->has_listed ? "they are taken to be as last seen"
                              : "pods that may depend on them wait");
    if (!watch->has_listed && listener->list_failed)
        listener->list_failed(listener->context, watch->kind);
}

/* Other pods are scheduled whatever becomes of such a kind. */
static bool is_only_for_jobs(enum kind kind)
{
    return kinds[kind].flags & CUSTOM &&
           (kind_is_job(kind) || (kind >= KIND_RUNTIME_CLASS && kind <= KIND_TRAINING_RUNTIME));
}

/* A list may also hang, as on a conversion webhook, or be refused with an unexpected status. */
static void lose_patience(struct timer *timer, void *context UNUSED)
{
    struct watches *watches = CONTAINER_OF(timer, struct watches, patience_timer);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        struct watch *watch = &watches->each[kind];
        if (!is_only_for_jobs(kind) || watch->has_listed || watch->failed_lists >= FAILED_LISTS_MAX)
            continue;
        if (watch->has_heard_page) {
            loop_after(watches->loop, timer, PATIENCE_MS, lose_patience);
        } else {
            watch->failed_lists = FAILED_LISTS_MAX - 1;
            note_failed_optional_list(watch);
        }
        watch->has_heard_page = false;
    }
}

static void finish_page(struct request *request, const struct response *response)
{
    struct watch *watch = CONTAINER_OF(request, struct watch, request);
    const struct cluster_listener *listener = &watch->all->listener;
    SCOPED_TEXT char *this_page = watch->next_page;
    watch->next_page = NULL;
    bool is_vouched_for = watch->is_vouched_for;
    watch->is_vouched_for = false;
    /* A kind that fails in one version and is not found in the other is failing, not absent. */
    struct response first = {watch->first_status, "HTTP error in the version that is served"};
    bool lacks_other = watch->tries_other_version && response->status == 404 && first.status != 404;
    if (turn_to_other_version(watch, response->status, !this_page)) {
        if (response->status != 404)
            log_limited(LOG_WARNING, "cannot list %s, and will try another version: %s",
                        kinds[watch->kind].plural, response->message);
        proceed_after(watch, response->retry_after_ms);
        return;
    }
    response = lacks_other ? &first : response;
    bool is_optional = kinds[watch->kind].flags & CUSTOM;
    /* A server that has just started forbids everything until it has read its roles. Believing that
     * would drop every queue and Application, so probe first. */
    if (is_optional && response->status == 403 && !is_vouched_for) {
        loop_after(watch->all->loop, &watch->timer, 0, send_probe);
        return;
    }
    if (is_optional && (response->status == 404 || response->status == 403)) {
        note_absent(watch, response);
        return;
    }
    if (is_optional && is_failure_of_kind(response->status))
        note_failed_optional_list(watch);
    if (response->status != 200) {
        note_failed_page(watch, this_page, response);
        return;
    }
    wake_others(watch->all);
    if (!this_page)
        listener->list_begin(listener->context, watch->kind);
    struct error err;
    SCOPED_TREE struct tree *page = read_page(watch, &err);
    const char *version = tree_text_at(page, "metadata.resourceVersion");
    if (text_is_empty(version)) {
        back_off(watch, "list", page ? "the answer has no resourceVersion" : err.text, 0);
        return;
    }
    watch->next_page = xstrdup(text_or(tree_text_at(page, "metadata.continue"), NULL));
    watch->has_heard_page = true;
    if (watch->kind == KIND_POD && !watch->next_page && !watch->has_listed)
        loop_after(watch->all->loop, &watch->all->patience_timer, PATIENCE_MS, lose_patience);
    if (this_page || !watch->next_page)
        watch->failures = 0;
    if (!watch->next_page) {
        watch->version = xstrdup(version);
        watch->absent = watch->said_forbidden = false;
        watch->has_listed = true;
        watch->failed_lists = watch->failed_resumes = watch->expired_pages = 0;
        watch->listed_ms = clock_now_ms();
        listener->list_end(listener->context, watch->kind);
    }
    proceed_after(watch, 0);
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
        proceed_after(watch, 0);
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
        note_failure(watch, "watch", &(struct response){status, watch->problem.text});
    else if (watch->broken || status == 200)
        back_off(watch, "watch", watch->broken ? watch->problem.text : "it ended at once", 0);
    else
        note_failure(watch, "watch", response);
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
        note_absent(watch, &(struct response){404});
        return;
    }
    bool metadata_only = kinds[watch->kind].flags & METADATA_ONLY;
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
        request->accept =
            metadata_only
                ? "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
                : "application/json";
    } else {
        /* List without a resourceVersion, since a cached list could show bound pods as pending. */
        buffer_printf(&path, "?limit=%d%s",
                      PAGE_SIZE << MIN(watch->expired_pages, PAGE_DOUBLINGS_MAX),
                      watch->next_page ? "&continue=" : "");
        path_add_escaped(&path, text_or(watch->next_page, ""));
        *request = (struct request){.timeout_ms = LIST_TIMEOUT_MS, .finish = finish_page};
        request->accept =
            metadata_only ? "application/"
                            "json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
                          : "application/json";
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

/* Quiet watches cannot tell a dead connection from a calm cluster. If this request times out, the
 * channel reconnects. */
static void send_ping(struct timer *timer, void *context UNUSED)
{
    struct ping *ping = CONTAINER_OF(timer, struct ping, timer);
    channel_send(ping->channel, &ping->request);
}

static void finish_ping(struct request *request, const struct response *response UNUSED)
{
    struct ping *ping = CONTAINER_OF(request, struct ping, request);
    loop_after(ping->loop, &ping->timer, PING_INTERVAL_MS, send_ping);
}

static void start_pinging(struct ping *ping, struct loop *loop, struct channel *channel)
{
    *ping = (struct ping){loop, channel,
                          .request = {.method = "GET",
                                      .path = xstrdup("/version"),
                                      .timeout_ms = PING_TIMEOUT_MS,
                                      .finish = finish_ping}};
    loop_after(loop, &ping->timer, PING_INTERVAL_MS, send_ping);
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
    watches->discovery = (struct discovery){watches->loop, watches->busy, follow_discovery};
    discovery_start(&watches->discovery);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        watches->each[kind] = (struct watch){.all = watches, .kind = kind};
        proceed_after(&watches->each[kind], 0);
    }
    start_pinging(&watches->pings[0], watches->loop, watches->busy);
    start_pinging(&watches->pings[1], watches->loop, watches->quiet);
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
        loop_after(watches->loop, &watches->patience_timer, PATIENCE_MS, lose_patience);
    }
    proceed_after(watch, 0);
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
    if (watches->discovery.loop)
        discovery_clear(&watches->discovery);
    loop_cancel(watches->loop, &watches->patience_timer);
    for (size_t i = 0; i < ARRAY_COUNT(watches->pings); i++) {
        loop_cancel(watches->loop, &watches->pings[i].timer);
        request_clear(&watches->pings[i].request);
    }
    free(watches->namespace);
    free(watches);
}
