#include "shim/kube/client.h"

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/kube/channel.h"
#include "shim/kube/cut.h"

enum {
    POST_TIMEOUT_MS = 10 * SECOND_MS,
    LIST_TIMEOUT_MS = 2 * MINUTE_MS,
    PAGE_SIZE = 500,
    RETRIES_MAX = 10
};

struct client {
    struct loop *loop;
    struct credentials *credentials;
    struct channel *channel;
    struct list postings;
};

struct posting {
    struct request request;
    struct list_link link;
    answer_receiver *receive;
    void *context;
};

struct client *client_new(struct loop *loop, const struct kubeconfig *config)
{
    must(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? loop : NULL);
    struct client *client = xmalloc(sizeof *client);
    *client = (struct client){loop, credentials_new(loop, config)};
    client->channel = channel_new(loop, config, client->credentials);
    return client;
}

static void posting_free(struct posting *posting)
{
    list_remove(&posting->link);
    request_clear(&posting->request);
    free(posting);
}

void client_free(struct client *client)
{
    channel_free(client->channel);
    LIST_EACH (posting, &client->postings, struct posting, link)
        posting_free(posting);
    credentials_free(client->credentials);
    free(client);
    curl_global_cleanup();
}

static void finish_posting(struct request *request, const struct response *response)
{
    struct posting *posting = CONTAINER_OF(request, struct posting, request);
    SCOPED_TREE struct tree *answer =
        response->status / 100 == 2 ? json_parse_text(request->answer.data) : NULL;
    posting->receive(answer, text_or(response->message, "the answer is not JSON"),
                     posting->context);
    posting_free(posting);
}

void client_send(struct client *client, const char *method, const char *path,
                 const struct tree *body, answer_receiver *receive, void *context)
{
    struct posting *posting = xmalloc(sizeof *posting);
    *posting = (struct posting){.request = {.method = method,
                                            .content_type = body ? "application/json" : NULL,
                                            .accept = "application/json",
                                            .path = xstrdup(path),
                                            .timeout_ms = POST_TIMEOUT_MS,
                                            .finish = finish_posting},
                                .receive = receive,
                                .context = context};
    if (body)
        json_write(body, &posting->request.body);
    list_append(&client->postings, &posting->link);
    channel_send(client->channel, &posting->request);
}

static void finish_trip(struct request *request, const struct response *response)
{
    struct posting *posting = CONTAINER_OF(request, struct posting, request);
    struct round_trip *trip = posting->context;
    trip->status = response->status;
    error_format(&trip->problem, "%s", response->message);
    buffer_clear(&trip->answer);
    trip->answer = request->answer;
    request->answer = (struct buffer){0};
    posting_free(posting);
    trip->finish(trip);
}

void client_begin(struct client *client, const char *path, struct round_trip *trip)
{
    struct posting *posting = xmalloc(sizeof *posting);
    *posting = (struct posting){.request = {.method = trip->body ? "POST" : "GET",
                                            .content_type = trip->body ? "application/yaml" : NULL,
                                            .header = trip->header,
                                            .path = xstrdup(path),
                                            .timeout_ms = LIST_TIMEOUT_MS,
                                            .finish = finish_trip},
                                .context = trip};
    buffer_add(&posting->request.body, text_or(trip->body, ""));
    list_append(&client->postings, &posting->link);
    channel_send(client->channel, &posting->request);
}

struct listing {
    struct request request;
    enum kind kind;
    const char *api_version, *namespace;
    object_receiver *receive;
    void *context;
    int status; /* -1 while the answer is awaited. */
    int64_t retry_after_ms;
    char *next_page;
    struct error problem;
};

static void hand_over(const struct tree *item, void *context)
{
    const struct listing *listing = context;
    struct tree *object = tree_add_map(NULL, NULL);
    tree_add_text(object, "apiVersion", listing->api_version);
    tree_add_text(object, "kind", kinds[listing->kind].name);
    TREE_EACH (entry, item) {
        if (!tree_get(object, entry->key))
            tree_add_copy(object, entry->key, entry);
    }
    listing->receive(listing->kind, object, listing->context);
}

static void finish_page(struct request *request, const struct response *response)
{
    struct listing *listing = CONTAINER_OF(request, struct listing, request);
    listing->status = response->status;
    listing->retry_after_ms = response->retry_after_ms;
    error_format(&listing->problem, "%s", response->message);
    if (response->status != 200 || !request->answer.data)
        return;
    size_t size = cut_managed_fields(request->answer.data, request->answer.size);
    size = cut_deep_values(request->answer.data, size);
    SCOPED_TREE struct tree *page =
        json_parse_list(request->answer.data, size, hand_over, listing, &listing->problem);
    listing->status = page ? 200 : 0;
    listing->next_page = xstrdup(text_or(tree_text_at(page, "metadata.continue"), NULL));
}

static void fetch_page(struct client *client, struct listing *listing)
{
    for (unsigned retries = 0;; retries++) {
        listing->status = -1;
        channel_send(client->channel, &listing->request);
        while (listing->status < 0)
            loop_turn(client->loop, NEVER);
        if (!listing->retry_after_ms || (listing->status != 429 && listing->status < 500) ||
            retries == RETRIES_MAX)
            return;
        for (int64_t until_ms = clock_now_ms() + listing->retry_after_ms;
             clock_now_ms() < until_ms;)
            loop_turn(client->loop, until_ms);
    }
}

static void list_pages(struct client *client, struct listing *listing)
{
    do {
        struct buffer path = {0};
        path_add_object(&path, listing->kind, listing->api_version, listing->namespace, NULL);
        buffer_printf(&path, "?limit=%d%s", PAGE_SIZE, listing->next_page ? "&continue=" : "");
        path_add_escaped(&path, text_or(listing->next_page, ""));
        if (listing->kind == KIND_KUEUE_CONFIG_MAP)
            buffer_add(&path, KUEUE_CONFIG_MAP_QUERY);
        text_assign(&listing->next_page, NULL);
        listing->request = (struct request){.method = "GET",
                                            .accept = "application/json",
                                            .path = buffer_take(&path),
                                            .timeout_ms = LIST_TIMEOUT_MS,
                                            .finish = finish_page};
        fetch_page(client, listing);
        request_clear(&listing->request);
    } while (listing->next_page);
}

int client_try_list(struct client *client, enum kind kind, const char *namespace,
                    object_receiver *receive, void *context, struct error *err)
{
    const struct kind_info *info = &kinds[kind];
    struct listing listing = {.kind = kind,
                              .api_version = info->api_version,
                              .namespace = namespace,
                              .receive = receive,
                              .context = context};
    list_pages(client, &listing);
    if (listing.status == 404 && info->older_api_version) {
        listing.api_version = info->older_api_version;
        list_pages(client, &listing);
    }
    *err = listing.problem;
    return listing.status;
}

bool client_list(struct client *client, enum kind kind, const char *namespace,
                 object_receiver *receive, void *context, struct error *err)
{
    const struct kind_info *info = &kinds[kind];
    struct error problem;
    int status = client_try_list(client, kind, namespace, receive, context, &problem);
    if (info->flags & CUSTOM && status == 403)
        log_say(LOG_WARNING, "%s are left out: %s", info->plural, problem.text);
    if (status == 200 || (info->flags & CUSTOM && (status == 404 || status == 403)))
        return true;
    return error_set(err, "cannot list %s: %.600s", info->plural, problem.text);
}

static void finish_question(struct request *request, const struct response *response)
{
    struct listing *listing = CONTAINER_OF(request, struct listing, request);
    listing->status = response->status;
    listing->retry_after_ms = response->retry_after_ms;
    error_format(&listing->problem, "%s", text_or(response->message, "the answer is not JSON"));
}

struct tree *client_ask(struct client *client, const char *path, const struct tree *body,
                        int *status, struct error *err)
{
    struct listing listing = {.request = {.method = body ? "POST" : "GET",
                                          .content_type = body ? "application/json" : NULL,
                                          .accept = "application/json",
                                          .path = xstrdup(path),
                                          .timeout_ms = POST_TIMEOUT_MS,
                                          .finish = finish_question}};
    if (body)
        json_write(body, &listing.request.body);
    fetch_page(client, &listing);
    struct tree *answer =
        listing.status / 100 == 2 ? json_parse_text(listing.request.answer.data) : NULL;
    request_clear(&listing.request);
    *status = listing.status;
    *err = listing.problem;
    return answer;
}
