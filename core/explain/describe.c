#include "core/explain/describe.h"

#include "base/text.h"
#include "core/nodes/fit.h"
#include "core/pending/unit.h"

enum { CAUSES_SHOWN_MAX = 8 };

static int compare_findings(const void *left, const void *right)
{
    const struct failure_count *a = left, *b = right;
    return a->nodes != b->nodes ? COMPARE(b->nodes, a->nodes) : COMPARE(a->first, b->first);
}

static void lift_reservations(struct core *core, const struct node *node,
                              const struct pod_info *own, int sign)
{
    LIST_EACH (other, &node->pods, struct pod_info, member) {
        if (other->is_reservation && other->unit != own->unit &&
            !(own->vacancy && other->unit->vacancy))
            pod_info_lift(core, other, sign);
    }
}

static bool has_room_but_for_reservations(const struct shape *shape, const struct node *node)
{
    VEC_EACH (wanted, &shape->requirements->request) {
        if (wanted->amount >
            node_free_amount(node, wanted->name) + resources_get(&node->reserved, wanted->name))
            return false;
    }
    return filter_cache_allow(shape->cache, node);
}

/* A node that only others' holds keep it from, or NULL. */
static const struct node *held_node(struct core *core, const struct shape *shape,
                                    const struct pod_info *pod)
{
    core->work += core->nodes.sorted.count;
    VEC_EACH (node, &core->nodes.sorted) {
        if (!(*node)->reservation_count || !has_room_but_for_reservations(shape, *node))
            continue;
        lift_reservations(core, *node, pod, 1);
        bool fits = !fit_judge(core, shape, pod, *node).cause;
        lift_reservations(core, *node, pod, -1);
        if (fits)
            return *node;
    }
    return NULL;
}

void diagnosis_say(struct diagnosis *diagnosis, enum wait_reason reason, const char *text)
{
    atom_assign(&diagnosis->text, text);
    diagnosis->reason = reason;
    diagnosis->causes = hash_bytes(text, strlen(text));
    diagnosis->version = UINT64_MAX;
}

void diagnose(struct core *core, const struct shape *shape, const struct pod_info *pod,
              const char *before, const char *after, struct diagnosis *diagnosis)
{
    if (diagnosis->text && diagnosis->version == core->nodes.version &&
        (!diagnosis->reservations_version ||
         diagnosis->reservations_version == core->nodes.reservations_version))
        return;
    const struct node *reserved = core->units.count ? held_node(core, shape, pod) : NULL;
    SCOPED(failure_counts_clear) failure_counts_t failures = {0};
    fit_count_failures(core, shape, pod, &failures);
    VEC_SORT(&failures, compare_findings);
    size_t count = failures.count, unexplained = core->nodes.sorted.count;
    SCOPED_BUFFER struct buffer text = {0};
    if (reserved)
        buffer_printf(&text, "the room on %s is held for other pods; ", reserved->name);
    buffer_printf(&text, "%s0/%zu nodes: %s", before, unexplained,
                  count ? "" : "the cluster has none");
    /* Held room is taken room, and another node would help just the same. */
    diagnosis->reason = WAIT_UNSCHEDULABLE;
    diagnosis->causes = 1 + (reserved != NULL);
    diagnosis->reservations_version = reserved ? core->nodes.reservations_version : 0;
    for (size_t i = 0; i < count; i++) {
        const struct filter_failure *failure = &failures.items[i].failure;
        const char *subject = text_or(failure->subject, "");
        uint64_t parts[] = {failure->cause, failure->number, hash_bytes(subject, strlen(subject))};
        diagnosis->causes += hash_bytes(parts, sizeof parts);
        if (i >= CAUSES_SHOWN_MAX)
            continue;
        buffer_printf(&text, "%s%zu ", i ? ", " : "", failures.items[i].nodes);
        filter_failure_describe(failure, shape->requirements, failures.items[i].nodes, &text);
        unexplained -= failures.items[i].nodes;
    }
    if (unexplained)
        buffer_printf(&text, ", %zu for other causes", unexplained);
    if (shape->requirements->request.count > 1) {
        buffer_add(&text, "; the pod needs ");
        resources_describe(&shape->requirements->request, "pods", &text);
    }
    buffer_add(&text, after);
    atom_assign(&diagnosis->text, text.data);
    diagnosis->version = core->nodes.version;
}

void describe_free_room(const struct core *core, const struct shape *shape, struct buffer *out)
{
    SCOPED(resources_clear) resources_t most = {0};
    VEC_EACH (node, &core->nodes.sorted) {
        if (!filter_cache_allow(shape->cache, *node))
            continue;
        if (!most.count)
            resources_add(&most, &shape->requirements->request, -1);
        VEC_EACH (entry, &most)
            entry->amount = MAX(entry->amount, node_free_amount(*node, entry->name));
    }
    if (most.count > 1) {
        buffer_add(out, "; the most free on an eligible node is ");
        resources_describe(&most, "pods", out);
    }
}

static void describe_account(const struct account *account, struct buffer *out)
{
    if (account->kind == ACCOUNT_GROUP && text_equal(account->name, ANYONE))
        buffer_add(out, "the pool of unlisted groups in ");
    else if (account->kind != ACCOUNT_QUEUE)
        buffer_printf(out, "%s %s in ", account->kind == ACCOUNT_USER ? "user" : "group",
                      account->name);
    buffer_printf(out, "queue %s", account->queue->spec.path);
}

void describe_refusal(const struct refusal *refusal, const resources_t *request, const char *who,
                      struct buffer *out)
{
    const struct quota *quota = refusal->account->quota;
    atom_t resource = refusal->resource;
    describe_account(refusal->account, out);
    if (!resource) {
        buffer_printf(out, " is at its max of %lld running application%s",
                      (long long)quota->max_applications, plural((size_t)quota->max_applications));
        return;
    }
    amount_t need = resources_get(request, resource), max = resources_get(&quota->max, resource);
    struct quantity_text need_text = resource_format(resource, need),
                         max_text = resource_format(resource, max);
    int size = resource_kind_size(resource);
    if (resource_flavor(resource))
        buffer_printf(out, ", in flavor %s,", resource_flavor(resource));
    if (refusal->claimed)
        buffer_printf(out, " holds its free %.*s for the first in line of a strict queue", size,
                      resource);
    else if (need > max)
        buffer_printf(
            out, " has a max of %.*s %s, and the %s alone needs %s; ask for less or raise the max",
            size, resource, max_text.text, who, need_text.text);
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
                 room = resources_get(&account->quota->max, resource) - used - kept;
        buffer_printf(out, "; %s in use, %s free", resource_format(resource, used).text,
                      resource_format(resource, room).text);
        if (kept)
            buffer_printf(out, ", %s not lent by its queues", resource_format(resource, kept).text);
        spoken_for = room >= resources_get(request, resource);
    }
    if (spoken_for)
        buffer_add(out, "; the rest is for pods ahead that wait for nodes");
}
