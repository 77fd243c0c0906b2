#include "web/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/log.h"

enum {
    COPIES_MAX = 2,
    SECONDS_MAX = 30,
    GROWTH_MAX = 1 << 30,
    ANSWER_SIZE_MAX = 128 << 20,
    READ_SIZE = 1 << 16,
    ANSWER_FD = 3,
    NICENESS = 10,
    REAP_MS = 2,
};

/* The child writes this after the body. The pointer is to a constant, and so is valid in both
 * processes. */
struct trailer {
    const char *content_type;
    size_t size, status;
};

struct copy {
    struct copies *all;
    struct call *call; /* NULL once the call is answered. */
    pid_t pid;         /* 0 if the slot is free. */
    int fd;
    struct timer reaper;
};

struct copies {
    struct loop *loop;
    struct copy each[COPIES_MAX];
    struct list queue;
};

struct copies *copies_new(struct loop *loop)
{
    struct copies *copies = xcalloc(1, sizeof *copies);
    copies->loop = loop;
    return copies;
}

/* Limits the child's memory, since a manifest may ask for any number of pods and the child shares
 * the scheduler's memory limit. */
static void limit_growth(void)
{
    char pages[32] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, pages, sizeof pages - 1) > 0) {
        rlim_t most = strtoull(pages, NULL, 10) * (rlim_t)getpagesize() + GROWTH_MAX;
        setrlimit(RLIMIT_AS, &(struct rlimit){most, most});
    }
    close(fd);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

static _Noreturn void answer_as_copy(struct call *call, int fd)
{
    /* Close the inherited descriptors, or a connection that the scheduler closes would stay
     * open. */
    dup2(fd, ANSWER_FD);
    closefrom(ANSWER_FD + 1);
    alarm(SECONDS_MAX);
    setpriority(PRIO_PROCESS, 0, NICENESS);
    limit_growth();
    log_set_least(LOG_ERROR);
    call->route->handle(call, call->context);
    struct trailer trailer = {call->content_type, call->answer.size, call->status};
    FILE *out = must(fdopen(ANSWER_FD, "w"));
    fwrite(buffer_text(&call->answer), 1, call->answer.size, out);
    fwrite(&trailer, sizeof trailer, 1, out);
    _exit(fclose(out) != 0);
}

static void start_next(struct copies *copies);

/* Polls for the child's exit, since freeing a large address space takes a while and the loop must
 * not wait for it. */
static void reap(struct timer *timer, void *context UNUSED)
{
    struct copy *copy = CONTAINER_OF(timer, struct copy, reaper);
    if (waitpid(copy->pid, NULL, WNOHANG) == 0) {
        loop_after(copy->all->loop, timer, REAP_MS, reap);
        return;
    }
    copy->pid = 0;
    start_next(copy->all);
}

static void take_answer(struct call *call)
{
    struct trailer trailer = {0};
    size_t size = call->answer.size - MIN(call->answer.size, sizeof trailer);
    if (size)
        memcpy(&trailer, call->answer.data + size, sizeof trailer);
    if (size && trailer.size == size) {
        buffer_truncate(&call->answer, size);
        call_answer(call, (unsigned)trailer.status, trailer.content_type, "");
        return;
    }
    buffer_clear(&call->answer);
    call_fail(call, 500, "no answer came within %d s, %d MiB of memory and %d MiB of text",
              SECONDS_MAX, GROWTH_MAX >> 20, ANSWER_SIZE_MAX >> 20);
}

static struct call *stop_copy(struct copy *copy)
{
    struct call *call = copy->call;
    loop_forget(copy->all->loop, copy->fd);
    close(copy->fd);
    kill(copy->pid, SIGKILL);
    copy->call = NULL;
    return call;
}

static void on_output(int fd, unsigned events UNUSED, void *context)
{
    struct copy *copy = context;
    char bytes[READ_SIZE];
    ssize_t size = read(fd, bytes, sizeof bytes);
    if (size > 0 && copy->call->answer.size < ANSWER_SIZE_MAX) {
        buffer_append(&copy->call->answer, bytes, (size_t)size);
        return;
    }
    struct call *call = stop_copy(copy);
    loop_after(copy->all->loop, &copy->reaper, 0, reap);
    take_answer(call);
    call->resume(call);
}

static void start(struct copies *copies, struct copy *copy, struct call *call)
{
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        answer_as_copy(call, ends[1]);
    if (pid < 0) {
        call_fail(call, 503, "cannot start a process to answer: %s", strerror(errno));
        close(ends[0]);
        call->resume(call);
    } else {
        *copy = (struct copy){copies, call, pid, ends[0]};
        loop_watch(copies->loop, copy->fd, LOOP_READ, on_output, copy);
    }
    close(ends[1]);
}

/* The sender of a body decides how long it takes to answer, so calls with a body always leave one
 * slot free for the others. */
static struct call *next_call(const struct copies *copies)
{
    size_t bodies = 0;
    for (const struct copy *copy = copies->each; copy < copies->each + COPIES_MAX; copy++)
        bodies += copy->call && copy->call->body.size;
    LIST_EACH (call, &copies->queue, struct call, waiting) {
        if (!call->body.size || bodies < COPIES_MAX - 1)
            return call;
    }
    return NULL;
}

static void start_next(struct copies *copies)
{
    for (struct copy *copy = copies->each; copy < copies->each + COPIES_MAX; copy++) {
        for (struct call *call; !copy->pid && (call = next_call(copies));) {
            list_remove(&call->waiting);
            start(copies, copy, call);
        }
    }
}

void copies_answer(struct copies *copies, struct call *call)
{
    list_append(&copies->queue, &call->waiting);
    start_next(copies);
}

void copies_free(struct copies *copies)
{
    for (struct copy *copy = copies->each; copy < copies->each + COPIES_MAX; copy++) {
        if (copy->call)
            buffer_clear(&stop_copy(copy)->answer);
        if (copy->pid)
            waitpid(copy->pid, NULL, 0);
        loop_cancel(copies->loop, &copy->reaper);
    }
    LIST_EACH (call, &copies->queue, struct call, waiting)
        list_remove(&call->waiting);
    free(copies);
}
