#include "shim/usage/meters.h"

/* Time that passed longer ago than this, with no change, is collected by the day. */
#define HOURLY_MS (2 * DAY_MS)

struct usage_meter {
    struct usage_key key;
    size_t pods;
    resources_t running;
    int64_t at_ms; /* The time up to which `cell` has counted that. */
    struct usage_cell cell;
};

typedef VEC(struct usage_meter *) meter_list_t;

static void advance(struct usage_meter *meter, int64_t now_ms)
{
    if (now_ms <= meter->at_ms)
        return;
    double hours = (double)(now_ms - meter->at_ms) / HOUR_MS;
    VEC_EACH (total, &meter->cell.hours)
        total->value += hours * amount_to_units(resources_get(&meter->running, total->name));
    meter->at_ms = now_ms;
}

static void meter_free(struct usage_meters *meters, struct usage_meter *meter)
{
    map_remove_bytes(&meters->by_key, &meter->key, sizeof meter->key);
    for (enum usage_part part = 0; part < USAGE_PARTS; part++)
        atom_drop(meter->key.of[part]);
    resources_clear(&meter->running);
    usage_cell_clear(&meter->cell);
    free(meter);
}

static meter_list_t list_meters(const struct usage_meters *meters)
{
    meter_list_t list = {0};
    MAP_EACH (meter, &meters->by_key, struct usage_meter)
        VEC_PUSH(&list, meter);
    return list;
}

static void collect_period(struct usage_meters *meters, struct period period, int64_t until_ms)
{
    SCOPED_VEC meter_list_t all = list_meters(meters);
    VEC_EACH (each, &all) {
        struct usage_meter *meter = *each;
        struct usage_cell *cell = &meter->cell;
        advance(meter, until_ms);
        if (cell->started || VEC_ANY(total, &cell->hours, total->value > 0))
            usage_history_add(&meters->history, period, &meter->key, cell);
        VEC_EACH (total, &cell->hours)
            total->value = 0;
        *cell = (struct usage_cell){.hours = cell->hours};
        if (!meter->pods)
            meter_free(meters, meter);
    }
    meters->history.end_ms = until_ms;
    usage_history_trim(&meters->history, USAGE_BOUNDS);
}

void meters_collect(struct usage_meters *meters, int64_t now_ms)
{
    const struct usage_history *history = &meters->history;
    do {
        int64_t from_ms = history->end_ms, gap_ms = now_ms - from_ms;
        int64_t span_ms = gap_ms > HOURLY_MS ? DAY_MS : HOUR_MS;
        struct period period = {from_ms / HOUR_MS * HOUR_MS, (from_ms / span_ms + 1) * span_ms};
        if (gap_ms > USAGE_KEPT_MS + 2 * DAY_MS)
            period.end_ms = (now_ms - USAGE_KEPT_MS) / DAY_MS * DAY_MS - DAY_MS;
        collect_period(meters, period, MAX(MIN(period.end_ms, now_ms), from_ms));
    } while (history->end_ms < now_ms);
}

/* No meter may count past the end of an hour that is yet to be collected. */
static void close_hours(struct usage_meters *meters, int64_t now_ms)
{
    if (now_ms / HOUR_MS > meters->history.end_ms / HOUR_MS)
        meters_collect(meters, now_ms);
}

static struct usage_meter *meter_for(struct usage_meters *meters, const struct usage_key *key,
                                     int64_t now_ms)
{
    close_hours(meters, now_ms);
    struct usage_meter *meter = map_get_bytes(&meters->by_key, key, sizeof *key);
    if (!meter) {
        meter = xmalloc(sizeof *meter);
        *meter = (struct usage_meter){.at_ms = meters->history.end_ms};
        for (enum usage_part part = 0; part < USAGE_PARTS; part++)
            meter->key.of[part] = atom_hold(key->of[part]);
        map_put_bytes(&meters->by_key, &meter->key, sizeof meter->key, meter);
    }
    advance(meter, now_ms);
    return meter;
}

struct usage_meter *meters_start(struct usage_meters *meters, const struct usage_key *key,
                                 const resources_t *charge, const resources_t *capacity,
                                 int64_t now_ms)
{
    struct usage_meter *meter = meter_for(meters, key, now_ms);
    meter->pods++;
    resources_add(&meter->running, charge, 1);
    resources_add(&meters->running, charge, 1);
    VEC_EACH (entry, charge) {
        if (resources_find(capacity, entry->name) || resource_flavor(entry->name))
            totals_add_one(&meter->cell.hours, entry->name, 0);
    }
    return meter;
}

void meters_stop(struct usage_meters *meters, struct usage_meter *meter, const resources_t *charge,
                 int64_t now_ms)
{
    close_hours(meters, now_ms);
    advance(meter, now_ms);
    meter->pods--;
    resources_add(&meter->running, charge, -1);
    resources_add(&meters->running, charge, -1);
}

bool meter_has_key(const struct usage_meter *meter, const struct usage_key *key)
{
    return memcmp(&meter->key, key, sizeof *key) == 0;
}

void meters_note_wait(struct usage_meters *meters, const struct usage_key *key, int64_t waited_ms,
                      int64_t now_ms)
{
    usage_cell_add(&meter_for(meters, key, now_ms)->cell,
                   &(struct usage_cell){
                       .started = 1, .worst_wait_ms = waited_ms, .waited_ms = (double)waited_ms});
}

void meters_clear(struct usage_meters *meters)
{
    SCOPED_VEC meter_list_t all = list_meters(meters);
    VEC_EACH (meter, &all)
        meter_free(meters, *meter);
    map_clear(&meters->by_key);
    resources_clear(&meters->running);
    usage_history_clear(&meters->history);
}
