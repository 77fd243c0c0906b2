/* Floods of Events, statuses or tokens from one sender must not affect anyone else. */
#include "shim/store/state.h"
#include "tests/unit/unit.h"
#include "web/authorizer.h"
#include "web/login.h"

enum { EVENTS_MAX = 200000, TOKENS_MAX = 512, REVIEWS_MAX = 16 };

struct post {
    struct cluster cluster;
    struct shim *shim;
    size_t written, room;
    size_t quiet_at; /* The number of the last write for namespace `quiet`. */
    char *first_note;
};

static void note_write(struct cluster *cluster, const struct write *write)
{
    struct post *post = CONTAINER_OF(cluster, struct post, cluster);
    post->written++;
    if (text_equal(write->namespace, "quiet"))
        post->quiet_at = post->written;
    else if (!post->first_note)
        post->first_note = xstrdup(tree_text_at(write->body, "note"));
}

static size_t room(const struct cluster *cluster)
{
    return CONTAINER_OF(cluster, struct post, cluster)->room;
}

static void open_post(struct post *post)
{
    *post = (struct post){.cluster = {note_write, room}};
    post->shim =
        shim_new(&post->cluster, &(struct shim_options){.namespace = "ns", .instance = "test"});
}

static void close_post(struct post *post)
{
    shim_free(post->shim);
    free(post->first_note);
}

static void tell(struct post *post, const char *namespace, int number)
{
    outbox_event(post->shim, &(struct object){KIND_POD, .namespace = namespace, .name = "p"},
                 EVENT_NORMAL, "Test", "%d", number);
}

static void a_flood_of_events_delays_and_loses_only_its_own(void)
{
    SCOPED(close_post) struct post post;
    open_post(&post);
    tell(&post, "quiet", 0);
    for (int i = 0; i < EVENTS_MAX; i++)
        tell(&post, "loud", i);
    tell(&post, "quiet", 1);
    post.room = 64;
    shim_report(post.shim);
    CHECK(post.written == EVENTS_MAX && post.quiet_at == 3);
    CHECK_TEXT(post.first_note, "2");
}

/* Notes a Binding with its Event every `gap_ms`, and returns how many Events were written. */
static size_t bind_for(struct post *post, int64_t duration_ms, int64_t gap_ms)
{
    struct shim *shim = post->shim;
    size_t before = post->written;
    for (int64_t end_ms = shim->now_ms + duration_ms; shim->now_ms < end_ms;) {
        shim_catch_up(shim, shim->now_ms + gap_ms);
        outbox_note_binding(shim);
        tell(post, "loud", 0);
        shim_report(shim);
    }
    return post->written - before;
}

static void events_wait_for_a_burst_of_bindings_but_not_for_long(void)
{
    SCOPED(close_post) struct post post;
    open_post(&post);
    post.room = 64;
    post.cluster.pace_ms = 100;
    CHECK(bind_for(&post, 5000, 10) == 500);
    CHECK(bind_for(&post, 1000, 2) < 30);
    CHECK(bind_for(&post, 9000, 2) == 0);
    CHECK(bind_for(&post, 1000, 2) > 470);
    int64_t wake_ms = post.shim->now_ms + 300;
    CHECK(timers_next_ms(&post.shim->timers) <= wake_ms);
    shim_catch_up(post.shim, wake_ms);
    shim_report(post.shim);
    CHECK(post.written == 500 + 5500);
    bind_for(&post, 100, 1);
    shim_stop_deciding(post.shim);
    shim_report(post.shim);
    CHECK(post.written == 500 + 5500 + 100);
}

static void put_pod(struct post *post, const char *namespace, int number)
{
    struct cluster_listener listener = shim_listener(post->shim);
    SCOPED_TREE struct tree *pod = parse_yaml("{metadata: {name: p%d, uid: %s%d, namespace: %s}, "
                                              "spec: {schedulerName: monoq, containers: [{}]}}",
                                              number, namespace, number, namespace);
    listener.put(listener.context, KIND_POD, pod);
}

static void a_flood_of_conditions_delays_only_its_own(void)
{
    enum { PODS = 100 };
    SCOPED(close_post) struct post post;
    open_post(&post);
    post.room = 64;
    struct cluster_listener listener = shim_listener(post.shim);
    for (int i = 0; i <= PODS; i++)
        put_pod(&post, i < PODS ? "loud" : "quiet", i);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        listener.list_end(listener.context, kind);
    for (int64_t now_ms = 0; now_ms < 60000; now_ms += 1000)
        shim_step(post.shim, now_ms);
    CHECK(post.written >= PODS && post.quiet_at && post.quiet_at < 10);
}

static void a_reason_waits_for_at_most_a_second_of_a_burst(void)
{
    SCOPED(close_post) struct post post;
    open_post(&post);
    post.room = 64;
    post.cluster.pace_ms = 100;
    struct cluster_listener listener = shim_listener(post.shim);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        listener.list_end(listener.context, kind);
    shim_step(post.shim, 60000);
    bind_for(&post, 200, 2);
    put_pod(&post, "quiet", 0);
    for (int64_t now_ms = 60202; now_ms <= 61000; now_ms += 2) {
        CHECK(!post.quiet_at);
        outbox_note_binding(post.shim);
        shim_step(post.shim, now_ms);
    }
    CHECK(post.quiet_at);

    shim_step(post.shim, 62100);
    post.quiet_at = 0;
    put_pod(&post, "quiet", 1);
    shim_step(post.shim, 62300);
    CHECK(post.quiet_at);
}

struct review {
    review_receiver *receive;
    void *context;
    bool is_good;
};

struct desk {
    struct authorizer *authorizer;
    VEC(struct review) open;
    size_t tokens_reviewed;
};

static void file_review(void *context, const char *method UNUSED, const char *path UNUSED,
                        const struct tree *body, review_receiver *receive, void *receiver_context)
{
    struct desk *desk = context;
    const char *token = tree_text_at(body, "spec.token");
    desk->tokens_reviewed += token != NULL;
    VEC_PUSH(&desk->open, {receive, receiver_context, !token || strstr(token, "good")});
}

static void answer_reviews(struct desk *desk)
{
    while (desk->open.count) {
        struct review review = desk->open.items[--desk->open.count];
        SCOPED_TREE struct tree *answer =
            parse_yaml("status: {authenticated: %s, allowed: true, user: {username: u}}",
                       review.is_good ? "true" : "false");
        review.receive(answer, NULL, review.context);
    }
}

static void close_desk(struct desk *desk)
{
    authorizer_free(desk->authorizer);
    VEC_CLEAR(&desk->open);
}

static void resume(struct call *call)
{
    call->status = call->status ? call->status : 200;
}

static void knock(struct desk *desk, struct call *call, const char *kind, int number)
{
    static const struct route route = {.flags = ROUTE_ADMIN};
    SCOPED_TEXT char *token = xasprintf("%s-%d", kind, number);
    *call = (struct call){.route = &route, .token = token, .resume = resume};
    authorizer_check(desk->authorizer, call);
}

static unsigned status_for(struct desk *desk, const char *kind, int number)
{
    SCOPED(call_clear) struct call call;
    knock(desk, &call, kind, number);
    answer_reviews(desk);
    return call.status;
}

static void made_up_tokens_push_out_no_good_one(void)
{
    SCOPED(close_desk) struct desk desk = {0};
    desk.authorizer = authorizer_new(&(struct reviewer){&desk, file_review}, NULL);
    CHECK(status_for(&desk, "good", 0) == 200);
    for (int i = 0; i < 2 * TOKENS_MAX; i++)
        CHECK(status_for(&desk, "made-up", i) == 401);
    for (int i = 1; i < TOKENS_MAX; i++)
        status_for(&desk, "good", i);
    desk.tokens_reviewed = 0;
    CHECK(status_for(&desk, "good", 0) == 200 && desk.tokens_reviewed == 0);
    status_for(&desk, "good", TOKENS_MAX);
    CHECK(status_for(&desk, "good", 0) == 200 && desk.tokens_reviewed == 2);
}

static void too_many_new_tokens_are_refused_at_once(void)
{
    SCOPED(close_desk) struct desk desk = {0};
    desk.authorizer = authorizer_new(&(struct reviewer){&desk, file_review}, NULL);
    status_for(&desk, "good", 0);
    struct call calls[REVIEWS_MAX + 2];
    for (int i = 0; i <= REVIEWS_MAX; i++)
        knock(&desk, &calls[i], "made-up", i);
    knock(&desk, &calls[REVIEWS_MAX + 1], "good", 0);
    CHECK(calls[REVIEWS_MAX - 1].status == 0 && calls[REVIEWS_MAX].status == 429);
    CHECK(calls[REVIEWS_MAX + 1].status == 200);
    answer_reviews(&desk);
    EACH_ROW(call, calls)
    call_clear(call);
    CHECK(status_for(&desk, "good", 1) == 200);
}

static void only_a_recent_login_of_monoqs_names_a_user(void)
{
    static const struct {
        const char *signer;
        int64_t age_s;
        const char *user;
    } rows[] = {{"monoq.dev/login", 300, "ann"}, {"monoq.dev/login", 301}, {"example.com/x", 0}};
    EACH_ROW(row, rows)
    {
        SCOPED_TREE struct tree *deleted =
            parse_yaml("items: [{metadata: {creationTimestamp: '1970-01-01T00:00:00Z'}, "
                       "spec: {signerName: %s, username: ann}}]",
                       row->signer);
        SCOPED_TREE struct tree *user = login_user(deleted, row->age_s * 1000);
        CHECK(text_equal(tree_text_at(user, "username"), row->user));
    }
}

CU_TestInfo flood_tests[] = {
    TEST(a_flood_of_events_delays_and_loses_only_its_own),
    TEST(events_wait_for_a_burst_of_bindings_but_not_for_long),
    TEST(a_flood_of_conditions_delays_only_its_own),
    TEST(a_reason_waits_for_at_most_a_second_of_a_burst),
    TEST(made_up_tokens_push_out_no_good_one),
    TEST(too_many_new_tokens_are_refused_at_once),
    TEST(only_a_recent_login_of_monoqs_names_a_user),
    CU_TEST_INFO_NULL,
};
