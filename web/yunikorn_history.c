/* Answers from the journal: totals by the minute, and decisions as events. */
#include "base/text.h"
#include "base/times.h"
#include "web/yunikorn.h"

/* Values of the enums in YuniKorn's EventRecord. */
enum { TYPE_APP = 2, CHANGE_ADD = 2, CHANGE_REMOVE = 3, APP_ALLOC = 200, ALLOC_PREEMPT = 501 };

/* Writes one record for each minute, oldest first. The last is for the current minute. */
static void answer_with_history(struct call *call, bool of_pods)
{
    const struct site *site = call->context;
    int64_t now_ms = site_now_ms(site), last = now_ms / MINUTE_MS;
    uint64_t unread = 0;
    while (journal_minute(site->journal, unread))
        unread++;
    struct minute known = {0};
    struct tree *list = tree_add_list(NULL, NULL);
    for (int64_t number = MAX(site->started_ms / MINUTE_MS, last - MINUTES_KEPT + 1);
         number <= last; number++) {
        while (unread && journal_minute(site->journal, unread - 1)->number <= number)
            known = *journal_minute(site->journal, --unread);
        SCOPED_TEXT char *total =
            xasprintf("%lld", (long long)(of_pods ? known.pods : known.applications));
        struct tree *record = tree_add_map(list, NULL);
        yunikorn_add_time(record, "timestamp", MIN((number + 1) * MINUTE_MS, now_ms));
        tree_add_text(record, of_pods ? "totalContainers" : "totalApplications", total);
    }
    call_answer_json(call, list);
}

void yunikorn_get_application_history(struct call *call, void *context UNUSED)
{
    answer_with_history(call, false);
}

void yunikorn_get_container_history(struct call *call, void *context UNUSED)
{
    answer_with_history(call, true);
}

/* An event's id is its decision's serial, less one. */
struct batch {
    int64_t first, end;
    VEC(const struct decision *) found; /* Newest first. */
};

static void select_decision(const struct decision *decision, void *context)
{
    struct batch *batch = context;
    if ((int64_t)decision->serial > batch->first && (int64_t)decision->serial <= batch->end)
        VEC_PUSH(&batch->found, decision);
}

static void write_event(const struct call *call, const struct decision *decision, struct tree *json)
{
    SCOPED_TEXT char *why = decision_message(decision, &call->visibility);
    SCOPED_TEXT char *message =
        xasprintf("%s/%s was %s %s %s", decision->namespace, decision->name,
                  decision->evicts ? "evicted from" : "bound to", decision->node, why);
    tree_add_int(json, "type", TYPE_APP);
    tree_add_text(json, "objectID", text_or(decision->application, ""));
    tree_add_text(json, "message", message);
    yunikorn_add_time(json, "timestampNano", decision->at_ms);
    tree_add_int(json, "eventChangeType", decision->evicts ? CHANGE_REMOVE : CHANGE_ADD);
    tree_add_int(json, "eventChangeDetail", decision->evicts ? ALLOC_PREEMPT : APP_ALLOC);
    tree_add_text(json, "referenceID", decision->uid);
}

/* Leaves `*number` alone if the parameter is absent. */
static bool read_number(struct call *call, const char *name, int64_t least, int64_t *number)
{
    const char *text = call_parameter(call, name);
    if (text && (!text_to_int(text, number) || *number < least))
        call_fail(call, 400, "%s must be a whole number from %lld", name, (long long)least);
    return !call->status;
}

void yunikorn_get_events(struct call *call, void *context)
{
    const struct site *site = context;
    int64_t total = (int64_t)(site->journal->bindings.total + site->journal->evictions.total);
    /* Older decisions may be kept too, but with gaps, which clients that count ids do not
     * expect. */
    int64_t lowest = MAX(total - DECISIONS_KEPT, 0), start = lowest, count = DECISIONS_KEPT;
    if (!read_number(call, "start", 0, &start) || !read_number(call, "count", 1, &count))
        return;
    struct batch batch = {start,
                          start < lowest || start > total ? start : start + MIN(count, total)};
    journal_visit(site->journal, select_decision, &batch);
    /* Clients take a new InstanceUUID to mean that the ids have restarted. */
    SCOPED_TEXT char *instance =
        xasprintf("00000000-0000-8000-8000-%012llx", (long long)site->started_ms);
    struct tree *json = tree_add_map(NULL, NULL);
    tree_add_text(json, "InstanceUUID", instance);
    tree_add_int(json, "LowestID", lowest);
    tree_add_int(json, "HighestID", MAX(total - 1, 0));
    struct tree *records = tree_add_list(json, "EventRecords");
    for (size_t i = batch.found.count; i--;)
        write_event(call, batch.found.items[i], tree_add_map(records, NULL));
    call_answer_json(call, json);
    VEC_CLEAR(&batch.found);
}
