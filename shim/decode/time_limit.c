#include "shim/decode/time_limit.h"

#include "base/text.h"
#include "base/times.h"

#define MAX_EXEC_TIME KUEUE "max-exec-time-seconds"

/* Returns milliseconds, or 0 if the value is no number from 1 to 2^31 - 1, which is 68 years. */
static int64_t read_seconds(const struct tree *value)
{
    int64_t seconds = 0;
    return value && text_to_int(text_or(tree_text(value), ""), &seconds) && seconds > 0 &&
                   seconds <= INT32_MAX
               ? seconds * SECOND_MS
               : 0;
}

/* Timestamps in Kubernetes have whole seconds, so limits have too. */
static int64_t read_duration(const struct tree *value)
{
    int64_t ms = 0;
    return value && duration_parse(text_or(tree_text(value), ""), &ms, &(struct error){0})
               ? (ms + SECOND_MS - 1) / SECOND_MS * SECOND_MS
               : 0;
}

static void refuse(const struct reading *reading, const struct tree *value, const char *what,
                   const char *cure, struct declared_limit *limit)
{
    SCOPED_TEXT char *text = xasprintf("its %s is \"%.60s\", which is no time limit; write %s",
                                       what, text_or(tree_text(value), ""), cure);
    fault_warn(reading->faults, value, "is no time limit, so the work is rejected; write %s", cure);
    atom_assign(&limit->fault, text);
}

void declared_limit_read(const struct reading *reading, struct declared_limit *limit)
{
    const struct tree *annotation =
                          tree_get(tree_get(reading->metadata, "annotations"), TIME_LIMIT),
                      *label = tree_get(tree_get(reading->metadata, "labels"), MAX_EXEC_TIME);
    limit->ms = read_duration(annotation);
    limit->kueue_ms = read_seconds(label);
    if (label && !limit->kueue_ms)
        refuse(reading, label, "label " MAX_EXEC_TIME, "a number of seconds above 0, such as 3600",
               limit);
    if (annotation && !limit->ms)
        refuse(reading, annotation, "annotation " TIME_LIMIT,
               "a duration above 0 with its unit, such as 90s, 30m or 48h", limit);
    const struct tree *deadline = tree_get(reading->spec, "activeDeadlineSeconds");
    limit->deadline_ms = read_seconds(
        deadline ? deadline : tree_at(reading->spec, "runPolicy.activeDeadlineSeconds"));
}
