/* cli/signals.h: turns SIGTERM, SIGINT and SIGHUP into events of the loop. */
#pragma once

#include "base/os/loop.h"

struct signals {
    void (*receive)(int signal, void *context);
    void *context;
    int fd;
};

/* `signals` must not move in memory. */
void signals_catch(struct signals *signals, struct loop *loop);
void signals_close(struct signals *signals);
