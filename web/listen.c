#include "web/listen.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include "base/text.h"

enum { BACKLOG = 128 };

static bool name_is_loopback(const char *name)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, name, &four) == 1)
        return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, name, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return strcasecmp(name, "localhost") == 0;
}

bool host_is_loopback(const char *header)
{
    bool bracketed = *header == '[';
    SCOPED_TEXT char *name =
        xstrndup(header + bracketed, strcspn(header + bracketed, bracketed ? "]" : ":"));
    return name_is_loopback(name);
}

static void describe(struct listener *listener)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(listener->fd, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    listener->is_loopback = name_is_loopback(host);
    listener->authority = xasprintf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

bool listener_open(struct listener *listener, const char *address, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port = 0;
    if (!colon || !text_to_int(colon + 1, &port) || port < 0 || port > UINT16_MAX)
        return error_set(err, "%s is not HOST:PORT; write it like 127.0.0.1:9080", address);
    size_t brackets = *address == '[' && colon[-1] == ']';
    SCOPED_TEXT char *host = xstrndup(address + brackets, (size_t)(colon - address) - 2 * brackets);
    struct addrinfo *found = NULL;
    int problem =
        getaddrinfo(text_or(host, NULL), colon + 1,
                    &(struct addrinfo){.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return error_set(err, "cannot listen on %s: %s", address, gai_strerror(problem));
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0;
    if (ok) {
        listener->fd = fd;
        describe(listener);
    } else {
        error_format(err, "cannot listen on %s: %s; choose another address", address,
                     strerror(errno));
        close(fd);
    }
    freeaddrinfo(found);
    return ok;
}
