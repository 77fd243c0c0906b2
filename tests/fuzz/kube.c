/* Fuzzes the client's readers of a kubeconfig, and of the answers to lists and watches. */
#include "base/doc/json.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/kube/kubeconfig.h"
#include "shim/kube/watch.h"
#include "tests/fuzz/fuzz.h"

enum { ANSWERS_MAX = 8, TURNS_MAX = 4 };

void fuzz_kubeconfig(const char *text, size_t size)
{
    SCOPED(kubeconfig_clear) struct kubeconfig config = {0};
    SCOPED(faults_clear) struct faults faults = {0};
    outside_set_input(text, size);
    if (kubeconfig_load("-", NULL, &config, &faults))
        REQUIRE(config.server && text_starts(config.server, "http") && config.namespace);
    else
        REQUIRE(faults_first_error(&faults));
}

static void note_begin(void *heard, enum kind kind)
{
    buffer_printf(heard, "begin %d\n", kind);
}

static void note_end(void *heard, enum kind kind)
{
    buffer_printf(heard, "end %d\n", kind);
}

static void note_put(void *heard, enum kind kind, const struct tree *object)
{
    SCOPED(faults_clear) struct faults faults = {0};
    shim_check(kind, object, &faults);
    json_write(object, heard);
}

static void note_removal(void *heard, enum kind kind, const struct tree *object)
{
    buffer_add(heard, "remove ");
    note_put(heard, kind, object);
}

static struct request *await_request(struct loop *loop, enum kind kind, const struct request *last)
{
    struct request *request = NULL;
    for (int turn = 0; !request; turn++) {
        REQUIRE(turn < TURNS_MAX); /* The client must never give up. */
        outside_now_ms += turn ? 2 * MINUTE_MS : 0;
        loop_turn(loop, outside_now_ms);
        request = outside_take_request(kinds[kind].plural, last);
    }
    return request;
}

static void answer(struct request *request, const char *text, size_t size, size_t chunk_size)
{
    struct response response = {.status = 200, .message = "HTTP"};
    if (size == 3 && strspn(text, "0123456789") == 3)
        response.status = (int)strtol(text, NULL, 10);
    for (size_t at = 0; response.status == 200 && at < size; at += chunk_size) {
        buffer_append(&request->answer, text + at, MIN(chunk_size, size - at));
        if (request->receive && !request->receive(request))
            response.status = 0;
    }
    request->finish(request, &response);
}

static void play(const char *text, size_t size, enum kind kind, size_t chunk_size,
                 struct buffer *heard)
{
    struct loop *loop = loop_new();
    struct watches *watches = watches_new(loop, NULL, NULL);
    watches_start(watches,
                  &(struct cluster_listener){.context = heard,
                                             .list_begin = note_begin,
                                             .list_end = note_end,
                                             .put = note_put,
                                             .remove = note_removal},
                  "monoq");
    struct request *request = NULL;
    for (size_t at = 0, count = 0; at < size && count < ANSWERS_MAX; count++) {
        const char *end = memchr(text + at, '\f', size - at);
        size_t length = end ? (size_t)(end - text) - at : size - at;
        request = await_request(loop, kind, request);
        REQUIRE(!strpbrk(request->path, " \r\n#"));
        buffer_add(heard, text_or(strstr(request->path, "resourceVersion="), "list"));
        answer(request, text + at, length, chunk_size);
        at += length + 1;
    }
    watches_free(watches);
    loop_free(loop);
}

/* The input is the server's answers, with form feeds between; three digits are a status. However
 * the network cuts them up, the scheduler hears the same and resumes from the same version. */
void fuzz_watch(const char *text, size_t size)
{
    enum kind kind = size % 2 ? KIND_POD : KIND_CLUSTER_QUEUE;
    SCOPED_BUFFER struct buffer whole = {0}, in_pieces = {0};
    play(text, size, kind, size, &whole);
    play(text, size, kind, 1 + hash_bytes(text, size) % 61, &in_pieces);
    REQUIRE(text_equal(whole.data, in_pieces.data));
}
