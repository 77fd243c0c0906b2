#include "shim/apps/expected_start.h"

#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/store/condition.h"

#define KNOWN "It is expected to start by "
#define UNLIMITED "WaitsForWorkWithoutLimit"
/* No smaller change is written. */
#define DRIFT_MS (5 * MINUTE_MS)

static void keep(void *owner, const struct expected_start *start, void *context)
{
    struct expected_starts *starts = context;
    VEC_PUSH(&starts->all, *start);
    counts_add(&starts->by_owner, owner, starts->all.count);
    if (start->outlook == START_KNOWN)
        starts->latest_ms = MAX(starts->latest_ms, start->at_ms);
    else if (start->outlook == START_TOO_FAR)
        starts->latest_ms = NEVER;
}

bool expected_starts_find(struct expected_starts *starts, struct shim *shim, int64_t now_ms,
                          const struct start_question *question, int64_t budget)
{
    *starts = (struct expected_starts){0};
    return !core_has_waiters(shim->core) ||
           core_expect_starts(shim->core, MAX(now_ms, shim->now_ms), question, budget, keep,
                              starts);
}

void expected_starts_clear(struct expected_starts *starts)
{
    VEC_CLEAR(&starts->all);
    counts_clear(&starts->by_owner);
}

static const struct expected_start *find(const struct expected_starts *starts, const void *owner)
{
    int64_t place = counts_get(&starts->by_owner, owner);
    return place ? &starts->all.items[place - 1] : NULL;
}

/* Either may be NULL. */
static const struct expected_start *sooner(const struct expected_start *a,
                                           const struct expected_start *b)
{
    if (!a || !b)
        return a ? a : b;
    return FIRST_DIFFERENCE(COMPARE(a->outlook, b->outlook), COMPARE(a->at_ms, b->at_ms)) <= 0 ? a
                                                                                               : b;
}

const struct expected_start *expected_start_of_pod(const struct expected_starts *starts,
                                                   const struct pod *pod)
{
    return find(starts, pod);
}

const struct expected_start *expected_start_of_job(const struct expected_starts *starts,
                                                   const struct job *job)
{
    const struct expected_start *first = find(starts, job);
    if (first || job->stage == JOB_ADMITTED)
        return first;
    for (const struct pod *pod = NULL; (pod = job_next_pod(job, pod));)
        first = sooner(first, find(starts, pod));
    return first;
}

const struct expected_start *expected_start_of_application(const struct expected_starts *starts,
                                                           const struct application *application)
{
    const struct expected_start *first = NULL;
    if (application_count_of(application, CATEGORY_RUNNING))
        return NULL;
    EACH_ACTIVE_JOB (job, application)
        first = sooner(first, find(starts, job));
    ORDERED_EACH (pod, &application_pods(application)->members, struct pod, member)
        first = sooner(first, find(starts, pod));
    return first;
}

void start_owners_of_job(const struct job *job, struct counts *owners)
{
    if (job->stage == JOB_ADMITTED)
        return;
    counts_add(owners, job, 1);
    for (const struct pod *pod = NULL; (pod = job_next_pod(job, pod));)
        counts_add(owners, pod, 1);
}

void start_owners_of_application(const struct application *application, struct counts *owners)
{
    if (application_count_of(application, CATEGORY_RUNNING))
        return;
    EACH_ACTIVE_JOB (job, application)
        counts_add(owners, job, 1);
    ORDERED_EACH (pod, &application_pods(application)->members, struct pod, member)
        counts_add(owners, pod, 1);
}

const struct object *expected_start_awaited(const struct shim *shim,
                                            const struct expected_start *start, size_t index)
{
    const struct object *owner = start->awaited[index];
    const struct job *job = owner->kind == KIND_POD ? job_above(shim, start->awaited[index]) : NULL;
    return job ? &job->object : owner;
}

static void describe_awaited(const struct shim *shim, const struct expected_start *start,
                             atom_t namespace, struct buffer *text)
{
    size_t named = 0;
    for (size_t i = 0; i < start->awaited_listed; i++) {
        const struct object *each = expected_start_awaited(shim, start, i);
        if (each->namespace == namespace)
            buffer_printf(text, "%s%s %s", named++ ? ", " : "", kinds[each->kind].name, each->name);
    }
    size_t others = start->awaited_count - named;
    if (others)
        buffer_printf(text, "%s%zu other application%s", named ? " and " : "", others,
                      plural(others));
}

bool start_note_update(struct start_note *note, const struct shim *shim,
                       const struct expected_start *start, atom_t namespace)
{
    enum start_outlook outlook = start ? start->outlook : START_NOT_BY_WAITING;
    int64_t at_ms = outlook == START_KNOWN ? start->at_ms : NEVER;
    bool is_after_unlimited = outlook == START_AFTER_UNLIMITED;
    if (outlook == START_TOO_FAR ||
        (at_ms == note->at_ms && is_after_unlimited == note->is_after_unlimited))
        return false;
    SCOPED_BUFFER struct buffer awaited = {0};
    if (outlook != START_NOT_BY_WAITING)
        describe_awaited(shim, start, namespace, &awaited);
    note->at_ms = at_ms;
    note->is_after_unlimited = is_after_unlimited;
    atom_assign(&note->awaited, awaited.data);
    return true;
}

void start_note_clear(struct start_note *note)
{
    atom_drop(note->awaited);
    *note = (struct start_note){0};
}

/* The message is all that an object keeps of the time. Returns 0 if it has none. */
static int64_t time_in(const struct tree *condition)
{
    const char *message = text_or(tree_text_at(condition, "message"), "");
    if (!text_starts(message, KNOWN))
        return 0;
    message += strlen(KNOWN);
    SCOPED_TEXT char *time = xstrndup(message, strcspn(message, ", "));
    int64_t at_ms = 0;
    return timestamp_parse(time, &at_ms) ? at_ms : 0;
}

/* Work that ends early moves a start forward all the time, so a wait must halve to be news. */
static bool is_misleading(int64_t written_ms, int64_t at_ms, int64_t now_ms)
{
    int64_t wait_ms = MAX(written_ms - now_ms, 0);
    return at_ms - written_ms > MAX(wait_ms / 4, DRIFT_MS) ||
           written_ms - at_ms > MAX(wait_ms / 2, DRIFT_MS);
}

static bool is_news(const struct start_note *note, const struct tree *condition, int64_t now_ms)
{
    int64_t written_ms = time_in(condition);
    if (note->at_ms != NEVER)
        return note->at_ms && (!written_ms || is_misleading(written_ms, note->at_ms, now_ms));
    return written_ms ||
           note->is_after_unlimited != text_equal(tree_text_at(condition, "reason"), UNLIMITED);
}

int64_t start_note_write(const struct start_note *note, int64_t now_ms, const struct tree *current,
                         struct tree *status)
{
    const struct tree *old =
        tree_find(tree_get(current, "conditions"), "type", EXPECTED_START_CONDITION);
    if (!is_news(note, old, now_ms)) {
        if (old)
            tree_add_copy(tree_ensure(status, "conditions", TREE_LIST), NULL, old);
        return time_in(old);
    }
    SCOPED_BUFFER struct buffer message = {0};
    const char *reason = note->is_after_unlimited ? UNLIMITED : "Unknown";
    if (note->at_ms != NEVER)
        buffer_printf(&message, KNOWN "%s, %s%s", timestamp_format(note->at_ms).text,
                      note->awaited ? "after the end of " : "in its turn",
                      text_or(note->awaited, ""));
    else if (note->is_after_unlimited)
        buffer_printf(&message,
                      "Its start is unknown, since work with no time limit is in its way: %s",
                      note->awaited);
    else
        buffer_add(&message,
                   "Its start is unknown, since it waits for more than other work to end");
    buffer_add(&message,
               ". This is updated only after large changes; for the latest, run monoq explain");
    return time_in(condition_add(status, current, EXPECTED_START_CONDITION, note->at_ms != NEVER,
                                 note->at_ms == NEVER ? reason : "TimeLimits", message.data,
                                 now_ms));
}
