#include "core/explain/describe.h"

#include "base/k8s/units.h"
#include "base/text.h"
#include "core/cycle/promise.h"

enum { CAUSES_SHOWN_MAX = 8 };

static const struct phrase {
    const char *one, *many, *rest;
} phrases[] = {
    [CAUSE_PVC] = {"waits", "wait", "for claim "},
    [CAUSE_CLAIM] = {"waits", "wait", "for "},
    [CAUSE_CORDON] = {"is", "are", "cordoned"},
    [CAUSE_TAINT] = {"has", "have", "taint "},
    [CAUSE_SELECTOR] = {"does", "do", "not match the node selector for "},
    [CAUSE_NODE_AFFINITY] = {"does", "do", "not match the node affinity"},
    [CAUSE_FEATURE] = {"does", "do", "not declare the feature "},
    [CAUSE_PORT] = {"has", "have", "a pod on host port "},
    [CAUSE_ROOM] = {"lacks", "lack", ""},
    [CAUSE_PVC_IN_USE] = {"waits", "wait", "for another pod to give up ReadWriteOncePod claim "},
    [CAUSE_VOLUME_DRIVER] = {"lacks", "lack", "the CSI driver "},
    [CAUSE_VOLUME_LIMIT] = {"is", "are", "at the volume limit of "},
    [CAUSE_VOLUME_REACH] = {"has", "have", "no volume for claim "},
    [CAUSE_TOPOLOGY_LABEL] = {"lacks", "lack", "the topology label "},
    [CAUSE_SPREAD] = {"would", "would", "break the topology spread over "},
    [CAUSE_AFFINITY] = {"does", "do", "not meet the pod affinity by "},
    [CAUSE_ANTI_AFFINITY] = {"breaks", "break", "the pod anti-affinity by "},
    [CAUSE_REPELLED] = {"breaks", "break", "another pod's anti-affinity by "},
    [CAUSE_CLAIM_ELSEWHERE] = {"cannot", "cannot", "reach the allocated devices of claim "},
    [CAUSE_CLAIM_AWAITED] = {"waits", "wait", "for other pods to leave the devices of claim "},
    [CAUSE_PLUGIN_ROOM] = {"lacks", "lack", ""},
    [CAUSE_DEVICES_OVER_CHARGE] = {"would", "would", "take more quota for request "},
    [CAUSE_NO_DEVICE] = {"has", "have", "no device that matches request "},
    [CAUSE_DEVICES_TOO_FEW] = {"has", "have", "too few devices that match request "},
    [CAUSE_DEVICE_CAPACITY] = {"has", "have",
                               "too few devices that allow the capacity of request "},
    [CAUSE_DEVICE_TAINT] = {"has", "have", "too few untainted devices for request "},
    [CAUSE_DEVICES_IN_USE] = {"has", "have", "too few free devices for request "},
    [CAUSE_DEVICE_COUNTERS] = {"has", "have", "overlapping partitions in use for request "},
    [CAUSE_DEVICE_CONSTRAINT] = {"has", "have",
                                 "no free devices that meet the constraints on request "},
    [CAUSE_DEVICES_TOO_MANY] = {"would", "would", "pass the limit of 32 devices with request "},
    [CAUSE_DEVICE_SEARCH] = {"has", "have",
                             "too many combinations of devices to search for request "},
    [CAUSE_DEVICE_POOL] = {"has", "have", "the incomplete or invalid pool "},
    [CAUSE_SELECTOR_ERROR] = {"is", "are", "ruled out by an error in a selector"},
    [CAUSE_ALL_POOL] = {"is", "are",
                        "ruled out for all devices by the incomplete or invalid pool "},
    [CAUSE_ALL_CONSTRAINT] =
        {"is", "are", "ruled out since all the devices of one node break a constraint on request "},
    [CAUSE_RESERVED] = {"is", "are", "reserved for work that has waited longer"},
    [CAUSE_FLAVOR_MISSING] = {"does not exist"},
    [CAUSE_FLAVOR_TAINT] = {"has a taint that the pod does not tolerate"},
    [CAUSE_FLAVOR_LABELS] = {"is ruled out by the pod's node selector or affinity"},
    [CAUSE_FLAVOR_DISJOINT] = {"shares no node with the flavor of its other resources"},
    [CAUSE_FLAVOR_ONLY_TOPOLOGY] = {"is only for pods that ask for a topology"},
    [CAUSE_FLAVOR_LEVEL] = {"has a topology without the level that the pod asks for"},
    [CAUSE_FLAVOR_LEVEL_ORDER] =
        {"has a topology in which the level of a slice is wider than the one around it"},
    [CAUSE_FLAVOR_NO_TOPOLOGY] = {"has no topology, and the pod asks for one"},
    [CAUSE_FLAVOR_NOT_GIVEN] = {"is not the one in which its job was admitted"},
    [CAUSE_FLAVOR_CHECKED] = {"has admission checks, which only a suspended job can wait for"},
    [CAUSE_FLAVOR_CLOSED] = {"has an admission check that is missing or inactive"},
};

static void describe_claim(const struct filter_failure *failure, const struct claims *claims,
                           struct buffer *out)
{
    const struct claim *claim = &claims->all.items[failure->number];
    if (failure->cause == CAUSE_SELECTOR_ERROR)
        buffer_printf(out, " of claim %s (%s)", claim->name, failure->subject);
    else if (failure->cause == CAUSE_DEVICE_POOL || failure->cause == CAUSE_ALL_POOL ||
             claim->rules->is_extended)
        buffer_add(out, failure->subject);
    else
        buffer_printf(out, "%s of claim %s", failure->subject, claim->name);
}

static const struct requirement *find_key(const struct selector *selector, atom_t key,
                                          enum operator_kind op)
{
    return VEC_FIND(each, &selector->requirements, each->key == key && each->op == op);
}

/* Flavors, topology and prefer-wait add to a pod's node rules. False if its own are at fault. */
static bool describe_added_rule(const struct filter_failure *failure,
                                const struct requirements *assignment, size_t nodes,
                                struct buffer *out)
{
    const struct node_rules *own = assignment->base ? assignment->base->nodes : NULL;
    const struct selector *all = &assignment->nodes->selector;
    const char *is = nodes == 1 ? "is" : "are";
    atom_t key = failure->subject;
    if (own && failure->cause == CAUSE_NODE_AFFINITY && !own->required.count) {
        buffer_printf(out, "%s not among the nodes that it prefers", is);
        return true;
    }
    if (!own || !key || failure->cause != CAUSE_SELECTOR || find_key(&own->selector, key, OP_IN))
        return false;
    const struct requirement *wanted = find_key(all, key, OP_IN);
    bool is_level = find_key(all, key, OP_EXISTS) || !assignment->flavors.count ||
                    key == assignment->topology.level;
    if (!wanted) {
        buffer_printf(out, "lack%s the topology label %.320s", nodes == 1 ? "s" : "", key);
    } else if (is_level && assignment->topology.mode) {
        buffer_printf(out, "%s outside %.320s=%s where its other pods run", is, key,
                      wanted->values.items[0]);
    } else {
        buffer_printf(out, "lack%s the flavor's label %s=%s", nodes == 1 ? "s" : "", key,
                      wanted->values.items[0]);
    }
    return true;
}

void describe_failure(const struct filter_failure *failure, const struct requirements *requirements,
                      size_t nodes, struct buffer *out)
{
    const struct phrase *phrase = &phrases[failure->cause];
    if (describe_added_rule(failure, requirements, nodes, out))
        return;
    buffer_printf(out, "%s %s", nodes == 1 ? phrase->one : phrase->many, phrase->rest);
    if (failure->cause == CAUSE_PORT)
        buffer_printf(out, "%u/", (unsigned)failure->number);
    if (failure->cause >= CAUSE_DEVICES_OVER_CHARGE && failure->cause <= CAUSE_ALL_CONSTRAINT)
        describe_claim(failure, requirements->claims, out);
    else
        buffer_add(out, text_or(failure->subject, ""));
    for (uint64_t left = failure->cause == CAUSE_ROOM ? failure->number : 0; left;
         left &= left - 1) {
        atom_t resource = requirements->request.items[__builtin_ctzll(left)].name;
        buffer_add(out, left == failure->number ? "" : " and ");
        buffer_add(out, text_equal(resource, "pods") ? "a pod slot" : resource);
    }
}

void describe_flavors(const struct requirements *assignment, struct buffer *out)
{
    size_t count = 0, shown = 0;
    VEC_EACH (entry, &assignment->flavors)
        count += labels_is_first_with_value(&assignment->flavors, entry);
    buffer_printf(out, "flavor%s", plural(count));
    VEC_EACH (entry, &assignment->flavors) {
        if (labels_is_first_with_value(&assignment->flavors, entry))
            buffer_printf(out, "%s %s", shown++ ? " and" : "", entry->value);
    }
}

/* Memory is given in the limit's unit, so that the figures of one line can be compared. */
static struct quantity_text format_against(atom_t resource, amount_t amount, amount_t max)
{
    return resource_is_bytes(resource) && max ? resource_format_beside(resource, amount, max)
                                              : resource_format(resource, amount);
}

void describe_refusal(const struct refusal *refusal, const resources_t *request, const char *who,
                      struct buffer *out)
{
    const struct account *account = refusal->account;
    const struct quota *quota = account->quota;
    atom_t resource = refusal->resource;
    if (account->kind == ACCOUNT_GROUP && text_equal(account->name, ANYONE))
        buffer_add(out, "the pool of unlisted groups in ");
    else if (account->kind != ACCOUNT_QUEUE)
        buffer_printf(out, "%s %s in ", account->kind == ACCOUNT_USER ? "user" : "group",
                      account->name);
    buffer_printf(out, "queue %s", account->queue->spec.path);
    if (!resource) {
        buffer_printf(out, " is at its max of %lld running application%s",
                      (long long)quota->max_applications, plural((size_t)quota->max_applications));
        return;
    }
    amount_t need = resources_get(request, resource), max = resources_get(&quota->max, resource);
    struct quantity_text need_text = format_against(resource, need, max),
                         max_text = format_against(resource, max, max);
    if (need != max && text_equal(need_text.text, max_text.text)) {
        need_text = resource_format(resource, need);
        max_text = resource_format(resource, max);
    }
    int size = resource_kind_size(resource);
    if (resource_flavor(resource))
        buffer_printf(out, ", in flavor %s,", resource_flavor(resource));
    if (refusal->is_reserved)
        buffer_printf(out, " holds its free %.*s for work that has waited longer", size, resource);
    else if (need > max)
        buffer_printf(
            out, " has a max of %.*s %s, and the %s alone needs %s, so waiting%s will not help",
            size, resource, max_text.text, who, need_text.text,
            resource_flavor(resource) ? " for this flavor" : "");
    else if (need && resource_is_pods(resource))
        buffer_printf(out, " has no room for %s more pod%s under its max of %s pods",
                      need_text.text, plural((size_t)(need / AMOUNT_ONE)), max_text.text);
    else if (need)
        buffer_printf(out, " has no room for %.*s %s under its max of %s", size, resource,
                      need_text.text, max_text.text);
    else
        buffer_printf(out, " is above its max of %s %s, so nothing new starts", resource,
                      max_text.text);
}

void describe_headroom(const struct refusal *refusal, const resources_t *request,
                       struct buffer *out)
{
    const struct account *account = refusal->account;
    atom_t resource = refusal->resource;
    bool spoken_for = account->running < account->quota->max_applications;
    if (resource) {
        amount_t used = resources_get(&account->usage, resource),
                 kept = resources_get(&account->idle_below, resource),
                 max = resources_get(&account->quota->max, resource), room = max - used - kept;
        buffer_printf(out, "; %s in use, %s free", format_against(resource, used, max).text,
                      format_against(resource, MAX(room, 0), max).text);
        if (kept)
            buffer_printf(out, ", %s held back by lending limits",
                          format_against(resource, kept, max).text);
        spoken_for = room >= resources_get(request, resource);
    }
    if (spoken_for && !refusal->is_reserved)
        buffer_add(out, "; what is free is for work ahead of it in line that waits for nodes");
}

/* It adds nothing if all that the amounts have is the pod's slot. */
static void describe_amounts(const char *before, const resources_t *amounts, struct buffer *out)
{
    if (amounts->count <= 1)
        return;
    buffer_add(out, before);
    resources_describe(amounts, "pods", out);
}

/* NULL unless the reason is about one of a job's several pod sets. */
static const char *pod_set_at_fault(const struct why_not *why, const struct scheduling_unit *unit)
{
    return unit_is_of_job(unit) && as_gang(unit)->pod_sets.count > 1 ? why->pod_set : NULL;
}

static void describe_progress(const struct why_not *why, const struct scheduling_unit *unit,
                              struct buffer *out)
{
    const char *pod_set = pod_set_at_fault(why, unit);
    if (why->size > 1)
        buffer_printf(out,
                      "%zu pods of the %s must start together, and there is room for %zu; for the "
                      "next pod%s%s, ",
                      why->size, unit_is_of_job(unit) ? "job" : "gang", why->placed,
                      pod_set ? " of pod set " : "", text_or(pod_set, ""));
    else if (pod_set)
        buffer_printf(out, "for pod set %s, ", pod_set);
}

/* What is left of a node's memory is seldom a round number of bytes. */
static void describe_most_free(const resources_t *most_free, struct buffer *out)
{
    SCOPED(resources_clear) resources_t rounded = {0};
    amount_t mebibyte = AMOUNT_ONE << 20;
    resources_copy(&rounded, most_free);
    VEC_EACH (entry, &rounded) {
        if (resource_is_bytes(entry->name) && entry->amount > mebibyte)
            entry->amount -= entry->amount % mebibyte;
    }
    describe_amounts("; the most free on an eligible node is ", &rounded, out);
}

/* Such as "0/40 nodes are available: 30 lack cpu, 10 have taint gpu; the pod needs cpu 4". */
static void describe_no_node(const struct why_not *why, const struct scheduling_unit *unit,
                             struct buffer *out)
{
    if (why->node)
        buffer_printf(out, "the room on %s is held for other pods; ", why->node);
    if (unit && why->requirements->flavors.count) {
        buffer_add(out, "in ");
        describe_flavors(why->requirements, out);
        buffer_add(out, ", ");
    }
    describe_progress(why, unit, out);
    size_t unexplained = why->node_count;
    buffer_printf(out, "0/%zu nodes are available: %s", unexplained,
                  why->failures.count ? "" : "the cluster has none");
    for (size_t i = 0; i < MIN(why->failures.count, CAUSES_SHOWN_MAX); i++) {
        const struct failure_count *entry = &why->failures.items[i];
        buffer_printf(out, "%s%zu ", i ? ", " : "", entry->nodes);
        describe_failure(&entry->failure, why->requirements, entry->nodes, out);
        unexplained -= entry->nodes;
    }
    if (unexplained)
        buffer_printf(out, ", %zu for other causes", unexplained);
    describe_amounts("; the pod needs ", requirements_amounts(why->requirements), out);
    describe_most_free(&why->most_free, out);
    if (why->declared) {
        buffer_printf(out, ", where its %s declares ",
                      unit_is_of_job(unit) ? "template" : "task group");
        resources_describe(&why->declared->request, "pods", out);
    }
}

/* Such as "8 pods of pod set worker must start within one zone, in slices of 4 within one rack, and
 * the best zone has room for 4". */
static void describe_no_domain(const struct why_not *why, const char *whole, struct buffer *out)
{
    const struct topology_request *request = &why->topology;
    bool is_named = !text_is_empty(why->subject), is_required = request->mode == TOPOLOGY_REQUIRED;
    buffer_printf(out, "%zu %spod%s of ", why->size, why->joins_others ? "more " : "",
                  plural(why->size));
    if (is_named || request->group)
        buffer_printf(out, "%s %s must start", is_named ? "pod set" : "the pod set group",
                      is_named ? why->subject : request->group);
    else
        buffer_printf(out, "the %s must start", whole);
    if (is_required)
        buffer_printf(out, " within %s %s%s", why->joins_others ? "the" : "one", request->level,
                      why->joins_others ? " where the others run" : "");
    VEC_EACH (layer, &request->slices)
        buffer_printf(out, "%s in slices of %lld within one %s",
                      is_required || layer > request->slices.items ? "," : "",
                      (long long)layer->size, layer->level);
    if (request->exclusive_label && request->slices.count)
        buffer_add(out, " that no other slice or job shares");
    if (is_required && !why->joins_others)
        buffer_printf(out, ", and the best %s has", request->level);
    else
        buffer_add(out, ", and there is");
    buffer_printf(out, " room for %zu%s", why->placed,
                  why->is_beside_others ? " beside the other pod sets" : "");
}

void describe_why_not(const struct why_not *why, const struct queue *queue,
                      const struct scheduling_unit *unit, struct buffer *out)
{
    const char *path = queue->spec.path, *subject = why->subject;
    const char *pod_set = pod_set_at_fault(why, unit),
               *whole = unit_is_of_job(unit) ? "job" : "gang";
    switch (why->code) {
    case WHY_NO_NODE:
        describe_no_node(why, unit, out);
        break;
    case WHY_ADMISSIONS_PAUSED:
        buffer_add(out,
                   "the pods of another job are not all Ready yet, and block_admission is set");
        break;
    case WHY_STRICT_ORDER:
        buffer_printf(out, "queue %s is strict, and an earlier pod or job in it still waits", path);
        break;
    case WHY_NO_DOMAIN:
        describe_no_domain(why, whole, out);
        break;
    case WHY_NO_NODE_TO_PREEMPT:
        buffer_add(out, "no node can take it, even with evictions; once one can, it will get its "
                        "quota by preemption");
        break;
    case WHY_NOT_COVERED:
        buffer_printf(out,
                      "queue %s has no quota for %s; drop that request, or have the queue cover it",
                      path, subject);
        break;
    case WHY_NO_FLAVOR:
        if (pod_set)
            buffer_printf(out, "no flavor of queue %s suits pod set %s: ", path, pod_set);
        else
            buffer_printf(out, "no flavor of queue %s suits the %s: ", path,
                          unit_is_of_job(unit) ? "job" : "pod");
        VEC_EACH (entry, &why->failures)
            buffer_printf(out, "%s%s %s", entry > why->failures.items ? "; " : "",
                          entry->failure.subject, phrases[entry->failure.cause].one);
        break;
    case WHY_VICTIMS_STOPPING:
        buffer_add(
            out,
            "room is held for it, and it starts once the pods in its way have stopped or moved");
        break;
    case WHY_MEMBERS_MISSING:
        buffer_printf(out, "the gang starts once all %zu of its members exist", why->size);
        break;
    case WHY_MEMBER_CANNOT_BIND:
        buffer_printf(out, "the %s's member %s cannot be bound", whole, subject);
        break;
    case WHY_GANG_TOO_LARGE:
        buffer_printf(out,
                      "the gang has %zu members, and monoq plans at most %d; lower its minimum",
                      why->size, GANG_SIZE_MAX);
        break;
    case WHY_TOO_MANY_DOMAINS:
        buffer_printf(out,
                      "the %s's members ask for more than %d separate topology domains; give "
                      "more of them the same annotations",
                      whole, GANG_DOMAINS_MAX);
        break;
    case WHY_QUEUE_STOPPED:
        buffer_printf(out, "queue %s is stopped", queue_stopped_path(queue));
        break;
    case WHY_NODE_IN_NO_FLAVOR:
        buffer_printf(out, "node %s is in no flavor in which queue %s has quota for %s", why->node,
                      path, subject);
        break;
    case WHY_NODE_RESERVED:
        buffer_printf(out, "the free %s of node %s is held for other pods", subject, why->node);
        break;
    case WHY_NONE:
    case WHY_QUOTA:
    case WHY_COUNT:
        break;
    }
}

void describe_no_choice(struct core *core, const struct footprint *pod, struct buffer *out)
{
    SCOPED(why_not_clear) struct why_not why = {0};
    SCOPED(choices_clear) choices_t none = {0};
    choices_find(&core->flavors, pod, &none, &why);
    describe_why_not(&why, pod->app->queue, NULL, out);
}

bool core_promise_is_refused(const struct promise *promise, struct buffer *out)
{
    const struct why_not *why = &promise->why_not;
    describe_why_not(why, promise->app->queue, NULL, out);
    if (why->code == WHY_QUOTA) {
        describe_refusal(&why->quota, &promise->refused_charge,
                         promise->is_increase ? "increase" : "pod", out);
        describe_headroom(&why->quota, &promise->refused_charge, out);
    }
    return why->code != WHY_NONE;
}
