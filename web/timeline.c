#include "web/timeline.h"

enum { POINTS_MAX = 400 };

static void point_clear(struct point *point)
{
    resources_clear(&point->usage);
    resources_clear(&point->peak);
}

static void drop_into(struct point *before, struct point *dropped)
{
    resources_raise(&before->peak, &dropped->usage);
    resources_raise(&before->peak, &dropped->peak);
    point_clear(dropped);
}

/* Drops only short-lived points, so that each stretch of `spacing_ms` keeps at most two. */
static void thin(struct series *series)
{
    struct point *points = series->points.items;
    size_t count = series->points.count, kept = 1;
    series->spacing_ms = (points[count - 1].at_ms - points[0].at_ms) / (POINTS_MAX / 4) + 1;
    for (size_t i = 1; i < count; i++) {
        if (i == count - 1 || points[i + 1].at_ms - points[kept - 1].at_ms >= series->spacing_ms)
            points[kept++] = points[i];
        else
            drop_into(&points[kept - 1], &points[i]);
    }
    series->points.count = kept;
}

static void add_point(struct series *series, int64_t at_ms, const resources_t *usage)
{
    size_t count = series->points.count;
    struct point *last = count ? &series->points.items[count - 1] : NULL;
    if (last && resources_equal(&last->usage, usage))
        return;
    if (!last || count < 2 || at_ms - last[-1].at_ms >= series->spacing_ms)
        *(last = VEC_ADD(&series->points)) = (struct point){0};
    else
        drop_into(last - 1, last);
    last->at_ms = at_ms;
    resources_copy(&last->usage, usage);
    if (series->points.count == POINTS_MAX)
        thin(series);
}

static void sample_queue(const struct queue_view *queue, void *context)
{
    struct timeline *timeline = context;
    struct series *series = map_get(&timeline->by_path, queue->spec->path);
    if (!series) {
        series = xcalloc(1, sizeof *series);
        series->path = xstrdup(queue->spec->path);
        map_put(&timeline->by_path, series->path, series);
        VEC_PUSH(&timeline->series, series);
    }
    if (!series->round)
        VEC_PUSH(&timeline->living, series);
    series->round = timeline->round;
    add_point(series, timeline->now_ms, queue->usage);
}

void timeline_sample(struct timeline *timeline, const struct core *core, int64_t now_ms)
{
    timeline->round++;
    timeline->now_ms = now_ms;
    core_visit_queues(core, sample_queue, timeline);
    uint32_t kept = 0;
    VEC_EACH (series, &timeline->living) {
        if ((*series)->round == timeline->round) {
            timeline->living.items[kept++] = *series;
            continue;
        }
        (*series)->round = 0;
        add_point(*series, now_ms, &(resources_t){0});
    }
    timeline->living.count = kept;
}

void timeline_clear(struct timeline *timeline)
{
    VEC_EACH (series, &timeline->series) {
        VEC_CLEAR_EACH(&(*series)->points, point_clear);
        free((*series)->path);
        free(*series);
    }
    VEC_CLEAR(&timeline->series);
    VEC_CLEAR(&timeline->living);
    map_clear(&timeline->by_path);
}
