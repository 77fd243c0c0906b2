#include "tests/sim/audit_tenants.h"

#include "base/times.h"
#include "core/pending/state.h"
#include "shim/pods/pod.h"
#include "tests/sim/audit_jobs.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

static const struct tree *expectations(const struct network *network)
{
    static struct json_memo memo;
    return json_parse_again(&memo, scenario_note(network, "tenants"));
}

void audit_tenant_write(const struct network *network, const struct write *write)
{
    if (!text_equal(write->namespace, "good") || text_starts(text_or(write->name, ""), "monoq-"))
        return;
    const struct object_copy *job =
        kind_is_job(write->kind) ? network_find(network, write->kind, "good", write->name) : NULL;
    /* A job gives up its room if the server keeps failing the patch that resumes it. */
    if (network->now_ms < network->storm_end_ms + MINUTE_MS &&
        strstr(text_or(annotation(write->body, "monoq.dev/admission"), ""), "\"Inadmissible\""))
        return;
    if (text_equal(write->subresource, "eviction") ||
        (write->kind == KIND_POD && write->verb == VERB_DELETE) ||
        (job && is_admitted(job->tree) && audit_sets_suspend(write, true)))
        violation("%s is stopped, though it is within its guarantee", write->name);
}

void audit_tenant_quota(const struct network *network)
{
    const struct tree *expected = expectations(network);
    if (!expected)
        return;
    amount_t sum = 0;
    EACH_POD (pod, network) {
        if (is_in(pod->tree, "tenant") && node_of(pod->tree) && !annotation(pod->tree, UNCHECKED))
            sum += requested_amount(pod->tree, "cpu");
    }
    if (sum > amount_of(tree_get(expected, "max")))
        violation("the tenant gets round its max");
}

static void audit_wait(const struct network *network, const struct object_copy *waiting,
                       int64_t next_ms)
{
    int64_t since_ms = 0,
            calm_ms = network->storm_end_ms ? network->storm_end_ms + MINUTE_MS : SIM_EPOCH_MS;
    timestamp_parse(tree_text_at(waiting->tree, "metadata.creationTimestamp"), &since_ms);
    if (next_ms >
        MAX(since_ms, calm_ms) + integer_at(expectations(network), "patience") * SECOND_MS)
        violation("%s is kept from its guarantee", waiting->key);
}

void audit_tenant_instant(const struct network *network, int64_t next_ms)
{
    if (!expectations(network))
        return;
    EACH_POD (pod, network) {
        if (is_in(pod->tree, "good") && !tree_at(pod->tree, "spec.nodeName") &&
            !label(pod->tree, "monoq.dev/demand"))
            audit_wait(network, pod, next_ms);
    }
    EACH_JOB(job, kind, network)
    {
        if (is_in(job->tree, "good") && text_equal(tree_text_at(job->tree, "spec.suspend"), "true"))
            audit_wait(network, job, next_ms);
    }
}

void audit_tenant_charges(const struct network *network, const struct shim *shim)
{
    if (!expectations(network))
        return;
    EACH_POD (copy, network) {
        if (!is_in(copy->tree, "tenant") || !node_of(copy->tree))
            continue;
        const struct pod *pod = map_get(&shim->store.objects[KIND_POD], copy->key);
        const struct app *app = pod->info->footprint.app;
        if (!app || strstr(app->queue->spec.path, "good"))
            violation("the tenant's %s is charged to %s", name_of(copy->tree),
                      app ? app->queue->spec.path : "nobody");
    }
}
