#include "cli/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void on_signal(int fd, unsigned events UNUSED, void *context)
{
    const struct signals *signals = context;
    struct signalfd_siginfo signal;
    if (read(fd, &signal, sizeof signal) == sizeof signal)
        signals->receive((int)signal.ssi_signo, signals->context);
}

void signals_catch(struct signals *signals, struct loop *loop)
{
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGHUP);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    signal(SIGPIPE, SIG_IGN);
    signals->fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    loop_watch(loop, signals->fd, LOOP_READ, on_signal, signals);
}

void signals_close(struct signals *signals)
{
    close(signals->fd);
}
