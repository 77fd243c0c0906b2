#include "web/authorizer.h"

#include <openssl/sha.h>

#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "web/login.h"

enum {
    SESSIONS_MAX = 512,
    UNKNOWN_TOKENS_MAX = 16, /* The most tokens that may be under review at once. */
    QUESTIONS_MAX = 16,      /* The most reviews in flight for one session. */
    TRUST_MS = MINUTE_MS,
    DISTRUST_MS = 5 * SECOND_MS,
};

enum subject { ABOUT_TOKEN, ABOUT_LOGIN, ABOUT_CLUSTER, ABOUT_METRICS, ABOUT_NAMESPACE };

/* What is known of one token or login. */
struct session {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    struct authorizer *authorizer;
    struct list_link link;
    int64_t expires_ms;
    struct tree *user; /* NULL until the token is known to be valid. */
    char *identity;    /* For a login, the user as JSON. */
    bool failed, may_scrape;
    struct visibility visibility;
    struct visibility asked; /* The namespaces that have been asked about, or are in `unasked`. */
    atoms_t unasked;
    struct list questions, calls;
};

struct question {
    struct list_link link;
    struct session *session;
    enum subject subject;
    atom_t namespace; /* Borrowed from `asked`. */
};

struct authorizer {
    struct reviewer reviewer;
    const struct shim *shim;
    struct map by_digest;
    struct list sessions; /* Oldest first. */
    size_t unknown_tokens;
};

struct authorizer *authorizer_new(const struct reviewer *reviewer, const struct shim *shim)
{
    struct authorizer *authorizer = xmalloc(sizeof *authorizer);
    *authorizer = (struct authorizer){*reviewer, shim};
    return authorizer;
}

static void session_free(struct session *session)
{
    LIST_EACH (question, &session->questions, struct question, link)
        free(question);
    map_remove_bytes(&session->authorizer->by_digest, session->digest, sizeof session->digest);
    list_remove(&session->link);
    tree_free(session->user);
    free(session->identity);
    visibility_clear(&session->visibility);
    visibility_clear(&session->asked);
    atoms_clear(&session->unasked);
    free(session);
}

void authorizer_free(struct authorizer *authorizer)
{
    if (!authorizer)
        return;
    LIST_EACH (session, &authorizer->sessions, struct session, link)
        session_free(session);
    map_clear(&authorizer->by_digest);
    free(authorizer);
}

static review_receiver on_review;

static struct question *question_new(struct session *session, enum subject subject,
                                     atom_t namespace)
{
    struct question *question = xmalloc(sizeof *question);
    *question = (struct question){.session = session, .subject = subject, .namespace = namespace};
    list_append(&session->questions, &question->link);
    return question;
}

static void post(struct session *session, enum subject subject, atom_t namespace, struct tree *body)
{
    const struct reviewer *reviewer = &session->authorizer->reviewer;
    reviewer->send(reviewer->context, "POST",
                   subject == ABOUT_TOKEN ? "/apis/authentication.k8s.io/v1/tokenreviews"
                                          : "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                   body, on_review, question_new(session, subject, namespace));
    tree_free(body);
}

static void ask_access(struct session *session, enum subject subject, atom_t namespace)
{
    struct tree *body = tree_add_map(NULL, NULL), *spec = tree_add_map(body, "spec");
    tree_add_copy(spec, "user", tree_get(session->user, "username"));
    tree_add_copy(spec, "uid", tree_get(session->user, "uid"));
    tree_add_copy(spec, "groups", tree_get(session->user, "groups"));
    tree_add_copy(spec, "extra", tree_get(session->user, "extra"));
    if (subject == ABOUT_METRICS) {
        struct tree *access = tree_add_map(spec, "nonResourceAttributes");
        tree_add_text(access, "verb", "get");
        tree_add_text(access, "path", "/metrics");
    } else {
        struct tree *access = tree_add_map(spec, "resourceAttributes");
        tree_add_text(access, "verb", "list");
        tree_add_text(access, "resource", "pods");
        tree_add_text(access, "namespace", text_or(namespace, ""));
    }
    post(session, subject, namespace, body);
}

static void note_namespace(atom_t name, void *context)
{
    struct session *session = context;
    if (!visibility_includes(&session->asked, name)) {
        visibility_add(&session->asked, name);
        atoms_add(&session->unasked, name);
    }
}

static void authorize(const struct session *session, struct call *call)
{
    const struct visibility *visibility = &session->visibility;
    const char *user = text_or(tree_text(tree_get(session->user, "username")), "");
    unsigned flags = call->route->flags;
    if (session->failed)
        call_fail(call, 503, "the API server did not review the %s; monoq's log says why",
                  call->login ? "login" : "token");
    else if (!session->user && call->login)
        call_fail(call, LOGIN_UNKNOWN, "the login has expired, or was never made; try again");
    else if (!session->user)
        call_fail(call, 401, "the API server does not accept the token");
    else if (visibility->sees_all || (flags & ROUTE_METRICS && session->may_scrape))
        call->visibility.sees_all = true;
    else if (flags & ROUTE_METRICS)
        call_fail(call, 403, "%s may neither get /metrics nor list pods in all namespaces", user);
    else if (flags & ROUTE_ADMIN)
        call_fail(call, 403, "%s may not list pods in all namespaces", user);
    else if (!visibility->namespaces.count)
        call_fail(call, 403, "%s may not list pods in any namespace", user);
    else
        visibility_extend(&call->visibility, visibility);
}

static bool wants_namespaces(const struct session *session)
{
    LIST_EACH (call, &session->calls, struct call, waiting) {
        if (!(call->route->flags & (ROUTE_METRICS | ROUTE_ADMIN)))
            return session->user && !session->failed && !session->visibility.sees_all;
    }
    return false;
}

/* Sends the reviews that are still needed. If none is, it resumes the waiting calls. */
static void advance(struct session *session)
{
    if (!session->questions.count && wants_namespaces(session))
        shim_each_namespace(session->authorizer->shim, note_namespace, session);
    while (!session->failed && session->unasked.count && session->questions.count < QUESTIONS_MAX) {
        atom_t namespace = session->unasked.items[--session->unasked.count];
        ask_access(session, ABOUT_NAMESPACE, namespace);
        atom_drop(namespace);
    }
    if (session->questions.count)
        return;
    LIST_EACH (call, &session->calls, struct call, waiting) {
        list_remove(&call->waiting);
        authorize(session, call);
        call->resume(call);
    }
}

/* Each command logs in anew, and would otherwise cost a review for every namespace. Only rights
 * are taken over, so that a user who had none need not wait for new ones. */
static bool inherit_rights(struct session *session)
{
    LIST_EACH (earlier, &session->authorizer->sessions, struct session, link) {
        if (earlier->questions.count || earlier->expires_ms <= clock_now_ms() ||
            !earlier->visibility.namespaces.count ||
            !text_equal(earlier->identity, session->identity))
            continue;
        session->expires_ms = earlier->expires_ms;
        session->may_scrape = earlier->may_scrape;
        visibility_extend(&session->visibility, &earlier->visibility);
        visibility_extend(&session->asked, &earlier->asked);
        return true;
    }
    return false;
}

/* Takes over the user, who is NULL if the caller has proved nothing. */
static void meet(struct session *session, struct tree *user)
{
    session->authorizer->unknown_tokens--;
    session->user = user;
    session->expires_ms = clock_now_ms() + (user ? TRUST_MS : DISTRUST_MS);
    if (user && !(session->identity && inherit_rights(session))) {
        ask_access(session, ABOUT_CLUSTER, NULL);
        ask_access(session, ABOUT_METRICS, NULL);
    }
}

static void on_token(struct session *session, const struct tree *answer)
{
    bool is_valid = text_equal(tree_text_at(answer, "status.authenticated"), "true");
    meet(session, is_valid ? tree_add_copy(NULL, NULL, tree_at(answer, "status.user")) : NULL);
}

static void on_login(struct session *session, const struct tree *answer)
{
    struct tree *user = login_user(answer, clock_now_ms());
    if (user) {
        struct buffer identity = {0};
        json_write(user, &identity);
        session->identity = buffer_take(&identity);
    }
    meet(session, user);
}

static void on_review(const struct tree *answer, const char *problem, void *context)
{
    struct question *question = context;
    struct session *session = question->session;
    bool allowed = text_equal(tree_text_at(answer, "status.allowed"), "true");
    if (question->subject == ABOUT_TOKEN)
        on_token(session, answer);
    else if (question->subject == ABOUT_LOGIN)
        on_login(session, answer);
    else if (question->subject == ABOUT_CLUSTER)
        session->visibility.sees_all = allowed;
    else if (question->subject == ABOUT_METRICS)
        session->may_scrape = allowed;
    else if (allowed)
        visibility_add(&session->visibility, question->namespace);
    if (!answer) {
        log_limited(LOG_WARNING, "cannot review a caller's token or login: %s", problem);
        session->failed = true;
        session->expires_ms = 0;
    }
    list_remove(&question->link);
    free(question);
    advance(session);
}

/* Evicts a session. Refused tokens go first, so that a flood of them does not push out the good
 * ones. */
static bool make_room(struct authorizer *authorizer)
{
    if (authorizer->sessions.count < SESSIONS_MAX)
        return true;
    struct session *victim = NULL;
    LIST_EACH (session, &authorizer->sessions, struct session, link) {
        if (!session->questions.count && (!victim || (victim->user && !session->user)))
            victim = session;
    }
    if (victim)
        session_free(victim);
    return victim != NULL;
}

static void ask_identity(struct session *session, const struct call *call)
{
    const struct reviewer *reviewer = &session->authorizer->reviewer;
    session->authorizer->unknown_tokens++;
    if (call->login) {
        SCOPED_TEXT char *path = login_path(call->login);
        reviewer->send(reviewer->context, "DELETE", path, NULL, on_review,
                       question_new(session, ABOUT_LOGIN, NULL));
        return;
    }
    struct tree *body = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(body, "spec"), "token", call->token);
    post(session, ABOUT_TOKEN, NULL, body);
}

/* Returns NULL if too many tokens are under review. */
static struct session *session_for(struct authorizer *authorizer, const struct call *call)
{
    const char *token = call->login ? call->login : call->token;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)token, strlen(token), digest);
    struct session *session = map_get_bytes(&authorizer->by_digest, digest, sizeof digest);
    if (session && (session->questions.count || clock_now_ms() < session->expires_ms))
        return session;
    if (session)
        session_free(session);
    if (authorizer->unknown_tokens >= UNKNOWN_TOKENS_MAX || !make_room(authorizer))
        return NULL;
    session = xcalloc(1, sizeof *session);
    session->authorizer = authorizer;
    map_put_bytes(&authorizer->by_digest, memcpy(session->digest, digest, sizeof digest),
                  sizeof digest, session);
    list_append(&authorizer->sessions, &session->link);
    ask_identity(session, call);
    return session;
}

void authorizer_check(struct authorizer *authorizer, struct call *call)
{
    bool has_proof = call->login || !text_is_empty(call->token);
    struct session *session = has_proof ? session_for(authorizer, call) : NULL;
    if (session) {
        list_append(&session->calls, &call->waiting);
        advance(session);
        return;
    }
    if (!has_proof)
        call_fail(call, 401, "send a Kubernetes token, as `Authorization: Bearer TOKEN`");
    else
        call_fail(call, 429, "too many tokens are under review; try again");
    call->resume(call);
}
