#include "base/text.h"
#include "shim/report/explain_usage.h"

#define ROOM "Room"
#define STRANDED "Stranded accelerators"
#define DEVICES "Devices"
#define RULES "Taints and labels"
#define PODS "Pods"
#define WAITING "Waiting pods"
#define WAITING_JOBS "Waiting jobs"

enum { PODS_LISTED_MAX = 250 };

struct residents {
    atom_t node;
    VEC(struct pod_view) pods;
};

static void note_resident(const struct pod_view *pod, void *context)
{
    struct residents *residents = context;
    if (pod->node == residents->node)
        VEC_PUSH(&residents->pods, *pod);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct pod_view *)a)->key, ((const struct pod_view *)b)->key);
}

static void add_pods(struct explanation *explanation, const struct node_view *node)
{
    struct residents residents = {node->name};
    shim_each_pod(explanation->query->shim, explanation->query->visibility, note_resident,
                  &residents);
    VEC_SORT(&residents.pods, compare_keys);
    size_t listed = MIN(residents.pods.count, PODS_LISTED_MAX);
    for (size_t i = 0; i < listed; i++) {
        const struct pod_view *pod = &residents.pods.items[i];
        SCOPED_BUFFER struct buffer request = {0};
        resources_describe(pod->request, "pods", &request);
        SCOPED_TEXT char *text =
            xasprintf("takes %s, %s %s%s.", text_or(request.data, "no resources"),
                      pod->queue ? "in" : "for", text_or(pod->queue, "another scheduler"),
                      pod->is_being_evicted ? ", and is evicted"
                                            : (pod->is_terminating ? ", and is stopping" : ""));
        explanation_add_about(explanation, PODS, (struct link){"pod", pod->namespace, pod->name},
                              text);
    }
    if (node->pods > listed)
        explanation_add(explanation, PODS, NO_LINK, "%zu more are not shown.", node->pods - listed);
    VEC_CLEAR(&residents.pods);
}

static void add_spec(struct explanation *explanation, const struct node_view *node)
{
    explanation_add_node_usage(explanation, ROOM, node);
    VEC_EACH (taint, &node->spec->taints)
        explanation_add(explanation, RULES, NO_LINK, "Taint %s%s%s", taint->key,
                        text_is_empty(taint->value) ? "" : "=", text_or(taint->value, ""));
    VEC_EACH (label, &node->spec->labels)
        explanation_add(explanation, RULES, NO_LINK, "Label %s=%s", label->key, label->value);
}

/* Two decimals at most, since a mean has any number. */
static double rounded(amount_t amount)
{
    amount_t hundredths = MAX((amount + 5) / 10, 1);
    return amount_to_double(hundredths) / 100;
}

static void add_cause(struct explanation *explanation, const struct resource *cause)
{
    double amount = rounded(cause->amount);
    if (text_equal(cause->name, STRANDED_BY_SIZE))
        explanation_add(explanation, STRANDED, NO_LINK,
                        "%g by size: too few are left here for larger pods.", amount);
    else if (text_equal(cause->name, STRANDED_BY_RULES))
        explanation_add(explanation, STRANDED, NO_LINK,
                        "%g by the node's labels, taints or cordon, which keep off every pod that "
                        "asks for them.",
                        amount);
    else
        explanation_add(explanation, STRANDED, NO_LINK,
                        "%g by %s: the node has too little left for pods that ask for them.",
                        amount, cause->name);
}

static void add_stranded(struct explanation *explanation, const char *node)
{
    SCOPED(stranded_list_clear)
    stranded_list_t list = core_stranded(explanation->query->shim->core, node);
    VEC_EACH (each, &list) {
        if (each->total)
            explanation_add(explanation, STRANDED, NO_LINK,
                            "Of %s, %g of the %g free %s stranded, on average over the pods that "
                            "run and wait:",
                            each->accelerator, rounded(each->total), rounded(each->free),
                            each->total == AMOUNT_ONE ? "is" : "are");
        else if (each->free)
            explanation_add(explanation, STRANDED, NO_LINK,
                            "Of %s, none of the %g free is stranded.", each->accelerator,
                            rounded(each->free));
        VEC_EACH (cause, &each->by_cause)
            add_cause(explanation, cause);
    }
}

static void add_note(const struct note *note, void *context)
{
    static const char *const of_pods[TOPIC_COUNT] = {[TOPIC_NODES] = ROOM, [TOPIC_LINE] = WAITING},
                             *const of_jobs[TOPIC_COUNT] = {
                                 [TOPIC_NODES] = ROOM, [TOPIC_LINE] = WAITING_JOBS};
    struct explanation *explanation = context;
    explanation->titles = as_job(note->pod) ? of_jobs : of_pods;
    /* Why it does not fit would name its claims and pod sets. */
    const struct pod *waiter = note->topic == TOPIC_LINE ? note->pod : NULL;
    struct note shown = *note;
    if (waiter && !visibility_includes(explanation->query->visibility, waiter->object.namespace))
        shown.text = "waits.";
    explanation_add_note(&shown, explanation);
}

static const char *state_of(const struct node_spec *spec)
{
    if (spec->is_unreachable)
        return spec->cordon.count ? "NotReady and cordoned" : "NotReady";
    return spec->cordon.count ? "Cordoned" : "Schedulable";
}

struct tree *explain_node(const struct explain_query *query, const char *name)
{
    struct node_view node;
    if (!core_find_node(query->shim->core, name, &node))
        return NULL;
    struct explanation explanation = explanation_begin(
        query, NODE_LINK(name),
        WORDS(ROOM, STRANDED, DEVICES, WAITING_JOBS, WAITING, PODS, RULES, DECISIONS_TITLE));
    explanation_summarise(&explanation, "%s, with %zu pod%s%s", state_of(node.spec), node.pods,
                          plural(node.pods), node.reservations ? " and room held for more" : "");
    add_spec(&explanation, &node);
    add_stranded(&explanation, name);
    explanation_add_devices(&explanation, DEVICES, node.spec->devices);
    core_explain_node(query->shim->core, name, add_note, &explanation);
    add_pods(&explanation, &node);
    explanation_add_decisions(&explanation, NODE_LINK(name));
    return explanation_end(&explanation);
}
