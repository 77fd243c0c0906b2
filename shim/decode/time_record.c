#include "shim/decode/time_record.h"

#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"

enum { RECORD_VERSION = 1 };

bool time_record_parse(const char *text, const char *uid, struct time_record *record)
{
    SCOPED_TREE struct tree *json = json_parse_text(text);
    SCOPED(faults_clear) struct faults faults = {0};
    if (!json || !uid || !text_equal(tree_text_at(json, "uid"), uid))
        return false;
    struct time_record read = {
        field_int(&faults, json, "usedMilliseconds", 0, INT32_MAX * SECOND_MS, 0),
        field_timestamp(&faults, json, "since"), field_timestamp(&faults, json, "stopsAt"),
        field_int(&faults, json, "gangLimitSeconds", 0, INT32_MAX, 0) * SECOND_MS,
        field_bool(&faults, json, "stopped", false)};
    if (faults.errors || read.since_ms < 0)
        return false;
    if (!read.since_ms || read.stops_at_ms <= 0)
        read.stops_at_ms = read.since_ms ? NEVER : 0;
    *record = read;
    return true;
}

char *time_record_format(const struct time_record *record, const char *uid)
{
    SCOPED_TREE struct tree *json = tree_add_map(NULL, NULL);
    tree_add_int(json, "version", RECORD_VERSION);
    tree_add_text(json, "uid", uid);
    if (record->used_ms)
        tree_add_int(json, "usedMilliseconds", record->used_ms);
    if (record->since_ms)
        tree_add_text(json, "since", timestamp_format_micro(record->since_ms).text);
    if (record->since_ms && record->stops_at_ms != NEVER)
        tree_add_text(json, "stopsAt", timestamp_format_micro(record->stops_at_ms).text);
    if (record->gang_limit_ms)
        tree_add_int(json, "gangLimitSeconds", record->gang_limit_ms / SECOND_MS);
    if (record->is_over)
        tree_add_bool(json, "stopped", true);
    struct buffer text = {0};
    json_write(json, &text);
    return buffer_take(&text);
}
