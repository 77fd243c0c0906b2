/* shim/kube/ping.h: quiet watches cannot tell a dead connection from a calm cluster, so a small
 * request is sent now and then. If it times out, the channel reconnects. */
#pragma once

#include "shim/kube/channel.h"

struct ping {
    struct loop *loop;
    struct channel *channel;
    struct request request;
    struct timer timer;
};

void ping_start(struct ping *ping, struct loop *loop, struct channel *channel);
/* The channel must have been freed. */
void ping_clear(struct ping *ping);
