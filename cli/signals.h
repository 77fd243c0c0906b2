/* cli/signals.h: SIGTERM, SIGINT and SIGHUP, as events of the loop. */
#pragma once

#include "base/os/loop.h"

struct signals {
    void (*receive)(int signal, void *context);
    void *context;
    int fd;
};

/* It must not move. */
void signals_catch(struct signals *signals, struct loop *loop);
void signals_close(struct signals *signals);
