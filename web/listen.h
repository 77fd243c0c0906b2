/* web/listen.h: opens the listening socket, and knows which addresses are loopback. */
#pragma once

#include "base/error.h"

struct listener {
    int fd;
    bool is_loopback;
    char *authority; /* HOST:PORT, with the port that was bound. The caller frees it. */
};

/* `address` is HOST:PORT, with an IPv6 host in brackets. An empty host means every address. */
bool listener_open(struct listener *listener, const char *address, struct error *err);
/* Whether a Host header names this machine in a way that no outside DNS server controls. */
bool host_is_loopback(const char *header);
