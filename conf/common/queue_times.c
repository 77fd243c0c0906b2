/* Reads a queue's time limits and min_run_time, which every dialect can give. */
#include "base/times.h"
#include "conf/common/draft.h"

/* A setting of 0 is told from an absent one, since it cancels what a queue would inherit. */
static int64_t read_time(struct faults *faults, const struct tree *map, const char *key)
{
    if (!tree_get(map, key))
        return 0;
    int64_t ms = field_duration(faults, map, key, 0);
    return ms ? (ms + SECOND_MS - 1) / SECOND_MS * SECOND_MS : TIME_NONE;
}

static void read_limits(struct faults *faults, const struct tree *map, const char *default_key,
                        const char *max_key, struct queue_times *times)
{
    times->default_ms = read_time(faults, map, default_key);
    times->max_ms = read_time(faults, map, max_key);
    if (times->max_ms > 0 && times->default_ms > times->max_ms)
        fault(faults, tree_get(map, default_key), "is above the max of %s; lower it or raise %s",
              duration_format(times->max_ms).text, max_key);
}

void draft_read_times(struct faults *faults, const struct tree *group, struct queue_times *times)
{
    const struct tree *limit = tree_get(group, "time_limit");
    if (tree_text(limit)) {
        fault(faults, limit, "is a group; write time_limit = { default = \"1h\"; max = \"24h\"; }");
    } else {
        limit = field_map(faults, group, "time_limit");
        field_check_keys(faults, limit, WORDS("default", "max"));
        read_limits(faults, limit, "default", "max", times);
    }
    times->min_run_ms = read_time(faults, group, "min_run_time");
}

void draft_read_prefixed_times(struct faults *faults, const struct tree *map,
                               struct queue_times *times)
{
    read_limits(faults, map, DEFAULT_TIME_LIMIT_KEY, MAX_TIME_LIMIT_KEY, times);
    times->min_run_ms = read_time(faults, map, MIN_RUN_TIME_KEY);
}
