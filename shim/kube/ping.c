#include "shim/kube/ping.h"

#include "base/times.h"

enum { INTERVAL_MS = 30 * SECOND_MS, TIMEOUT_MS = 15 * SECOND_MS };

static void ask(struct timer *timer, void *context UNUSED)
{
    struct ping *ping = CONTAINER_OF(timer, struct ping, timer);
    channel_send(ping->channel, &ping->request);
}

static void finish(struct request *request, const struct response *response UNUSED)
{
    struct ping *ping = CONTAINER_OF(request, struct ping, request);
    loop_after(ping->loop, &ping->timer, INTERVAL_MS, ask);
}

void ping_start(struct ping *ping, struct loop *loop, struct channel *channel)
{
    *ping = (struct ping){loop, channel,
                          .request = {.method = "GET",
                                      .path = xstrdup("/version"),
                                      .timeout_ms = TIMEOUT_MS,
                                      .finish = finish}};
    loop_after(loop, &ping->timer, INTERVAL_MS, ask);
}

void ping_clear(struct ping *ping)
{
    loop_cancel(ping->loop, &ping->timer);
    request_clear(&ping->request);
}
