#include "tests/sim/actors.h"

#include "base/k8s/field.h"
#include "base/timers.h"
#include "base/times.h"
#include "shim/admission/admission.h"
#include "tests/sim/audit_tenants.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

static int64_t time_of(const struct tree *act)
{
    return act ? SIM_EPOCH_MS + integer_at(act, "at") * SECOND_MS : NEVER;
}

/* One of the pods that run, of those that another scheduler is to bind, or of the Workloads. */
static const struct tree *pick(const struct network *network, const struct tree *act)
{
    const char *among = tree_text_at(act, "among"), *namespace = tree_text_at(act, "namespace");
    bool is_workload = text_equal(among, "workloads");
    SCOPED_VEC VEC(const struct tree *) found = {0};
    LIST_EACH (each, &network->truth[is_workload ? KIND_WORKLOAD : KIND_POD], struct object_copy,
               link) {
        const struct tree *object = each->tree;
        bool suits = text_equal(among, "running")
                         ? is_healthy(object)
                         : is_workload || (is_foreign(object) && !tree_at(object, "spec.nodeName"));
        if (suits && (!namespace || is_in(object, namespace)))
            VEC_PUSH(&found, object);
    }
    return found.count ? found.items[integer_at(act, "pick") % found.count] : NULL;
}

/* Its kubelet would reject a pod that does not fit. */
static bool fits(const struct network *network, const struct tree *pod, const char *name)
{
    const struct object_copy *node = network_find(network, KIND_NODE, NULL, name);
    return node && has_room_for(network, node->tree, pod, "cpu") &&
           has_room_for(network, node->tree, pod, "pods");
}

/* Returns the webhook's response, which the caller frees. */
static struct tree *ask(struct shim *webhook, const struct tree *object, const struct tree *old,
                        bool validates)
{
    SCOPED_TREE struct tree *request = tree_add_map(NULL, NULL);
    struct tree *response = tree_add_map(NULL, NULL);
    tree_add_copy(request, "namespace", tree_at(object, "metadata.namespace"));
    tree_add_text(tree_add_map(request, "userInfo"), "username", TENANT_USER);
    tree_add_copy(request, "object", object);
    tree_add_copy(request, "oldObject", old);
    struct admission_options options = {&(atoms_t){0}, .is_last_try = true, .validates = validates};
    if (!shim_admit(webhook, request, &options, response))
        violation("the webhook never answers for %s", name_of(object));
    return response;
}

static bool is_allowed(struct shim *webhook, const struct tree *object, const struct tree *old)
{
    SCOPED_TREE struct tree *response = ask(webhook, object, old, true);
    return text_equal(tree_text_at(response, "allowed"), "true");
}

/* The audits must know which pods monoq could not foresee, and which it could not refuse. */
static void mark(struct tree *object, const struct shim *webhook)
{
    struct tree *annotations = tree_ensure(object, "metadata.annotations", TREE_MAP);
    tree_set_text(annotations, BYPASSES, "true");
    if (!webhook)
        tree_set_text(annotations, UNCHECKED, "true");
}

/* An API server takes even a pod that the readers of files would refuse. */
static void submit(struct actors *actors, const struct tree *act, struct shim *webhook)
{
    const struct tree *pod = tree_get(act, "pod");
    SCOPED_TREE struct tree *response = webhook ? ask(webhook, pod, NULL, false) : NULL;
    actors->was_unwarned = webhook != NULL;
    TREE_EACH (warning, tree_get(response, "warnings"))
        actors->was_unwarned &= !strstr(warning->text, tree_text_at(act, "words"));
    network_write_as_other(actors->network, VERB_CREATE, KIND_POD, pod, NULL, pod);
}

static void create(struct network *network, const struct tree *act, struct shim *webhook)
{
    SCOPED_TREE struct tree *pod = tree_add_copy(NULL, NULL, tree_get(act, "pod"));
    mark(pod, webhook);
    if (fits(network, pod, tree_text_at(pod, "spec.nodeName")) &&
        (!webhook || is_allowed(webhook, pod, NULL)))
        network_write_as_other(network, VERB_CREATE, KIND_POD, pod, NULL, pod);
}

static void bind(struct network *network, const struct tree *act, const struct tree *pod,
                 struct shim *webhook)
{
    SCOPED_TREE struct tree *binding = tree_add_map(NULL, NULL);
    tree_add_text(binding, "apiVersion", "v1");
    tree_add_text(binding, "kind", "Binding");
    struct tree *metadata = tree_add_map(binding, "metadata");
    for (const char *const *key = WORDS("namespace", "name", "uid"); *key; key++)
        tree_add_copy(metadata, *key, tree_get(tree_get(pod, "metadata"), *key));
    tree_add_copy(tree_add_map(binding, "target"), "name", tree_get(act, "node"));
    mark(binding, webhook);
    if (fits(network, pod, tree_text_at(act, "node")) &&
        (!webhook || is_allowed(webhook, binding, NULL)))
        network_write_as_other(network, VERB_CREATE, KIND_POD, pod, "binding", binding);
}

static void resize(struct network *network, const struct tree *act, const struct tree *old,
                   struct shim *webhook)
{
    SCOPED_TREE struct tree *pod = tree_add_copy(NULL, NULL, old);
    tree_set_copy(tree_ensure((struct tree *)container_of(pod), "resources.requests", TREE_MAP),
                  "cpu", tree_get(act, "cpu"));
    mark(pod, webhook);
    if (webhook && !is_allowed(webhook, pod, old))
        return;
    SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
    tree_add_copy(tree_add_map(patch, "spec"), "containers", tree_at(pod, "spec.containers"));
    mark(patch, webhook);
    network_write_as_other(network, VERB_PATCH, KIND_POD, pod, NULL, patch);
}

/* The embedded cluster keeps no generation for a Workload, so this counts it. */
static void edit_workload(struct network *network, const struct tree *act, const struct tree *old)
{
    SCOPED_TREE struct tree *patch = tree_add_copy(NULL, NULL, tree_get(act, "patch"));
    tree_add_int(tree_add_map(patch, "metadata"), "generation",
                 integer_at(old, "metadata.generation") + 1);
    network_write_as_other(network, VERB_PATCH, KIND_WORKLOAD, old, NULL, patch);
}

static void perform(struct actors *actors, const struct tree *act, struct shim *webhook)
{
    struct network *network = actors->network;
    const char *verb = tree_text_at(act, "verb");
    const struct tree *target = tree_get(act, "among") ? pick(network, act) : NULL;
    if (text_equal(verb, "create"))
        create(network, act, webhook);
    else if (text_equal(verb, "submit"))
        submit(actors, act, webhook);
    else if (!target)
        return;
    else if (text_equal(verb, "bind"))
        bind(network, act, target, webhook);
    else if (text_equal(verb, "resize"))
        resize(network, act, target, webhook);
    else if (text_equal(tree_text_at(act, "among"), "workloads"))
        edit_workload(network, act, target);
    else
        network_write_as_other(network, VERB_PATCH, KIND_POD, target, NULL, tree_get(act, "patch"));
}

/* A finalizer keeps a deleted pod, but its kubelet still stops it when its grace period is over. */
static int64_t stop_ms(const struct tree *pod)
{
    int64_t at_ms = NEVER;
    if (tree_at(pod, "metadata.finalizers") && node_of(pod) && !is_healthy(pod))
        timestamp_parse(tree_text_at(pod, "metadata.deletionTimestamp"), &at_ms);
    return at_ms;
}

static const struct object_copy *first_to_stop(const struct actors *actors)
{
    static const struct object_copy *first;
    static uint64_t seen;
    if (!actors->has_finalizers || !network_has_changed(actors->network, KIND_POD, &seen))
        return first;
    first = NULL;
    EACH_POD (pod, actors->network)
        first = stop_ms(pod->tree) < (first ? stop_ms(first->tree) : NEVER) ? pod : first;
    return first;
}

static void stop_finalized_pod(const struct actors *actors)
{
    const struct object_copy *pod = first_to_stop(actors);
    if (!pod || stop_ms(pod->tree) > actors->network->now_ms)
        return;
    SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(patch, "status"), "phase", "Failed");
    network_write_as_other(actors->network, VERB_PATCH, KIND_POD, pod->tree, NULL, patch);
}

void actors_act(struct actors *actors, struct shim *webhook)
{
    struct network *network = actors->network;
    if (!actors->script) {
        sim_deliver(network->sim);
        actors->script = json_parse_text(text_or(scenario_note(network, "acts"), "[]"));
        actors->next_act = tree_first(actors->script);
        actors->has_finalizers = scenario_note(network, "tenants");
    }
    for (; time_of(actors->next_act) <= network->now_ms;
         actors->next_act = actors->next_act->next) {
        sim_deliver(network->sim);
        if (webhook)
            shim_catch_up(webhook, network->now_ms);
        uint64_t before = network->placed_version;
        perform(actors, actors->next_act, webhook);
        if (network->placed_version != before && webhook && !tree_get(actors->next_act, "patch"))
            audit_tenant_quota(network);
    }
    stop_finalized_pod(actors);
    check_controller_answer(actors);
}

int64_t actors_next_ms(const struct actors *actors)
{
    const struct object_copy *pod = first_to_stop(actors);
    return MIN(MIN(time_of(actors->next_act), pod ? stop_ms(pod->tree) : NEVER),
               check_controller_next_ms(actors->network));
}

void actors_clear(struct actors *actors)
{
    tree_free(actors->script);
    tree_free(actors->approvals);
}
