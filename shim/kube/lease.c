#include "shim/kube/lease.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/kube/channel.h"

enum { POLL_MS = 400, RENEWALS_IN_A_LEASE = 7, EXIT_LEASE_LOST = 1 };

#define LEASES "/apis/coordination.k8s.io/v1/namespaces/"

struct lease {
    struct loop *loop;
    struct lease_options options;
    struct credentials *credentials;
    struct channel *channel;
    struct request request;
    struct timer timer;
    timer_t fence;
    struct tree *record; /* The Lease as last seen, or NULL if there is none. */
    int64_t changed_ms;  /* When we first saw that version. */
    struct timespec sent;
    bool eligible, held, releasing, must_read;
};

/* The last log line is composed beforehand, since a signal handler may do next to nothing. */
static struct buffer last_words;

static void end_process(int signal UNUSED)
{
    ssize_t ignored UNUSED = write(STDERR_FILENO, last_words.data, last_words.size);
    _exit(EXIT_LEASE_LOST);
}

/* Arms the timer that ends the process. It counts from when the renewal was sent, since no standby
 * can have seen it earlier. */
static void set_fence(struct lease *lease)
{
    buffer_truncate(&last_words, 0);
    log_compose(&last_words, LOG_ERROR,
                "the lease was not renewed in time; exiting, so as to write nothing more");
    int64_t ns = lease->sent.tv_nsec + lease->options.duration_ms * 2 / 3 * 1000000;
    struct itimerspec at = {.it_value = {lease->sent.tv_sec + ns / 1000000000, ns % 1000000000}};
    timer_settime(lease->fence, TIMER_ABSTIME, &at, NULL);
}

static void proceed(struct timer *timer, void *context);

static const char *holder_of(const struct tree *record)
{
    return text_or(tree_text_at(record, "spec.holderIdentity"), "");
}

static void note_record(struct lease *lease, struct tree *record)
{
    if (!text_equal(tree_text_at(record, "metadata.resourceVersion"),
                    tree_text_at(lease->record, "metadata.resourceVersion")))
        lease->changed_ms = clock_now_ms();
    if (*holder_of(record) && !text_equal(holder_of(record), holder_of(lease->record)))
        log_say(LOG_INFO, "the leader is %s%s", holder_of(record),
                text_equal(holder_of(record), lease->options.identity) ? ", which is this one"
                                                                       : "");
    /* The holder of a deleted Lease may carry on for the Lease's duration, so start waiting
     * afresh. */
    if (!record && lease->record)
        lease->changed_ms = clock_now_ms();
    tree_free(lease->record);
    lease->record = record;
}

static bool is_free(const struct lease *lease)
{
    SCOPED(faults_clear) struct faults ignored = {0};
    int64_t duration_ms =
        SECOND_MS * field_int(&ignored, tree_get(lease->record, "spec"), "leaseDurationSeconds", 1,
                              INT32_MAX, lease->options.duration_ms / SECOND_MS);
    bool is_vacant = lease->record ? !*holder_of(lease->record) : !lease->changed_ms;
    return is_vacant || text_equal(holder_of(lease->record), lease->options.identity) ||
           clock_now_ms() >= lease->changed_ms + duration_ms;
}

static void finish_read(struct request *request, const struct response *response)
{
    struct lease *lease = CONTAINER_OF(request, struct lease, request);
    struct tree *record = response->status == 200 ? json_parse_text(request->answer.data) : NULL;
    bool is_known = record || response->status == 404;
    if (is_known)
        note_record(lease, record);
    else
        log_limited(LOG_WARNING, "cannot read the Lease: %s", response->message);
    if (lease->held && record && !text_equal(holder_of(record), lease->options.identity)) {
        log_say(LOG_ERROR, "the Lease is no longer ours; exiting, so as to write nothing more");
        _exit(EXIT_LEASE_LOST);
    }
    lease->must_read = !is_known || !(lease->held || (lease->eligible && is_free(lease)));
    loop_after(lease->loop, &lease->timer, lease->must_read ? POLL_MS : 0, proceed);
}

static void finish_write(struct request *request, const struct response *response)
{
    struct lease *lease = CONTAINER_OF(request, struct lease, request);
    struct tree *record =
        response->status / 100 == 2 ? json_parse_text(request->answer.data) : NULL;
    lease->must_read = !record;
    if (!record) {
        if (response->status != 409)
            log_limited(LOG_WARNING, "cannot write the Lease: %s", response->message);
        loop_after(lease->loop, &lease->timer, response->status == 409 ? 0 : POLL_MS, proceed);
        return;
    }
    note_record(lease, record);
    lease->held = *holder_of(record);
    if (!lease->held) {
        timer_settime(lease->fence, 0, &(struct itimerspec){0}, NULL);
        return;
    }
    set_fence(lease);
    loop_after(lease->loop, &lease->timer,
               lease->releasing ? 0 : lease->options.duration_ms / RENEWALS_IN_A_LEASE, proceed);
}

static void write_record(const struct lease *lease, struct buffer *body)
{
    SCOPED_TREE struct tree *record =
        lease->record ? tree_add_copy(NULL, NULL, lease->record) : tree_add_map(NULL, NULL);
    tree_set_text(tree_ensure(record, "metadata", TREE_MAP), "name", lease->options.name);
    struct tree *spec = tree_ensure(record, "spec", TREE_MAP);
    struct time_text now = timestamp_format_micro(clock_now_ms());
    if (!text_equal(holder_of(record), lease->options.identity)) {
        int64_t transitions = -1;
        text_to_int(text_or(tree_text(tree_get(spec, "leaseTransitions")), ""), &transitions);
        tree_set_int(spec, "leaseTransitions", transitions + 1);
        tree_set_text(spec, "acquireTime", now.text);
    }
    tree_set_text(spec, "holderIdentity", lease->releasing ? "" : lease->options.identity);
    tree_set_text(spec, "renewTime", now.text);
    tree_set_int(spec, "leaseDurationSeconds", lease->options.duration_ms / SECOND_MS);
    json_write(record, body);
}

static void proceed(struct timer *timer, void *context UNUSED)
{
    struct lease *lease = CONTAINER_OF(timer, struct lease, timer);
    bool creates = !lease->must_read && !lease->record;
    struct buffer path = {0};
    buffer_add(&path, LEASES);
    path_add_escaped(&path, lease->options.namespace);
    buffer_add(&path, creates ? "/leases" : "/leases/");
    path_add_escaped(&path, creates ? "" : lease->options.name);
    request_clear(&lease->request);
    lease->request = (struct request){.method = "GET",
                                      .accept = "application/json",
                                      .path = buffer_take(&path),
                                      .timeout_ms = lease->options.duration_ms / 3,
                                      .finish = finish_read};
    if (!lease->must_read) {
        lease->request.method = creates ? "POST" : "PUT";
        lease->request.content_type = "application/json";
        lease->request.finish = finish_write;
        write_record(lease, &lease->request.body);
        clock_gettime(CLOCK_BOOTTIME, &lease->sent);
    }
    channel_send(lease->channel, &lease->request);
}

struct lease *lease_new(struct loop *loop, const struct kubeconfig *config,
                        const struct lease_options *options)
{
    struct lease *lease = xmalloc(sizeof *lease);
    *lease = (struct lease){loop, *options, credentials_new(loop, config), .must_read = true};
    lease->channel = channel_new(loop, config, lease->credentials);
    /* This clock also runs while the machine is suspended. */
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_process}, NULL);
    must(timer_create(CLOCK_BOOTTIME, &event, &lease->fence) == 0 ? lease : NULL);
    loop_after(loop, &lease->timer, 0, proceed);
    return lease;
}

void lease_free(struct lease *lease)
{
    if (!lease)
        return;
    timer_delete(lease->fence);
    buffer_clear(&last_words);
    channel_free(lease->channel);
    credentials_free(lease->credentials);
    loop_cancel(lease->loop, &lease->timer);
    request_clear(&lease->request);
    tree_free(lease->record);
    free(lease);
}

void lease_set_eligible(struct lease *lease, bool eligible)
{
    lease->eligible = eligible;
}

bool lease_is_held(const struct lease *lease)
{
    return lease->held;
}

const char *lease_holder(const struct lease *lease)
{
    return holder_of(lease->record);
}

void lease_release(struct lease *lease)
{
    lease->eligible = false;
    lease->releasing = true;
    if (lease->held && timer_is_set(&lease->timer))
        loop_after(lease->loop, &lease->timer, 0, proceed);
}
