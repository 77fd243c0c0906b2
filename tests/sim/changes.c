#include "tests/sim/changes.h"

enum { SKIPPED_MAX = 32 };

static uint64_t stamp_of(const struct core *core)
{
    uint64_t pods = 0;
    LIST_EACH (app, &core->apps, struct app, link)
        pods += app->pod_count + app->running + 1;
    const struct nodes *nodes = &core->nodes;
    uint64_t counters[] = {pods,
                           nodes->version,
                           nodes->freed_clock,
                           nodes->reservations_version,
                           nodes->devices_version,
                           core->generation,
                           core->last_serial,
                           core->placements,
                           core->startup,
                           core->leaving.count,
                           core->eclasses.count,
                           core->incoming.count,
                           core->advances.all.count,
                           (uintptr_t)core->policy,
                           (uint64_t)core_next_ms(core)};
    return hash_bytes(counters, sizeof counters);
}

bool core_watch_is_due(struct core_watch *watch, const struct core *core)
{
    return watch->stamp != stamp_of(core) || watch->skipped++ == SKIPPED_MAX;
}

void core_watch_note(struct core_watch *watch, const struct core *core)
{
    *watch = (struct core_watch){stamp_of(core)};
}
