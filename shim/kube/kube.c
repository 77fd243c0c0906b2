/* Sends writes, with a bounded number in flight, and owns the connections and watches. */
#include "shim/kube/kube.h"

#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/kube/protobuf.h"
#include "shim/kube/watch.h"

enum {
    WINDOW = 64, /* The server allows 100 streams, beyond which libcurl opens more connections. */
    WRITE_TIMEOUT_MS = 30 * SECOND_MS,
    RETRIES_MAX = 10,
    LAG_MS = 5 * SECOND_MS,
    PACE_MS = 100,
    STORM_REST_MS = SECOND_MS,
    GATHER_MAX_MS = 20,
    GATHERINGS_IN_A_WRITE = 5,
    GATHERINGS_IN_AN_EVENT = 2,
};

struct kube {
    struct cluster cluster;
    struct loop *loop;
    struct cluster_listener listener;
    struct credentials *credentials;
    struct channel *writing;
    struct watches *watches;
    struct list in_flight, postponed;
    /* Set while writes are paused because the server asked for it or is failing. */
    struct timer pause;
    unsigned failures, server_errors; /* These count failures in a row. */
    struct buffer complaint;
    double write_ms;    /* A moving average of the time that a write takes. */
    bool writes_events; /* The last write was one, so no Binding waits. */
};

struct sending {
    struct request request;
    struct list_link link;
    struct kube *kube;
    void *ticket;
    int64_t sent_ms;
    unsigned retries;
    /* A claim's finalizer goes in the binary form if a patch cannot add it; see protobuf.h. */
    enum { FINALIZER_NONE, FINALIZER_PATCHING, FINALIZER_READING } finalizer;
};

static void sending_free(struct sending *sending)
{
    list_remove(&sending->link);
    request_clear(&sending->request);
    free(sending);
}

static void send_now(struct kube *kube, struct sending *sending)
{
    list_append(&kube->in_flight, &sending->link);
    sending->sent_ms = clock_now_ms();
    channel_send(kube->writing, &sending->request);
}

static void resume(struct timer *timer, void *context UNUSED)
{
    struct kube *kube = CONTAINER_OF(timer, struct kube, pause);
    LIST_EACH (sending, &kube->postponed, struct sending, link)
        send_now(kube, sending);
}

static void pause_for(struct kube *kube, int64_t delay_ms)
{
    if (!timer_is_set(&kube->pause))
        loop_after(kube->loop, &kube->pause, delay_ms, resume);
}

/* Disruption budgets and webhooks refuse with 429 too, at times with Retry-After, and that says
 * nothing about the server's load. The server's own throttling always has Retry-After. */
static bool is_about_the_object(const struct request *request, const struct response *response)
{
    return strstr(response->message, "disruption budget") ||
           strstr(response->message, "denied the request") ||
           (text_ends(request->path, "/eviction") && !response->retry_after_ms);
}

/* Makes the request into an update of the claim that it has read. Its body is still the patch. */
static bool prepare_update(struct request *request)
{
    SCOPED_TREE struct tree *patch = json_parse_text(request->body.data);
    const char *finalizer = tree_text(tree_at(patch, "metadata.finalizers")->last);
    buffer_truncate(&request->body, 0);
    request->method = "PUT";
    request->content_type = PROTOBUF_TYPE;
    request->accept = "application/json";
    return protobuf_add_finalizer(&request->answer, tree_text_at(patch, "metadata.resourceVersion"),
                                  finalizer, &request->body);
}

/* Returns true if the write goes on with another request. */
static bool go_on_with_finalizer(struct sending *sending, const struct response *response)
{
    struct request *request = &sending->request;
    if (sending->finalizer == FINALIZER_PATCHING && response->status == 422) {
        sending->finalizer = FINALIZER_READING;
        request->method = "GET";
        request->content_type = NULL;
        request->accept = PROTOBUF_TYPE;
    } else if (sending->finalizer == FINALIZER_READING && response->status == 200 &&
               prepare_update(request)) {
        sending->finalizer = FINALIZER_NONE;
    } else {
        return false;
    }
    send_now(sending->kube, sending);
    return true;
}

static void finish_write(struct request *request, const struct response *response)
{
    struct sending *sending = CONTAINER_OF(request, struct sending, request);
    struct kube *kube = sending->kube;
    kube->write_ms += ((double)(clock_now_ms() - sending->sent_ms) - kube->write_ms) / WINDOW;
    if (go_on_with_finalizer(sending, response))
        return;
    static const struct response malformed = {422, "the claim's binary form cannot be read"};
    if (sending->finalizer == FINALIZER_READING && response->status == 200)
        response = &malformed;
    bool is_refusal = is_about_the_object(request, response);
    bool is_turned_away = (response->status == 429 && !is_refusal) || response->status == 401;
    int64_t rest_ms = is_refusal ? 0 : response->retry_after_ms;
    /* Only a write that was surely not carried out is sent again here. The shim handles the
     * doubtful ones. */
    if (is_turned_away && sending->retries++ < RETRIES_MAX) {
        log_limited(LOG_WARNING, "%s %s will be sent again: %s", request->method, request->path,
                    response->message);
        list_append(&kube->postponed, &sending->link);
        pause_for(kube, rest_ms ? rest_ms : STORM_REST_MS);
        return;
    }
    kube->server_errors = response->status >= 500 ? kube->server_errors + 1 : 0;
    if (!response->status && !timer_is_set(&kube->pause))
        pause_for(kube, backoff_ms(kube->failures++, SECOND_MS / 4, 10 * SECOND_MS));
    else if (rest_ms)
        pause_for(kube, rest_ms);
    else if (kube->server_errors && kube->server_errors % WINDOW == 0)
        /* Pause only briefly, since one tenant's webhook may be the cause. */
        pause_for(kube, STORM_REST_MS);
    if (response->status)
        kube->failures = 0;
    kube->listener.reply(kube->listener.context, sending->ticket, response->status,
                         response->message);
    sending_free(sending);
}

static const char *content_type_of(const struct write *write)
{
    if (!write->body)
        return NULL;
    if (write->verb != VERB_PATCH)
        return write->verb == VERB_AMEND ? "application/json-patch+json" : "application/json";
    return kinds[write->kind].flags & CUSTOM ? "application/merge-patch+json"
                                             : "application/strategic-merge-patch+json";
}

static void write_object(struct cluster *cluster, const struct write *write)
{
    struct kube *kube = CONTAINER_OF(cluster, struct kube, cluster);

    static const char *const methods[] = {[VERB_CREATE] = "POST",
                                          [VERB_PATCH] = "PATCH",
                                          [VERB_DELETE] = "DELETE",
                                          [VERB_AMEND] = "PATCH",
                                          [VERB_GET] = "GET"};
    kube->writes_events = write->kind == KIND_EVENT;
    struct buffer path = {0};
    path_add_object(&path, write->kind, watches_api_version(kube->watches, write->kind),
                    write->namespace, write->name);
    if (write->subresource)
        buffer_printf(&path, "/%s", write->subresource);
    struct sending *sending = xmalloc(sizeof *sending);
    *sending = (struct sending){
        .request =
            {
                .method = methods[write->verb],
                .path = buffer_take(&path),
                .content_type = content_type_of(write),
                .accept = "application/json",
                .timeout_ms = WRITE_TIMEOUT_MS,
                .finish = finish_write,
            },
        .kube = kube,
        .ticket = write->ticket,
    };
    if (write->kind == KIND_RESOURCE_CLAIM && write->verb == VERB_PATCH &&
        tree_first(tree_at(write->body, "metadata.finalizers")) &&
        tree_text_at(write->body, "metadata.resourceVersion"))
        sending->finalizer = FINALIZER_PATCHING;
    if (write->body)
        json_write(write->body, &sending->request.body);
    if (timer_is_set(&kube->pause) || kube->in_flight.count >= WINDOW + WINDOW / 2) {
        list_append(&kube->postponed, &sending->link);
        pause_for(kube, PACE_MS);
    } else {
        send_now(kube, sending);
    }
}

static size_t room(const struct cluster *cluster)
{
    const struct kube *kube = CONTAINER_OF(cluster, struct kube, cluster);
    return timer_is_set(&kube->pause) ? 0 : WINDOW - MIN(kube->in_flight.count, WINDOW);
}

static bool may_miss_pods(const struct cluster *cluster)
{
    return !watches_are_steady(CONTAINER_OF(cluster, struct kube, cluster)->watches, KIND_POD);
}

static bool has_lost_pods(const struct cluster *cluster)
{
    return watches_are_broken(CONTAINER_OF(cluster, struct kube, cluster)->watches, KIND_POD);
}

static const char *served_version(const struct cluster *cluster, enum kind kind)
{
    const struct watches *watches = CONTAINER_OF(cluster, struct kube, cluster)->watches;
    return watches_is_absent(watches, kind) ? NULL : watches_api_version(watches, kind);
}

static void list_again(struct cluster *cluster, enum kind kind)
{
    watches_list_again(CONTAINER_OF(cluster, struct kube, cluster)->watches, kind);
}

struct kube *kube_new(struct loop *loop, const struct kubeconfig *config)
{
    must(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? loop : NULL);
    struct kube *kube = xmalloc(sizeof *kube);
    *kube =
        (struct kube){.cluster = {write_object, room, LAG_MS, PACE_MS, may_miss_pods, has_lost_pods,
                                  .list_again = list_again, .served_version = served_version},
                      .loop = loop,
                      .credentials = credentials_new(loop, config)};
    kube->writing = channel_new(loop, config, kube->credentials);
    /* Watches get their own connections. On one that is shared with many writes, the server drops
     * the watch of pods. */
    struct channel *busy = channel_new(loop, config, kube->credentials);
    channel_share_fate(busy, kube->writing);
    kube->watches = watches_new(loop, busy, channel_new(loop, config, kube->credentials));
    return kube;
}

void kube_start(struct kube *kube, const struct cluster_listener *listener, const char *namespace)
{
    kube->listener = *listener;
    watches_start(kube->watches, listener, namespace);
}

void kube_free(struct kube *kube)
{
    watches_free(kube->watches);
    channel_free(kube->writing);
    LIST_EACH (sending, &kube->in_flight, struct sending, link)
        sending_free(sending);
    LIST_EACH (sending, &kube->postponed, struct sending, link)
        sending_free(sending);
    loop_cancel(kube->loop, &kube->pause);
    buffer_clear(&kube->complaint);
    credentials_free(kube->credentials);
    free(kube);
    curl_global_cleanup();
}

struct cluster *kube_cluster(struct kube *kube)
{
    return &kube->cluster;
}

bool kube_is_writing(const struct kube *kube)
{
    return kube->in_flight.count || kube->postponed.count;
}

int64_t kube_gather_ms(const struct kube *kube)
{
    if (kube->in_flight.count < WINDOW * 3 / 4 || channel_has_unsent(kube->writing))
        return 0;
    int gatherings = kube->writes_events ? GATHERINGS_IN_AN_EVENT : GATHERINGS_IN_A_WRITE;
    return MIN((int64_t)kube->write_ms / gatherings, GATHER_MAX_MS);
}

void kube_list_pods_again(struct kube *kube)
{
    watches_list_again(kube->watches, KIND_POD);
}

bool kube_has_listed_pods(const struct kube *kube)
{
    return watches_have_listed(kube->watches, KIND_POD);
}

const char *kube_why_not_watching(struct kube *kube)
{
    enum kind kind = watches_find_unhealthy(kube->watches);
    if (kind == KIND_COUNT)
        return NULL;
    buffer_truncate(&kube->complaint, 0);
    buffer_printf(&kube->complaint, "not watching the API server's %s", kinds[kind].plural);
    return kube->complaint.data;
}
