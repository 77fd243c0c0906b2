/* Measures the heap that the scheduler takes for jobs that wait, and fails if that has grown.
 * Usage: waiting [JOBS]
 *
 * The cluster here keeps only the Workloads, to show the scheduler what it has written to them.
 * They are freed before the heap is read, so all that has grown is the scheduler's. */
#include <malloc.h>
#include <stdio.h>

#include "base/doc/json.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/shim.h"
#include "sim/state.h"

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void); // NOLINT
#endif

enum { JOBS = 15000, QUEUES = 30, JOBS_A_SECOND = 50 };

#define KUEUE_OBJECT "{'apiVersion':'kueue.x-k8s.io/v1beta2',"
#define TEMPLATE                                                                                   \
    "{'metadata':{'labels':{'run':'%s'%s}},'spec':{'schedulerName':'monoq','containers':"          \
    "[{'name':'main','image':'pause',%s'resources':{'requests':{'cpu':'%dm'%s}}}]}}"
/* What the API server adds to a Job's spec, and to its template's labels. */
#define STORED_SPEC                                                                                \
    "'parallelism':1,'completions':1,'backoffLimit':6,'completionMode':'NonIndexed',"              \
    "'manualSelector':false,'podReplacementPolicy':'TerminatingOrFailed',"                         \
    "'selector':{'matchLabels':{'batch.kubernetes.io/controller-uid':'%s'}},"
#define STORED_LABELS                                                                              \
    ",'controller-uid':'%s','batch.kubernetes.io/controller-uid':'%s',"                            \
    "'job-name':'%s','batch.kubernetes.io/job-name':'%s'"

enum sweep { ALIKE, LONG_ARGUMENTS, AS_STORED, UNLIKE_REQUESTS, SWEEPS };

/* A job of one pod set that is like others must stay under 2 KiB. Each other limit is under a tenth
 * above its figure in docs/performance.md. */
static const struct {
    const char *difference;
    size_t most_bytes[3]; /* For jobs of 1, 2 and 4 pod sets. */
} sweeps[SWEEPS] = {
    [ALIKE] = {"a label", {2047, 1275, 790}},
    [LONG_ARGUMENTS] = {"2 KB of arguments", {2047, 1275, 790}},
    [AS_STORED] = {"a label, as stored and with a GPU", {2047, 1275, 790}},
    [UNLIKE_REQUESTS] = {"their requests", {7500, 4800, 3400}},
};

/* What the queues' lines and some caches take, however many jobs wait. With fewer jobs, the limits
 * allow for each one's larger share of it. */
enum { FIXED_BYTES = 220000 };

struct written {
    void *ticket;
    struct tree *workload; /* If that is what was written. */
};

struct bench {
    struct cluster cluster;
    struct cluster_listener listener;
    struct shim *shim;
    VEC(struct written) writes;
    struct map workloads; /* By name. */
    int64_t now_ms, version;
};

static struct tree *write_workload(struct bench *bench, const struct write *write)
{
    if (write->verb == VERB_PATCH) {
        struct tree *stored = must(map_get(&bench->workloads, write->name));
        merge_patch(tree_ensure(stored, "status", TREE_MAP), tree_get(write->body, "status"));
        return stored;
    }
    struct tree *created = tree_add_copy(NULL, NULL, write->body);
    struct tree *metadata = tree_get(created, "metadata");
    tree_set_text(metadata, "namespace", write->namespace);
    map_put(&bench->workloads, tree_text_at(metadata, "name"), created);
    return created;
}

static void note_write(struct cluster *cluster, const struct write *write)
{
    struct bench *bench = (struct bench *)cluster;
    VEC_PUSH(&bench->writes,
             {write->ticket, write->kind == KIND_WORKLOAD ? write_workload(bench, write) : NULL});
}

static size_t room_left(const struct cluster *cluster)
{
    return 64 - MIN(((const struct bench *)cluster)->writes.count, 64);
}

static void show(struct bench *bench, enum kind kind, struct tree *object)
{
    struct tree *metadata = tree_get(object, "metadata");
    SCOPED_TEXT char *uid = xasprintf("%036lld", (long long)++bench->version);
    if (!tree_get(metadata, "uid"))
        tree_add_text(metadata, "uid", uid);
    tree_set_int(metadata, "resourceVersion", bench->version);
    bench->listener.put(bench->listener.context, kind, object);
}

/* The text is JSON with single quotes for double ones. */
static void put(struct bench *bench, enum kind kind, char *text)
{
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    SCOPED_TREE struct tree *object = json_parse_text(text);
    show(bench, kind, object);
    free(text);
}

static void settle(struct bench *bench)
{
    for (bool is_busy = true; is_busy;) {
        is_busy = shim_step(bench->shim, bench->now_ms) <= bench->now_ms || bench->writes.count;
        VEC_EACH (written, &bench->writes) {
            if (written->workload)
                show(bench, KIND_WORKLOAD, written->workload);
            bench->listener.reply(bench->listener.context, written->ticket, 200, "");
        }
        bench->writes.count = 0;
    }
}

static void start(struct bench *bench)
{
    *bench = (struct bench){{note_write, room_left}, .now_ms = HOUR_MS};
    bench->shim = shim_new(&bench->cluster,
                           &(struct shim_options){.namespace = "monoq", .instance = "monoq"});
    bench->listener = shim_listener(bench->shim);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        bench->listener.list_end(bench->listener.context, kind);
    put(bench, KIND_FLAVOR,
        xstrdup(KUEUE_OBJECT "'kind':'ResourceFlavor','metadata':{'name':'any'}}"));
    for (int i = 0; i < QUEUES; i++) {
        put(bench, KIND_NAMESPACE, xasprintf("{'metadata':{'name':'q%d'}}", i));
        put(bench, KIND_CLUSTER_QUEUE,
            xasprintf(KUEUE_OBJECT
                      "'kind':'ClusterQueue','metadata':{'name':'q%d'},'spec':{"
                      "'namespaceSelector':{},'resourceGroups':[{'coveredResources':['cpu','nvidia."
                      "com/gpu'],"
                      "'flavors':[{'name':'any','resources':[{'name':'cpu','nominalQuota':0},"
                      "{'name':'nvidia.com/gpu','nominalQuota':0}]}]}]}}",
                      i));
        put(bench, KIND_LOCAL_QUEUE,
            xasprintf(KUEUE_OBJECT
                      "'kind':'LocalQueue','metadata':{'name':'default','namespace':'q%d'},"
                      "'spec':{'clusterQueue':'q%d'}}",
                      i, i));
    }
    settle(bench);
}

static char *new_template(const char *job, const char *labels, enum sweep sweep, int index)
{
    SCOPED_TEXT char *arguments =
        sweep == LONG_ARGUMENTS ? xasprintf("'args':['%02000d'],", index) : NULL;
    return xasprintf(TEMPLATE, job, text_or(labels, ""), text_or(arguments, ""),
                     1000 + (sweep == UNLIKE_REQUESTS ? index : 0),
                     sweep == AS_STORED ? ",'nvidia.com/gpu':'1'" : "");
}

/* Returns the size of its templates as JSON. */
static size_t put_job(struct bench *bench, enum sweep sweep, int index, int pod_sets)
{
    SCOPED_TEXT char *name = xasprintf("sweep-%05d", index);
    SCOPED_TEXT char *uid = xasprintf("j%035d", index);
    SCOPED_TEXT char *labels =
        sweep == AS_STORED && pod_sets == 1 ? xasprintf(STORED_LABELS, uid, uid, name, name) : NULL;
    SCOPED_BUFFER struct buffer spec = {0};
    if (labels)
        buffer_printf(&spec, STORED_SPEC, uid);
    size_t size = 0;
    for (int i = 0; i < pod_sets; i++) {
        SCOPED_TEXT char *template = new_template(name, labels, sweep, index * pod_sets + i);
        size += strlen(template);
        if (pod_sets == 1)
            buffer_printf(&spec, "'template':%s", template);
        else
            buffer_printf(&spec, "%s{'name':'set%d','template':{'spec':{'template':%s}}}%s",
                          i ? "," : "'replicatedJobs':[", i, template, i + 1 < pod_sets ? "" : "]");
    }
    put(bench, pod_sets == 1 ? KIND_JOB : KIND_JOB_SET,
        xasprintf("{%s'metadata':{%s'name':'%s','namespace':'q%d','uid':'%s',"
                  "'annotations':{'monoq.dev/suspension':'queued'}},'spec':{'suspend':true,%s}}",
                  labels ? "'apiVersion':'batch/v1'," : "",
                  labels ? "'labels':{'kueue.x-k8s.io/queue-name':'default'}," : "", name,
                  index % QUEUES, uid, spec.data));
    return size;
}

/* Returns how many of them say that their job waits for quota. */
static int free_workloads(struct bench *bench)
{
    int pending = 0;
    MAP_EACH (workload, &bench->workloads, struct tree) {
        const struct tree *condition =
            tree_find(tree_at(workload, "status.conditions"), "type", "QuotaReserved");
        pending += text_equal(tree_text_at(condition, "reason"), "Pending");
        tree_free(workload);
    }
    map_clear(&bench->workloads);
    return pending;
}

static size_t heap_in_use(void)
{
#ifdef __SANITIZE_ADDRESS__
    return __sanitizer_get_current_allocated_bytes();
#else
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#endif
}

/* Returns the bytes for each pod set, beyond its template. */
static size_t measure(int jobs, enum sweep sweep, int pod_sets)
{
    struct bench bench;
    start(&bench);
    size_t before = heap_in_use(), templates = 0;
    for (int i = 0; i < jobs; i++) {
        templates += put_job(&bench, sweep, i, pod_sets);
        /* Workloads that began to wait in different seconds have different conditions. */
        if (sweep == AS_STORED && (i + 1) % JOBS_A_SECOND == 0) {
            settle(&bench);
            bench.now_ms += SECOND_MS;
        }
    }
    settle(&bench);
    int pending = free_workloads(&bench);
    if (pending != jobs) {
        fprintf(stderr, "only %d of the %d jobs have a pending Workload\n", pending, jobs);
        exit(1);
    }
    size_t grown = heap_in_use() - before;
    shim_free(bench.shim);
    VEC_CLEAR(&bench.writes);
    return (grown - templates) / (size_t)jobs / (size_t)pod_sets;
}

static bool report(int jobs, enum sweep sweep, int pod_sets, size_t most_bytes)
{
    size_t bytes = measure(jobs, sweep, pod_sets);
    most_bytes += (size_t)(FIXED_BYTES / jobs - FIXED_BYTES / JOBS) / (size_t)pod_sets;
    printf("%d waiting jobs of %d pod set%s that differ in %s: %zu bytes for each pod set, beyond "
           "its template\n",
           jobs, pod_sets, plural((size_t)pod_sets), sweeps[sweep].difference, bytes);
    if (bytes > most_bytes)
        printf("That is over the limit of %zu.\n", most_bytes);
    return bytes <= most_bytes;
}

int main(int count, char **arguments)
{
    int64_t jobs = JOBS;
    if (count > 2 ||
        (count == 2 && (!text_to_int(arguments[1], &jobs) || jobs < 1 || jobs > JOBS))) {
        fprintf(stderr, "Usage: waiting [JOBS], with 1 to %d jobs\n", JOBS);
        return 2;
    }
    /* The first run fills caches that last as long as the process. */
    measure(10 * QUEUES, ALIKE, 1);
    bool holds = true;
    for (enum sweep sweep = 0; sweep < SWEEPS; sweep++) {
        for (size_t i = 0; i < ARRAY_COUNT(sweeps[sweep].most_bytes); i++)
            holds &= report((int)jobs, sweep, 1 << i, sweeps[sweep].most_bytes[i]);
    }
    return !holds;
}
