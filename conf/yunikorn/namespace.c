/* Reads YuniKorn's quota annotations on namespaces. Unlike queues.yaml, they use Kubernetes'
 * resource names. */
#include "base/doc/json.h"
#include "base/text.h"
#include "conf/common/draft.h"

#define PREFIX "yunikorn.apache.org/namespace."

static bool read_amount(struct faults *faults, const struct tree *at, const char *name,
                        const char *text, resources_t *out)
{
    amount_t amount = 0;
    struct error err;
    if (!quantity_parse(text_or(text, ""), &amount, &err)) {
        fault_warn(faults, at, "is ignored: %s", err.text);
        return false;
    }
    resources_set(out, name, amount);
    return true;
}

static void read_json(struct faults *faults, const struct tree *at, resources_t *out)
{
    const char *text = tree_text(at);
    if (text_is_empty(text))
        return;
    SCOPED_TREE struct tree *amounts = json_parse_text(text);
    bool ok = tree_is(amounts, TREE_MAP) && tree_count(amounts) <= FIELD_RESOURCES_MAX;
    if (!ok)
        fault_warn(faults, at,
                   "is ignored; write JSON such as {\"cpu\": \"4\", \"memory\": \"8Gi\"}");
    TREE_EACH (entry, amounts)
        ok = ok && read_amount(faults, at, entry->key, tree_text(entry), out);
    if (!ok) {
        resources_clear(out);
        return;
    }
    /* Part of a limit is safer than none. Quantities have no braces, so the first one is the end.
     */
    const char *rest = strchr(text, '}') + 1;
    if (rest[strspn(rest, " \t\r\n")])
        fault_warn(faults, at, "has text after its first }, which is ignored; write one object");
}

void conf_read_namespace_quota(struct faults *faults, const struct tree *annotations,
                               struct quota *quota)
{
    const struct tree *max = tree_get(annotations, PREFIX "quota");
    const struct tree *cpu = tree_get(annotations, PREFIX "max.cpu"),
                      *memory = tree_get(annotations, PREFIX "max.memory");
    read_json(faults, max, &quota->max);
    if (!max && cpu)
        read_amount(faults, cpu, "cpu", tree_text(cpu), &quota->max);
    if (!max && memory)
        read_amount(faults, memory, "memory", tree_text(memory), &quota->max);
    if (quota->max.count && !resources_any_positive(&quota->max)) {
        fault_warn(faults, max ? max : annotations,
                   "is all zero, which monoq reads as no limit, as YuniKorn does");
        resources_clear(&quota->max);
    }
    read_json(faults, tree_get(annotations, PREFIX "guaranteed"), &quota->guaranteed);

    const struct tree *applications = tree_get(annotations, PREFIX "maxApps");
    int64_t count = 0;
    if (applications && (!text_to_int(text_or(tree_text(applications), ""), &count) || count <= 0))
        fault_warn(faults, applications, "is ignored; write a whole number above 0");
    quota->max_applications = MAX(count, 0);
}
