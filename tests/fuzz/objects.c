/* Fuzzes Kubernetes objects, both as files, which the embedded cluster checks, and as a server
 * delivers them, with no check at all. */
#include "base/doc/json.h"
#include "base/doc/yaml.h"
#include "base/text.h"
#include "base/timers.h"
#include "cli/redaction.h"
#include "cli/report.h"
#include "shim/decode/record.h"
#include "shim/report/explain.h"
#include "shim/usage/record.h"
#include "tests/fuzz/fuzz.h"

enum { INSTANTS_MAX = 12, EXPLAINED_MAX = 2, WRITES_MAX = 64, STEPS_MAX = 3 };

static void explain_some(const struct simulation *simulation)
{
    struct explain_query query = {simulation->shim, &(struct visibility){.sees_all = true},
                                  simulation->now_ms};
    const struct sim_history *history = sim_history(simulation->sim);
    if (!shim_is_ready(simulation->shim))
        return;
    for (size_t i = 0; i < MIN(history->pods.count, EXPLAINED_MAX); i++) {
        struct pod_row row =
            simulation_pod(simulation, history->pods.items[i ? history->pods.count - i : 0]);
        tree_free(explain_pod(&query, row.pod->namespace, row.pod->name));
        if (row.application)
            tree_free(explain_application(&query, row.pod->namespace, row.application));
        if (row.queue)
            tree_free(explain_queue(&query, row.queue));
        if (row.pod->node)
            tree_free(explain_node(&query, row.pod->node));
    }
    tree_free(explain_rebalance(&query));
}

void fuzz_manifests(const char *text, size_t size)
{
    SCOPED(simulation_clear) struct simulation simulation;
    simulation_init(&simulation);
    cluster_read(&simulation, text, size);
    if (simulation.inputs.faults.errors || !cluster_is_small(text))
        return;
    cluster_run(&simulation, INSTANTS_MAX);
    simulation_conclude(&simulation);
    (size % 2 ? report_text : report_json)(&simulation);
    explain_some(&simulation);
}

/* A server that accepts every write, and does nothing about it. */
struct sink {
    struct cluster cluster;
    VEC(void *) tickets;
    struct shim *shim;
    struct cluster_listener listener;
    int64_t now_ms;
};

static void take_write(struct cluster *cluster, const struct write *write)
{
    SCOPED_BUFFER struct buffer body = {0};
    if (write->body) {
        json_write(write->body, &body);
        require_json(body.data);
    }
    VEC_PUSH(&CONTAINER_OF(cluster, struct sink, cluster)->tickets, write->ticket);
}

static size_t room_left(const struct cluster *cluster)
{
    size_t taken = CONTAINER_OF(cluster, struct sink, cluster)->tickets.count;
    return WRITES_MAX - MIN(taken, WRITES_MAX);
}

static void settle(struct sink *sink)
{
    for (int step = 0; step < STEPS_MAX; step++) {
        int64_t next_ms = shim_step(sink->shim, sink->now_ms);
        VEC_EACH (ticket, &sink->tickets)
            sink->listener.reply(sink->listener.context, *ticket, 200, "");
        VEC_CLEAR(&sink->tickets);
        sink->now_ms = next_ms == NEVER ? sink->now_ms : MAX(next_ms, sink->now_ms);
    }
}

/* Adds what a server gives every object. Returns KIND_COUNT if no server would deliver it. */
static enum kind complete(struct tree *object)
{
    enum kind kind = kind_find(text_or(tree_text(tree_get(object, "apiVersion")), ""),
                               text_or(tree_text(tree_get(object, "kind")), ""));
    struct tree *metadata = tree_get(object, "metadata");
    const char *name = tree_text(tree_get(metadata, "name"));
    if (kind >= KIND_WATCHED_COUNT || !name)
        return KIND_COUNT;
    if (!tree_text(tree_get(metadata, "uid")))
        tree_set_text(metadata, "uid", name);
    if (!tree_text(tree_get(metadata, "namespace")) && kinds[kind].flags & NAMESPACED)
        tree_set_text(metadata, "namespace", "default");
    if (kind == KIND_NODE && tree_at(object, "status.capacity") &&
        !tree_at(object, "status.allocatable"))
        tree_set_copy(tree_get(object, "status"), "allocatable",
                      tree_at(object, "status.capacity"));
    return kind;
}

/* Lists the objects, then deletes them in two halves. */
static void deliver(const documents_t *objects)
{
    struct sink sink = {{take_write, room_left}, .now_ms = SIM_EPOCH_MS};
    sink.shim = shim_new(
        &sink.cluster,
        &(struct shim_options){.simulated = true, .namespace = "monoq", .instance = "monoq"});
    sink.listener = shim_listener(sink.shim);
    void *context = sink.listener.context;
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        sink.listener.list_begin(context, kind);
    VEC_EACH (object, objects) {
        if (complete(*object) != KIND_COUNT)
            sink.listener.put(context, complete(*object), *object);
    }
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        sink.listener.list_end(context, kind);
    settle(&sink);
    for (size_t half = 0; half < 2; half++) {
        for (size_t i = half; i < objects->count; i += 2) {
            if (complete(objects->items[i]) != KIND_COUNT)
                sink.listener.remove(context, complete(objects->items[i]), objects->items[i]);
        }
        settle(&sink);
    }
    shim_free(sink.shim);
}

void fuzz_objects(const char *text, size_t size UNUSED)
{
    SCOPED(documents_clear) documents_t objects = {0};
    if (!documents_read(text, &objects) || !objects.count)
        return;
    deliver(&objects);
    VEC_EACH (object, &objects) {
        if (complete(*object) != KIND_COUNT)
            redact(complete(*object), *object);
    }
}

#define POD_SPEC "schedulerName: monoq, containers: [{name: c, resources: {requests: {cpu: 1}}}]"

/* Adds nodes and pods under the names that the tests' slices, templates and claims have. */
void fuzz_devices(const char *text, size_t size UNUSED)
{
    SCOPED_BUFFER struct buffer all = {0};
    buffer_add(&all, text);
    for (const char *const *name = WORDS("n", "a"); *name; name++)
        buffer_printf(&all,
                      "\n---\n{apiVersion: v1, kind: Node, metadata: {name: %s},"
                      " status: {capacity: {cpu: 9, pods: 9}}}",
                      *name);
    const char *const *claims = WORDS("Name: c", "Name: c", "TemplateName: t", "TemplateName: two");
    for (size_t i = 0; claims[i]; i++)
        buffer_printf(&all,
                      "\n---\n{apiVersion: v1, kind: Pod, metadata: {name: p%zu}, spec: {priority: "
                      "%zu, resourceClaims: [{name: gpu, resourceClaim%s}], " POD_SPEC "}}",
                      i, i, claims[i]);
    buffer_add(&all,
               "\n---\n{apiVersion: v1, kind: Pod, metadata: {name: q}, spec: {schedulerName:"
               " monoq, containers: [{name: c, resources: {requests: {example.com/gpu: 1}}}]}}");
    fuzz_objects(all.data, all.size);
    fuzz_manifests(all.data, all.size);
}

/* Delivers a node and two pods of an application, of which `p` has the annotation. */
static void deliver_annotated(const char *pod, const char *key, const char *value)
{
    SCOPED(documents_clear) documents_t objects = {0};
    REQUIRE(documents_read(pod, &objects));
    tree_set_text(tree_ensure(objects.items[0], "metadata.annotations", TREE_MAP), key, value);
    REQUIRE(documents_read("{apiVersion: v1, kind: Node, metadata: {name: n1},"
                           " status: {capacity: {cpu: 4, memory: 8Gi, pods: 9}}}\n---\n"
                           "{apiVersion: v1, kind: Pod, metadata: {name: q, labels:"
                           " {applicationId: etl}}, spec: {" POD_SPEC "}}",
                           &objects));
    deliver(&objects);
}

void fuzz_task_groups(const char *text, size_t size UNUSED)
{
    deliver_annotated(
        "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {applicationId: etl},"
        " annotations: {" YUNIKORN "task-group-name: worker}}, spec: {" POD_SPEC "}}",
        YUNIKORN "task-groups", text);
}

/* What one release writes, the next must read as the same. */
static void require_record_lasts(const char *text)
{
    SCOPED_TREE struct tree *map = json_parse_text(text);
    SCOPED(record_clear) struct record record = {0}, again = {0};
    record_read(map, &record);
    if (!record.queue || !is_utf8(text))
        return;
    SCOPED_TEXT char *written = record_format(&record);
    SCOPED_TREE struct tree *reread = json_parse_text(written);
    record_read(reread, &again);
    REQUIRE(again.queue == record.queue && again.application == record.application);
    REQUIRE(again.requested == record.requested && again.object_uid == record.object_uid);
    REQUIRE(again.who.user == record.who.user &&
            atoms_equal(&again.who.groups, &record.who.groups));
    REQUIRE(again.cluster_queue == record.cluster_queue);
}

static void require_usage_lasts(const char *text)
{
    SCOPED_TREE struct tree *record = json_parse_text(text);
    SCOPED(usage_history_clear) struct usage_history first = {0}, second = {0};
    struct core *core = core_new();
    struct error err;
    if (record && usage_record_read(record, 1000 * DAY_MS, &first, core, &err)) {
        SCOPED_TREE struct tree *written = usage_record_write(&first, core);
        REQUIRE(usage_record_read(written, 1000 * DAY_MS, &second, core, &err));
    }
    core_free(core);
}

void fuzz_record(const char *text, size_t size UNUSED)
{
    static const char *const keys[] = {ASSIGNMENT, ASSIGNED_QUEUE, MONOQ "assigned-flavors",
                                       YUNIKORN "user.info"};
    require_record_lasts(text);
    require_usage_lasts(text);
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        deliver_annotated("{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {applicationId:"
                          " etl}, annotations: {" ASSIGNED_QUEUE ": root.a}},"
                          " spec: {nodeName: n1, " POD_SPEC "}}",
                          keys[i], text);
}
