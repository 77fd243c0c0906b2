#include "shim/kube/discovery.h"

#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "base/times.h"

enum {
    INTERVAL_MS = 2 * SECOND_MS,
    CALM_INTERVAL_MS_MAX = 5 * MINUTE_MS,
    SETTLING_MS =
        SECOND_MS / 2, /* Discovery shows a new definition a little later than its watch. */
    TIMEOUT_MS = 2 * MINUTE_MS,
    RETRY_MS_MAX = 15 * SECOND_MS,
};

/* The resources of a stale version are unknown, since the server behind it does not answer. */
static void note_group(const struct tree *group, void *context)
{
    bool *lacks = context;
    TREE_EACH (version, tree_get(group, "versions")) {
        SCOPED_TEXT char *api_version =
            xasprintf("%s/%s", text_or(tree_text_at(group, "metadata.name"), ""),
                      text_or(tree_text_at(version, "version"), ""));
        bool is_stale = text_equal(tree_text_at(version, "freshness"), "Stale");
        for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
            if (lacks[kind] && (text_equal(kinds[kind].api_version, api_version) ||
                                text_equal(kinds[kind].older_api_version, api_version)))
                lacks[kind] = !is_stale && !tree_find(tree_get(version, "resources"), "resource",
                                                      kinds[kind].plural);
        }
    }
}

static bool read_answer(struct discovery *discovery)
{
    struct buffer *answer = &discovery->request.answer;
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        discovery->lacks[kind] = kind_is_defined(kind) && strchr(kinds[kind].api_version, '/');
    SCOPED_TREE struct tree *list = json_parse_list(buffer_text(answer), answer->size, note_group,
                                                    discovery->lacks, &(struct error){0});
    return text_equal(tree_text_at(list, "kind"), "APIGroupDiscoveryList");
}

static void ask(struct timer *timer, void *context UNUSED)
{
    struct discovery *discovery = CONTAINER_OF(timer, struct discovery, timer);
    channel_send(discovery->channel, &discovery->request);
}

static void finish(struct request *request, const struct response *response)
{
    struct discovery *discovery = CONTAINER_OF(request, struct discovery, request);
    bool is_known = response->status == 304 || (response->status == 200 && read_answer(discovery));
    buffer_clear(&request->answer);
    discovery->has_finished = true;
    if (!is_known)
        text_assign(&discovery->etag, NULL);
    /* A server that cannot be reached says nothing new, and polling for each kind would not help.
     */
    if (!is_known && response->status)
        memset(discovery->lacks, 0, sizeof discovery->lacks);
    discovery->failures = is_known ? 0 : discovery->failures + 1;
    bool is_calm = response->status == 304 && definitions_are_watched(&discovery->definitions);
    discovery->calm_answers = is_calm ? discovery->calm_answers + 1 : 0;
    loop_after(discovery->loop, &discovery->timer,
               is_calm ? backoff_ms(discovery->calm_answers, INTERVAL_MS, CALM_INTERVAL_MS_MAX)
                       : backoff_ms(discovery->failures, INTERVAL_MS, RETRY_MS_MAX),
               ask);
    discovery->changed(discovery);
}

static void ask_soon(struct definitions *definitions)
{
    struct discovery *discovery = CONTAINER_OF(definitions, struct discovery, definitions);
    discovery->calm_answers = 0;
    if (timer_is_set(&discovery->timer) && discovery->timer.at_ms > clock_now_ms() + SETTLING_MS)
        loop_after(discovery->loop, &discovery->timer, SETTLING_MS, ask);
}

void discovery_start(struct discovery *discovery, struct channel *quiet)
{
    discovery->definitions = (struct definitions){discovery->loop, quiet, ask_soon};
    definitions_start(&discovery->definitions);
    discovery->request = (struct request){
        .method = "GET",
        .path = xstrdup("/apis"),
        .accept =
            "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json",
        .etag = &discovery->etag,
        .timeout_ms = TIMEOUT_MS,
        .finish = finish,
    };
    loop_after(discovery->loop, &discovery->timer, 0, ask);
}

void discovery_forget(struct discovery *discovery, enum kind kind)
{
    discovery->lacks[kind] = false;
    text_assign(&discovery->etag, NULL);
    ask_soon(&discovery->definitions);
}

void discovery_clear(struct discovery *discovery)
{
    loop_cancel(discovery->loop, &discovery->timer);
    request_clear(&discovery->request);
    free(discovery->etag);
    definitions_clear(&discovery->definitions);
}
