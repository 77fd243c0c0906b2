/* Fuzzes the configuration readers. A policy either loads or has an error, and one that loads can
 * schedule. */
#include "base/doc/yaml.h"
#include "base/text.h"
#include "shim/decode/naming.h"
#include "tests/fuzz/fuzz.h"

enum { QUEUES_TRIED_MAX = 4 };

static void submit(struct simulation *simulation, enum kind kind, const char *text,
                   const char *queue)
{
    struct faults *faults = &simulation->inputs.faults;
    struct tree *object = yaml_read_one(text, 1, faults);
    if (queue)
        tree_set_text(tree_ensure(object, "metadata.annotations", TREE_MAP), YUNIKORN "queue",
                      queue);
    sim_add(simulation->sim, kind, object, shim_check, faults);
}

static void schedule(const conf_sources_t *sources, const struct policy *policy)
{
    SCOPED(simulation_clear) struct simulation simulation;
    simulation_init(&simulation);
    conf_sources_extend(&simulation.inputs.sources, sources);
    submit(&simulation, KIND_NODE,
           "{apiVersion: v1, kind: Node, metadata: {name: n1},"
           " status: {capacity: {cpu: 5, memory: 8Gi, pods: 9}}}",
           NULL);
    size_t count = policy->core.queues.count;
    for (size_t i = 0; i < MIN(count, QUEUES_TRIED_MAX); i++) {
        SCOPED_TEXT char *pod =
            xasprintf("{apiVersion: v1, kind: Pod, metadata: {name: p%zu}, spec: {containers:"
                      " [{name: c, image: i, resources: {requests: {cpu: 2}}}]}}",
                      i);
        submit(&simulation, KIND_POD, pod, policy->core.queues.items[count - 1 - i].path);
    }
    REQUIRE(!simulation.inputs.faults.errors);
    cluster_run(&simulation, 4);
    REQUIRE(shim_is_ready(simulation.shim));
    simulation_conclude(&simulation);
}

static void load(const conf_sources_t *sources)
{
    /* The sources are copied, since readers change the case of keys in place. */
    SCOPED(conf_sources_clear) conf_sources_t copy = {0};
    SCOPED(faults_clear) struct faults faults = {0};
    conf_sources_extend(&copy, sources);
    struct policy *policy = policy_load(&copy, &(struct policy_defaults){0}, &faults);
    REQUIRE(!policy == (faults.errors > 0));
    if (policy)
        schedule(sources, policy);
    policy_free(policy);
}

static void load_document(const char *text, enum dialect dialect)
{
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    SCOPED(faults_clear) struct faults faults = {.file = "input"};
    struct tree *document = yaml_read_one(text, 1, &faults);
    bool is_read = dialect != DIALECT_HOPSWORKS || conf_is_hopsworks_values(document);
    conf_add(&sources, faults.file, dialect, document, ORIGIN_FILE);
    if (sources.count && is_read && !faults.errors)
        load(&sources);
}

void fuzz_native(const char *text, size_t size UNUSED)
{
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    SCOPED(faults_clear) struct faults faults = {.file = "monoq.conf"};
    conf_add_native(&sources, text, 1, &faults);
    REQUIRE(!sources.count == (faults.errors > 0));
    if (sources.count)
        load(&sources);
}

void fuzz_yunikorn(const char *text, size_t size UNUSED)
{
    load_document(text, DIALECT_YUNIKORN);
}

void fuzz_descheduler(const char *text, size_t size UNUSED)
{
    load_document(text, DIALECT_DESCHEDULER);
}

void fuzz_hopsworks(const char *text, size_t size UNUSED)
{
    load_document(text, DIALECT_HOPSWORKS);
}

/* The input is read as a file of --config: peers' settings, values, releases and kustomizations. */
void fuzz_peers(const char *text, size_t size)
{
    SCOPED(inputs_clear) struct inputs inputs = {0};
    SCOPED(atoms_clear) atoms_t paths = {0};
    atoms_add(&paths, "-");
    outside_set_input(text, size);
    inputs_read(&inputs, &paths);
    if (inputs.sources.count && !inputs.faults.errors)
        load(&inputs.sources);
}

/* The input is read as a cluster's objects, of which a bad one deactivates only itself. */
void fuzz_kueue(const char *text, size_t size UNUSED)
{
    SCOPED(documents_clear) documents_t documents = {0};
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    if (!documents_read(text, &documents))
        return;
    VEC_EACH (document, &documents) {
        bool is_queue = conf_is_queue_object(*document);
        if (is_queue || conf_is_kueue_object(*document))
            conf_add(&sources, NULL, is_queue ? DIALECT_QUEUE : DIALECT_KUEUE,
                     tree_add_copy(NULL, NULL, *document), ORIGIN_CLUSTER);
    }
    if (sources.count)
        load(&sources);
}
