#include "shim/report/workload_kind.h"

#include "base/k8s/field.h"
#include "base/text.h"

static const char *const short_names[KIND_COUNT] = {
    [KIND_CRON_JOB] = "cj",           [KIND_DEPLOYMENT] = "deploy",
    [KIND_REPLICA_SET] = "rs",        [KIND_STATEFUL_SET] = "sts",
    [KIND_DAEMON_SET] = "ds",         [KIND_SPARK_APPLICATION] = "sparkapp",
    [KIND_LEADER_WORKER_SET] = "lws", [KIND_APP_WRAPPER] = "aw",
    [KIND_VOLCANO_JOB] = "vcjob",
};

static char *group_of(enum kind kind)
{
    return xstrndup(kinds[kind].api_version, strcspn(kinds[kind].api_version, "/"));
}

bool workload_kind_is_meant(enum kind kind, const char *word)
{
    if (!kind_is_defined(kind))
        return false;
    SCOPED_TEXT char *name = text_lower(xstrdup(word));
    SCOPED_TEXT char *group = group_of(kind);
    char *dot = strchr(name, '.');
    if (dot)
        *dot = '\0';
    if (dot && !text_equal(dot + 1, group))
        return false;
    return strcasecmp(name, kinds[kind].name) == 0 || text_equal(name, kinds[kind].plural) ||
           text_equal(name, short_names[kind]) ||
           (!dot && kind_is_job(kind) && words_find(WORDS("job", "jobs"), name) >= 0);
}

char *workload_kind_spell(enum kind kind)
{
    SCOPED_TEXT char *name = text_lower(xstrdup(kinds[kind].name));
    SCOPED_TEXT char *group = group_of(kind);
    /* A kind in `job_kinds` may be named like one of the other things that can be explained. */
    bool is_shared = words_find(WORDS("pod", "app", "application", "queue", "node"), name) >= 0;
    for (enum kind other = KIND_FIRST_WORKLOAD; other <= KIND_LAST_JOB; other++)
        is_shared |= other != kind && workload_kind_is_meant(other, name);
    return is_shared ? xasprintf("%s.%s", name, group) : xstrdup(name);
}
