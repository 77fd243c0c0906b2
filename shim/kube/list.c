/* The paged list that comes before a kind's watch, and what follows if the kind is absent or cannot
 * be listed. */
#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/kube/cut.h"
#include "shim/kube/watch_state.h"

enum {
    PAGE_SIZE = 500,
    PAGE_DOUBLINGS_MAX = 4,
    PAGE_TRIES_MAX = 10,
    LIST_TIMEOUT_MS = 2 * MINUTE_MS,
    /* An absent kind is polled for only while discovery does not confirm that it is absent. */
    ABSENT_POLL_MS = 2 * SECOND_MS,
    RARE_POLL_MS = 10 * SECOND_MS,
    /* How much longer than the pods a kind that only jobs need may take to bring a first page. */
    PATIENCE_MS = 10 * SECOND_MS,
};

/* Once one kind has found the server back, the others need not wait out their backoff. */
static void wake_others(struct watches *watches)
{
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        if (watches->each[kind].awaits_server)
            watch_proceed_after(&watches->each[kind], 0);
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

void list_note_absent(struct watch *watch, const struct response *response)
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
        watch_proceed_after(watch, is_forbidden ? MINUTE_MS : poll_ms);
}

void lists_follow_discovery(struct discovery *discovery)
{
    struct watches *watches = CONTAINER_OF(discovery, struct watches, discovery);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        struct watch *watch = &watches->each[kind];
        if (watch->rests && discovery->lacks[kind])
            loop_cancel(watches->loop, &watch->timer);
        else if (watch->rests && kind_is_defined(kind) && !timer_is_set(&watch->timer))
            watch_proceed_after(watch, 0);
    }
}

static void finish_probe(struct request *request, const struct response *response)
{
    struct watch *watch = CONTAINER_OF(request, struct watch, request);
    watch->is_vouched_for = response->status == 200;
    int64_t rest_ms = backoff_ms(watch->failures++, SECOND_MS / 4, 2 * SECOND_MS);
    watch_proceed_after(watch, watch->is_vouched_for ? 0 : MAX(rest_ms, response->retry_after_ms));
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
    watch_note_failure(watch, "list", response);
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

void lists_begin_patience(struct watches *watches)
{
    loop_after(watches->loop, &watches->patience_timer, PATIENCE_MS, lose_patience);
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
        watch_proceed_after(watch, response->retry_after_ms);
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
        list_note_absent(watch, response);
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
        watch_back_off(watch, "list", page ? "the answer has no resourceVersion" : err.text, 0);
        return;
    }
    watch->next_page = xstrdup(text_or(tree_text_at(page, "metadata.continue"), NULL));
    watch->has_heard_page = true;
    if (watch->kind == KIND_POD && !watch->next_page && !watch->has_listed)
        lists_begin_patience(watch->all);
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
    watch_proceed_after(watch, 0);
}

void list_prepare_page(struct watch *watch, struct buffer *path)
{
    /* List without a resourceVersion, since a cached list could show bound pods as pending. */
    buffer_printf(path, "?limit=%d%s", PAGE_SIZE << MIN(watch->expired_pages, PAGE_DOUBLINGS_MAX),
                  watch->next_page ? "&continue=" : "");
    path_add_escaped(path, text_or(watch->next_page, ""));
    watch->request = (struct request){.timeout_ms = LIST_TIMEOUT_MS, .finish = finish_page};
    watch->request.accept =
        kinds[watch->kind].flags & METADATA_ONLY ? ACCEPT_METADATA_LIST : "application/json";
}
