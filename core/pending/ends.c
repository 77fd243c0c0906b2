#include "core/pending/ends.h"

static int64_t gang_end_ms(const struct workload *gang)
{
    return gang->limit.stops_at_ms || gang_progress(gang)->started_ms
               ? time_limit_end_ms(&gang->limit, gang_progress(gang)->started_ms)
               : NEVER;
}

int64_t footprint_end_ms(const struct footprint *placed)
{
    const struct workload *gang = placed->app ? placed->app->gang : NULL;
    if (!as_pod(placed))
        return gang && purpose_of(placed) == RESERVED_FOR_MEMBERS ? gang_end_ms(gang) : NEVER;
    int64_t leaves_by_ms = placed->disruption->leaves_by_ms;
    int64_t own_ms = placed->limit.stops_at_ms ? time_limit_end_ms(&placed->limit, 0) : NEVER;
    if (leaves_by_ms)
        return MIN(leaves_by_ms - LEAVING_SLACK_MS, own_ms);
    return job_is(gang, ADMISSION_DONE) ? gang_end_ms(gang) : own_ms;
}

int64_t waiter_end_ms(const struct pod_info *pod, int64_t start_ms)
{
    const struct workload *gang = pod->footprint.app->gang;
    if (gang && gang->job)
        return time_limit_end_ms(&gang->limit, start_ms);
    int64_t end_ms = time_limit_end_ms(&pod->footprint.limit, start_ms);
    if (!gang || !as_gang(pod->unit))
        return end_ms;
    VEC_EACH (member, unit_members(pod->unit))
        end_ms = MAX(end_ms, time_limit_end_ms(&(*member)->footprint.limit, start_ms));
    if (VEC_ANY(set, &gang->pod_sets, gang_absent(gang, set)))
        end_ms = MAX(end_ms, time_limit_end_ms(&gang->limit, start_ms));
    return end_ms;
}
