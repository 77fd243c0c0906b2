#include "shim/pods/move_record.h"

#include "base/text.h"
#include "core/checkpoint.h"
#include "shim/pods/pod.h"
#include "shim/pods/preference.h"

/* A record that no move has changed waits this long for each of its entries,
 * and for each hundred pods that are read to make it. That bounds its cost on a busy cluster. */
enum { PAUSE_PER_ENTRY_MS = 10 };

static const char *const kind_names[MOVE_KINDS + 1] = {
    [MOVE_MAKE_ROOM] = "makeRoom",
    [MOVE_NODE_AFFINITY] = "nodeAffinity",
    [MOVE_TAINT] = "taint",
    [MOVE_POD_AFFINITY] = "podAffinity",
    [MOVE_SKEW] = "skew",
    [MOVE_PREFERENCE] = "preference",
    [MOVE_NEIGHBOURS] = "neighbours",
    [MOVE_DUPLICATES] = "duplicates",
    [MOVE_SPREAD] = "spread",
    [MOVE_PACK] = "pack",
    [MOVE_RESTARTS] = "restarts",
    [MOVE_LIFETIME] = "lifetime",
};

/* A list of these ends with a NULL key. */
struct column {
    const char *key;
    enum { COLUMN_TEXT, COLUMN_OPTIONAL_TEXT, COLUMN_NUMBER, COLUMN_FLAG, COLUMN_KIND } type;
    size_t offset;
};

#define COLUMN(key, type, row, field)                                                              \
    {                                                                                              \
        key, COLUMN_##type, offsetof(struct row, field)                                            \
    }

static const struct column move_columns[] = {
    COLUMN("kind", KIND, saved_move, kind),
    COLUMN("surge", FLAG, saved_move, surges),
    COLUMN("application", TEXT, saved_move, pod.app),
    COLUMN("pod", OPTIONAL_TEXT, saved_move, pod.name),
    COLUMN("createdMs", NUMBER, saved_move, pod.created_ms),
    COLUMN("controller", TEXT, saved_move, controller),
    COLUMN("group", TEXT, saved_move, group),
    COLUMN("from", TEXT, saved_move, source),
    COLUMN("to", TEXT, saved_move, destination),
    COLUMN("forApplication", OPTIONAL_TEXT, saved_move, waiter.app),
    COLUMN("forPod", OPTIONAL_TEXT, saved_move, waiter.name),
    COLUMN("forCreatedMs", NUMBER, saved_move, waiter.created_ms),
    COLUMN("readyReplicas", NUMBER, saved_move, ready_replicas),
    COLUMN("startedMs", NUMBER, saved_move, started_ms),
    COLUMN("deadlineMs", NUMBER, saved_move, deadline_ms),
    {0}};
static const struct column rest_columns[] = {
    COLUMN("group", TEXT, saved_rest, group), COLUMN("untilMs", NUMBER, saved_rest, until_ms), {0}};
static const struct column start_columns[] = {COLUMN("node", TEXT, saved_start, node),
                                              COLUMN("namespace", TEXT, saved_start, namespace),
                                              COLUMN("atMs", NUMBER, saved_start, at_ms),
                                              {0}};
static const struct column pod_columns[] = {COLUMN("application", TEXT, saved_pod, pod.app),
                                            COLUMN("pod", TEXT, saved_pod, pod.name),
                                            COLUMN("createdMs", NUMBER, saved_pod, pod.created_ms),
                                            COLUMN("wonMs", NUMBER, saved_pod, won_ms),
                                            COLUMN("cascadeMs", NUMBER, saved_pod, cascade_ms),
                                            COLUMN("moved", FLAG, saved_pod, was_moved),
                                            {0}};
static const struct column app_columns[] = {
    COLUMN("application", TEXT, saved_app, app),
    COLUMN("cascadeMs", NUMBER, saved_app, cascade_ms),
    COLUMN("replacedUntilMs", NUMBER, saved_app, replaced_until_ms),
    {0}};
static const struct column vacancy_columns[] = {
    COLUMN("namespace", TEXT, saved_vacancy, namespace),
    COLUMN("service", TEXT, saved_vacancy, service),
    COLUMN("node", OPTIONAL_TEXT, saved_vacancy, node),
    COLUMN("replicas", NUMBER, saved_vacancy, replicas),
    COLUMN("queuedMs", NUMBER, saved_vacancy, queued_ms),
    COLUMN("untilMs", NUMBER, saved_vacancy, until_ms),
    COLUMN("onlyAge", FLAG, saved_vacancy, has_only_age),
    {0}};
static const struct column loss_columns[] = {COLUMN("application", TEXT, saved_loss, app),
                                             COLUMN("podSet", TEXT, saved_loss, pod_set),
                                             COLUMN("present", NUMBER, saved_loss, present),
                                             COLUMN("untilMs", NUMBER, saved_loss, until_ms),
                                             {0}};
static const struct column arrival_columns[] = {
    COLUMN("application", TEXT, saved_arrival, app),
    COLUMN("podSet", TEXT, saved_arrival, pod_set),
    COLUMN("admittedMs", NUMBER, saved_arrival, admitted_ms),
    {0}};
static const struct column backoff_columns[] = {
    COLUMN("namespace", TEXT, saved_backoff, namespace),
    COLUMN("requirements", NUMBER, saved_backoff, requirements),
    COLUMN("failures", NUMBER, saved_backoff, failures),
    COLUMN("sinceMs", NUMBER, saved_backoff, since_ms),
    COLUMN("untilMs", NUMBER, saved_backoff, until_ms),
    {0}};

/* Each list of the record, with its columns and its rows. */
#define EACH_LIST(apply, record, checkpoint, backoffs)                                             \
    apply(record, "moves", move_columns, &(checkpoint).moves);                                     \
    apply(record, "rests", rest_columns, &(checkpoint).rests);                                     \
    apply(record, "starts", start_columns, &(checkpoint).starts);                                  \
    apply(record, "pods", pod_columns, &(checkpoint).pods);                                        \
    apply(record, "cascades", app_columns, &(checkpoint).apps);                                    \
    apply(record, "vacancies", vacancy_columns, &(checkpoint).vacancies);                          \
    apply(record, "lostMembers", loss_columns, &(checkpoint).losses);                              \
    apply(record, "arrivedPodSets", arrival_columns, &(checkpoint).arrivals);                      \
    apply(record, "preferBackoffs", backoff_columns, &(backoffs))

static void write_row(struct tree *map, const struct column *columns, const void *row)
{
    for (const struct column *column = columns; column->key; column++) {
        const void *field = (const char *)row + column->offset;
        if (column->type == COLUMN_KIND)
            tree_add_text(map, column->key, kind_names[*(const enum move_kind *)field]);
        else if (column->type == COLUMN_FLAG && *(const bool *)field)
            tree_add_bool(map, column->key, true);
        else if (column->type == COLUMN_NUMBER && *(const int64_t *)field)
            tree_add_int(map, column->key, *(const int64_t *)field);
        else if (column->type <= COLUMN_OPTIONAL_TEXT && *(const char *const *)field)
            tree_add_text(map, column->key, *(const char *const *)field);
    }
}

/* Returns false if the row is damaged. Its texts are borrowed from the map. */
static bool read_row(const struct tree *map, const struct column *columns, void *row)
{
    SCOPED(faults_clear) struct faults faults = {0};
    for (const struct column *column = columns; column->key; column++) {
        void *field = (char *)row + column->offset;
        if (column->type == COLUMN_KIND)
            *(enum move_kind *)field = field_choice(&faults, map, column->key, kind_names, -1);
        else if (column->type == COLUMN_FLAG)
            *(bool *)field = field_bool(&faults, map, column->key, false);
        else if (column->type == COLUMN_NUMBER)
            *(int64_t *)field = field_int(&faults, map, column->key, 0, SAVED_NUMBER_MAX, 0);
        else if (!(*(const char **)field = field_text(&faults, map, column->key)) &&
                 column->type == COLUMN_TEXT)
            return false;
    }
    return !faults_first_error(&faults);
}

#define WRITE_LIST(record, key, columns, rows)                                                     \
    VEC_EACH (row, rows)                                                                           \
    write_row(tree_add_map(tree_ensure(record, key, TREE_LIST), NULL), columns, row)

#define READ_LIST(record, key, columns, rows)                                                      \
    TREE_EACH (map, tree_get(record, key)) {                                                       \
        VEC_PUSH(rows, {0});                                                                       \
        (rows)->count -= !read_row(map, columns, &(rows)->items[(rows)->count - 1]);               \
    }

static int compare_keys(const void *a, const void *b)
{
    return strcmp((*(struct object *const *)a)->key, (*(struct object *const *)b)->key);
}

static void touch_detached_pods(struct shim *shim)
{
    SCOPED_VEC objects_t found = {0};
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        if (pod->facts.common->detached.hash || core_pod_is_surging(pod->info))
            VEC_PUSH(&found, &pod->object);
    }
    VEC_SORT(&found, compare_keys);
    VEC_EACH (each, &found)
        store_touch(&shim->store, *each);
}

bool move_record_restore(struct shim *shim)
{
    if (shim->move_record.is_restored)
        return false;
    shim->move_record.is_restored = true;
    SCOPED_TREE struct tree *record =
        shim->options.dry_run ? NULL : checkpoint_read(shim, CHECKPOINT_MOVES, CHECKPOINT_KEY);
    SCOPED(core_checkpoint_clear) struct core_checkpoint checkpoint = {0};
    SCOPED_VEC saved_backoffs_t backoffs = {0};
    EACH_LIST(READ_LIST, record, checkpoint, backoffs);
    IN_CORE(shim, core_restore(shim->core, shim->now_ms, &checkpoint));
    preferences_restore(shim, &backoffs);
    touch_detached_pods(shim);
    shim->move_record.is_outdated |= record != NULL;
    return true;
}

static void write_record(struct timer *timer, void *context)
{
    struct shim *shim = context;
    struct move_record *own = &shim->move_record;
    timer_cancel(&shim->timers, timer);
    own->is_outdated = false;
    own->moves_version = core_moves_version(shim->core);
    SCOPED(core_checkpoint_clear) struct core_checkpoint checkpoint = core_save(shim->core);
    SCOPED_VEC saved_backoffs_t backoffs = preferences_save(shim);
    SCOPED_TREE struct tree *record = checkpoint_new_record();
    EACH_LIST(WRITE_LIST, record, checkpoint, backoffs);
    size_t entries = checkpoint.pods.count + checkpoint.apps.count + checkpoint.vacancies.count +
                     checkpoint.losses.count + checkpoint.arrivals.count + backoffs.count;
    own->pause_until_ms =
        shim->now_ms +
        (int64_t)(entries + shim->store.objects[KIND_POD].count / 100) * PAUSE_PER_ENTRY_MS;
    checkpoint_write_now(shim, CHECKPOINT_MOVES, CHECKPOINT_KEY, record);
}

void move_record_review(struct shim *shim)
{
    struct move_record *own = &shim->move_record;
    if (!own->is_restored || shim->options.dry_run || shim->is_diverted)
        return;
    own->is_outdated |= own->cascades_version != core_cascades_version(shim->core);
    own->cascades_version = core_cascades_version(shim->core);
    if (own->moves_version != core_moves_version(shim->core) ||
        (own->is_outdated && own->pause_until_ms <= shim->now_ms))
        write_record(&own->timer, shim);
    else if (own->is_outdated)
        timer_set(&shim->timers, &own->timer, own->pause_until_ms, write_record);
}
