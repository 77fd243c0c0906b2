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

/* Returns -1 and sets errno if it fails. */
static int listen_at(const struct addrinfo *at, bool takes_both_families)
{
    int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        (!takes_both_families ||
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) == 0) &&
        bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0)
        return fd;
    int problem = errno;
    close(fd);
    errno = problem;
    return -1;
}

/* One IPv6 socket serves both families. A kernel without IPv6 gets an IPv4 socket. */
static int listen_everywhere(uint16_t port)
{
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = listen_at(&(struct addrinfo){.ai_family = AF_INET6,
                                          .ai_addr = (struct sockaddr *)&six,
                                          .ai_addrlen = sizeof six},
                       true);
    if (fd >= 0 || errno == EADDRINUSE)
        return fd;
    return listen_at(&(struct addrinfo){.ai_family = AF_INET,
                                        .ai_addr = (struct sockaddr *)&four,
                                        .ai_addrlen = sizeof four},
                     false);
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
    bool is_everywhere = !*host || text_equal(host, "::");
    int problem =
        is_everywhere
            ? 0
            : getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return error_set(err, "cannot listen on %s: %s", address, gai_strerror(problem));
    int fd = found ? listen_at(found, false) : listen_everywhere((uint16_t)port);
    if (fd >= 0) {
        listener->fd = fd;
        describe(listener);
    } else {
        error_format(err, "cannot listen on %s: %s; choose another address", address,
                     strerror(errno));
    }
    if (found)
        freeaddrinfo(found);
    return fd >= 0;
}
