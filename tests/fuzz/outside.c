/* Replaces all that the readers see of the world. The linker's --wrap puts these in place of the
 * real functions, so whatever an input names, no file is opened and no socket is made. */
#include <errno.h>
#include <libconfig.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "shim/kube/channel.h"
#include "tests/fuzz/fuzz.h"
#include "web/server.h"

#define WRAP(result, name, ...)                                                                    \
    result wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                      \
    result wrap_##name(__VA_ARGS__)

int64_t outside_now_ms = SIM_EPOCH_MS;
static VEC(struct request *) requests;

void outside_set_input(const char *text, size_t size)
{
    int fd = memfd_create("input", 0);
    REQUIRE(fd > STDIN_FILENO && pwrite(fd, text, size, 0) == (ssize_t)size);
    REQUIRE(dup2(fd, STDIN_FILENO) == STDIN_FILENO);
    close(fd);
}

struct request *outside_take_request(const char *plural, const struct request *known)
{
    VEC_EACH (each, &requests) {
        struct request *request = *each;
        const char *query = strchrnul(request->path, '?');
        if (request == known ||
            memmem(request->path, (size_t)(query - request->path), plural, strlen(plural))) {
            VEC_ERASE(&requests, each);
            return request;
        }
    }
    return NULL;
}

WRAP(int64_t, clock_now_ms, void)
{
    return outside_now_ms;
}

WRAP(int, open, const char *path UNUSED, int flags UNUSED, ...)
{
    errno = ENOENT;
    return -1;
}

WRAP(int, access, const char *path, int mode UNUSED)
{
    errno = ENOENT;
    return strstr(path, "absent") ? -1 : 0;
}

int real_config_read_string(config_t *config,
                            const char *text) __asm__("__real_config_read_string");

/* The reader lets @include through in a comment or string. If it were wrong about which is which,
 * libconfig would open the file. */
WRAP(int, config_read_string, config_t *config, const char *text)
{
    return real_config_read_string(config, strstr(text, "@include") ? "" : text);
}

WRAP(struct server *, server_new, struct loop *loop UNUSED,
     const struct server_options *options UNUSED, struct error *err UNUSED)
{
    return NULL;
}

WRAP(void, channel_send, struct channel *channel UNUSED, struct request *request)
{
    VEC_PUSH(&requests, request);
}

WRAP(void, channel_cancel, struct channel *channel UNUSED, struct request *request)
{
    VEC_EACH (each, &requests) {
        if (*each == request) {
            VEC_ERASE(&requests, each);
            return;
        }
    }
}

WRAP(void, channel_free, struct channel *channel UNUSED)
{
    VEC_CLEAR(&requests);
}
