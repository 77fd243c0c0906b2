#include "shim/kube/definitions.h"

#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "base/times.h"

enum {
    WATCH_SECONDS = 1800,
    TIMEOUT_MS = (WATCH_SECONDS + 30) * SECOND_MS,
    LIST_TIMEOUT_MS = 2 * MINUTE_MS,
    RETRY_MS_MAX = MINUTE_MS,
};

static void proceed(struct timer *timer, void *context);

static void proceed_later(struct definitions *definitions)
{
    loop_after(definitions->loop, &definitions->timer,
               backoff_ms(definitions->failures++, SECOND_MS, RETRY_MS_MAX), proceed);
}

static void finish_list(struct request *request, const struct response *response)
{
    struct definitions *definitions = CONTAINER_OF(request, struct definitions, request);
    SCOPED_TREE struct tree *page =
        response->status == 200 ? json_parse_text(request->answer.data) : NULL;
    definitions->version = xstrdup(text_or(tree_text_at(page, "metadata.resourceVersion"), NULL));
    if (definitions->version)
        loop_after(definitions->loop, &definitions->timer, 0, proceed);
    else
        proceed_later(definitions);
}

static bool receive_events(struct request *request)
{
    struct definitions *definitions = CONTAINER_OF(request, struct definitions, request);
    buffer_clear(&request->answer);
    definitions->changed(definitions);
    return true;
}

static void finish_watch(struct request *request, const struct response *response UNUSED)
{
    struct definitions *definitions = CONTAINER_OF(request, struct definitions, request);
    text_assign(&definitions->version, NULL);
    if (clock_now_ms() - definitions->sent_ms > RETRY_MS_MAX)
        definitions->failures = 0;
    proceed_later(definitions);
    definitions->changed(definitions);
}

/* The list is only for its resourceVersion. Without one, the watch would send every definition. */
static void proceed(struct timer *timer, void *context UNUSED)
{
    struct definitions *definitions = CONTAINER_OF(timer, struct definitions, timer);
    struct request *request = &definitions->request;
    struct buffer path = {0};
    buffer_add(&path, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    request_clear(request);
    if (definitions->version) {
        buffer_printf(&path, "?watch=1&timeoutSeconds=%d&resourceVersion=", WATCH_SECONDS);
        path_add_escaped(&path, definitions->version);
        *request = (struct request){.accept = ACCEPT_METADATA,
                                    .timeout_ms = TIMEOUT_MS,
                                    .receive = receive_events,
                                    .finish = finish_watch};
    } else {
        buffer_add(&path, "?limit=1");
        *request = (struct request){
            .accept = ACCEPT_METADATA_LIST, .timeout_ms = LIST_TIMEOUT_MS, .finish = finish_list};
    }
    request->method = "GET";
    request->path = buffer_take(&path);
    definitions->sent_ms = clock_now_ms();
    channel_send(definitions->channel, request);
}

void definitions_start(struct definitions *definitions)
{
    loop_after(definitions->loop, &definitions->timer, 0, proceed);
}

bool definitions_are_watched(const struct definitions *definitions)
{
    return definitions->version && request_is_answered(&definitions->request);
}

void definitions_clear(struct definitions *definitions)
{
    loop_cancel(definitions->loop, &definitions->timer);
    request_clear(&definitions->request);
    free(definitions->version);
}
