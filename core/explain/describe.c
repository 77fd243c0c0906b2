#include "core/explain/describe.h"

#include "base/text.h"
#include "core/nodes/fit.h"
#include "core/pending/unit.h"

enum { CAUSES_SHOWN_MAX = 8 };

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->nodes != b->nodes ? COMPARE(b->nodes, a->nodes) : COMPARE(a->first, b->first);
}

static void lift_holds(struct core *core, const struct node *node, const struct ask *own, int sign)
{
    LIST_EACH (other, &node->asks, struct ask, member) {
        if (other->is_hold && other->party != own->party &&
            !(own->vacancy && other->party->vacancy))
            ask_lift(core, other, sign);
    }
}

static bool has_room_but_for_holds(const struct shape *shape, const struct node *node)
{
    VEC_EACH (wanted, &shape->needs->request) {
        if (wanted->amount >
            node_free_amount(node, wanted->name) + resources_get(&node->held, wanted->name))
            return false;
    }
    return verdicts_allow(shape->verdicts, node);
}

/* A node that only others' holds keep it from, or NULL. */
static const struct node *held_node(struct core *core, const struct shape *shape,
                                    const struct ask *ask)
{
    core->work += core->fleet.sorted.count;
    VEC_EACH (node, &core->fleet.sorted) {
        if (!(*node)->hold_count || !has_room_but_for_holds(shape, *node))
            continue;
        lift_holds(core, *node, ask, 1);
        bool fits = !fit_judge(core, shape, ask, *node).cause;
        lift_holds(core, *node, ask, -1);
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

void diagnose(struct core *core, const struct shape *shape, const struct ask *ask,
              const char *before, const char *after, struct diagnosis *diagnosis)
{
    if (diagnosis->text && diagnosis->version == core->fleet.version &&
        (!diagnosis->holds_version || diagnosis->holds_version == core->fleet.holds_version))
        return;
    const struct node *held = core->parties.count ? held_node(core, shape, ask) : NULL;
    SCOPED(findings_clear) findings_t findings = {0};
    fit_survey(core, shape, ask, &findings);
    VEC_SORT(&findings, compare_findings);
    size_t count = findings.count, unexplained = core->fleet.sorted.count;
    SCOPED_BUFFER struct buffer text = {0};
    if (held)
        buffer_printf(&text, "the room on %s is held for other pods; ", held->name);
    buffer_printf(&text, "%s0/%zu nodes: %s", before, unexplained,
                  count ? "" : "the cluster has none");
    /* Held room is taken room, and another node would help just the same. */
    diagnosis->reason = WAIT_UNSCHEDULABLE;
    diagnosis->causes = 1 + (held != NULL);
    diagnosis->holds_version = held ? core->fleet.holds_version : 0;
    for (size_t i = 0; i < count; i++) {
        const struct misfit *misfit = &findings.items[i].misfit;
        const char *subject = text_or(misfit->subject, "");
        uint64_t parts[] = {misfit->cause, misfit->number, hash_bytes(subject, strlen(subject))};
        diagnosis->causes += hash_bytes(parts, sizeof parts);
        if (i >= CAUSES_SHOWN_MAX)
            continue;
        buffer_printf(&text, "%s%zu ", i ? ", " : "", findings.items[i].nodes);
        misfit_describe(misfit, shape->needs, findings.items[i].nodes, &text);
        unexplained -= findings.items[i].nodes;
    }
    if (unexplained)
        buffer_printf(&text, ", %zu for other causes", unexplained);
    if (shape->needs->request.count > 1) {
        buffer_add(&text, "; the pod needs ");
        resources_describe(&shape->needs->request, "pods", &text);
    }
    buffer_add(&text, after);
    atom_assign(&diagnosis->text, text.data);
    diagnosis->version = core->fleet.version;
}

void describe_free_room(const struct core *core, const struct shape *shape, struct buffer *out)
{
    SCOPED(resources_clear) resources_t most = {0};
    VEC_EACH (node, &core->fleet.sorted) {
        if (!verdicts_allow(shape->verdicts, *node))
            continue;
        if (!most.count)
            resources_add(&most, &shape->needs->request, -1);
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
