/* Measures the heap that the scheduler takes for jobs that wait. The cluster here keeps nothing,
 * and only shows the scheduler the Workloads that it creates, so all that grows is the scheduler's.
 */
#include <malloc.h>
#include <stdio.h>

#include "base/doc/json.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/shim.h"

enum { JOBS = 15000, QUEUES = 30 };

#define KUEUE_OBJECT "{'apiVersion':'kueue.x-k8s.io/v1beta2',"
#define TEMPLATE                                                                                   \
    "{'metadata':{'labels':{'run':'%1$s'}},'spec':{'schedulerName':'monoq','containers':"          \
    "[{'name':'main','image':'pause','resources':{'requests':{'cpu':'1'}}}]}}"

struct answer {
    void *ticket;
    enum kind kind;
    struct tree *created;
};

struct bench {
    struct cluster cluster;
    struct cluster_listener listener;
    struct shim *shim;
    VEC(struct answer) answers;
    int64_t now_ms, version;
};

static void note_write(struct cluster *cluster, const struct write *write)
{
    bool is_shown = write->verb == VERB_CREATE && write->kind < KIND_WATCHED_COUNT;
    VEC_PUSH(
        &((struct bench *)cluster)->answers,
        {write->ticket, write->kind, is_shown ? tree_add_copy(NULL, NULL, write->body) : NULL});
}

static size_t room_left(const struct cluster *cluster)
{
    return 64 - MIN(((const struct bench *)cluster)->answers.count, 64);
}

static void show(struct bench *bench, enum kind kind, struct tree *object)
{
    struct tree *metadata = tree_get(object, "metadata");
    SCOPED_TEXT char *uid = xasprintf("%036lld", (long long)++bench->version);
    tree_set_text(metadata, "uid", uid);
    tree_set_int(metadata, "resourceVersion", bench->version);
    bench->listener.put(bench->listener.context, kind, object);
    tree_free(object);
}

/* The text is JSON with single quotes, which json-c takes. */
static void put(struct bench *bench, enum kind kind, char *text)
{
    show(bench, kind, json_parse_text(text));
    free(text);
}

static void settle(struct bench *bench)
{
    for (bool is_busy = true; is_busy;) {
        is_busy = shim_step(bench->shim, bench->now_ms) <= bench->now_ms || bench->answers.count;
        VEC_EACH (answer, &bench->answers) {
            if (answer->created)
                show(bench, answer->kind, answer->created);
            bench->listener.reply(bench->listener.context, answer->ticket, 200, "");
        }
        bench->answers.count = 0;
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
            xasprintf(
                KUEUE_OBJECT
                "'kind':'ClusterQueue','metadata':{'name':'q%d'},'spec':{"
                "'namespaceSelector':{},'resourceGroups':[{'coveredResources':['cpu'],'flavors':"
                "[{'name':'any','resources':[{'name':'cpu','nominalQuota':0}]}]}]}}",
                i));
        put(bench, KIND_LOCAL_QUEUE,
            xasprintf(KUEUE_OBJECT
                      "'kind':'LocalQueue','metadata':{'name':'default','namespace':'q%d'},"
                      "'spec':{'clusterQueue':'q%d'}}",
                      i, i));
    }
    settle(bench);
}

/* Returns the size of its templates as JSON. */
static size_t put_job(struct bench *bench, int index, int pod_sets)
{
    SCOPED_TEXT char *name = xasprintf("sweep-%05d", index);
    SCOPED_TEXT char *template = xasprintf(TEMPLATE, name);
    SCOPED_BUFFER struct buffer spec = {0};
    if (pod_sets == 1)
        buffer_printf(&spec, "'template':%s", template);
    for (int i = 0; pod_sets > 1 && i < pod_sets; i++)
        buffer_printf(&spec, "%s{'name':'set%d','template':{'spec':{'template':%s}}}%s",
                      i ? "," : "'replicatedJobs':[", i, template, i + 1 < pod_sets ? "" : "]");
    put(bench, pod_sets == 1 ? KIND_JOB : KIND_JOB_SET,
        xasprintf(
            "{'metadata':{'name':'%s','namespace':'q%d','annotations':{'monoq.dev/suspension':"
            "'queued'}},'spec':{'suspend':true,%s}}",
            name, index % QUEUES, spec.data));
    return strlen(template) * (size_t)pod_sets;
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void measure(int pod_sets)
{
    struct bench bench;
    start(&bench);
    size_t before = heap_in_use(), templates = 0;
    for (int i = 0; i < JOBS; i++)
        templates += put_job(&bench, i, pod_sets);
    settle(&bench);
    printf("%d waiting jobs of %d pod set%s: %zu bytes for each pod set, beyond its template\n",
           JOBS, pod_sets, plural((size_t)pod_sets),
           (heap_in_use() - before - templates) / JOBS / (size_t)pod_sets);
    shim_free(bench.shim);
    VEC_CLEAR(&bench.answers);
}

int main(void)
{
    for (int pod_sets = 1; pod_sets <= 4; pod_sets *= 2)
        measure(pod_sets);
    return 0;
}
