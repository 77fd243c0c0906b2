#include "shim/dry_run.h"

/* The most writes that may be unanswered, so that the event loop still runs during a backlog. */
enum { WINDOW = 256 };

static void drop_write(struct cluster *cluster, const struct write *write)
{
    VEC_PUSH(&CONTAINER_OF(cluster, struct dry_run, cluster)->tickets, write->ticket);
}

static size_t room(const struct cluster *cluster)
{
    return WINDOW - MIN(CONTAINER_OF(cluster, struct dry_run, cluster)->tickets.count, WINDOW);
}

static void list_again(struct cluster *cluster, enum kind kind)
{
    struct cluster *real = CONTAINER_OF(cluster, struct dry_run, cluster)->real;
    real->list_again(real, kind);
}

void dry_run_init(struct dry_run *dry_run, struct cluster *real)
{
    *dry_run = (struct dry_run){.cluster = {drop_write, room, real->lag_ms, real->pace_ms,
                                            .is_dry_run = true, .list_again = list_again},
                                .real = real};
}

bool dry_run_reply(struct dry_run *dry_run, const struct cluster_listener *listener)
{
    bool had_any = dry_run->tickets.count > 0;
    VEC_EACH (ticket, &dry_run->tickets)
        listener->reply(listener->context, *ticket, 200, "");
    dry_run->tickets.count = 0;
    return had_any;
}

void dry_run_clear(struct dry_run *dry_run)
{
    VEC_CLEAR(&dry_run->tickets);
}
