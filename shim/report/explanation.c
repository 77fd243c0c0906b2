#include "shim/report/explanation.h"

#include <ctype.h>

#include "base/text.h"
#include "shim/config/config.h"
#include "shim/report/workload_kind.h"

const char *const wait_titles[TOPIC_COUNT] = {
    [TOPIC_QUOTA] = "Quota", [TOPIC_LINE] = "Place in line",
    [TOPIC_NODES] = "Nodes", [TOPIC_PREEMPTION] = "Preemption",
    [TOPIC_MOVES] = "Moves", [TOPIC_ADVICE] = ADVICE_TITLE,
};

struct link link_to(enum kind kind, const char *namespace, const char *name)
{
    return kind == KIND_POD ? (struct link){"pod", namespace, name}
                            : (struct link){kinds[kind].name, namespace, name, kind};
}

struct link object_link(const struct object *object)
{
    return link_to(object->kind, object->namespace, object->name);
}

void link_write(struct tree *map, struct link link)
{
    SCOPED_TEXT char *spelling = link.workload ? workload_kind_spell(link.workload) : NULL;
    tree_add_text(map, "kind", text_or(spelling, link.kind));
    tree_add_text(map, "namespace", link.namespace);
    tree_add_text(map, "name", link.name);
}

char *shim_describe_bad_config(const struct shim *shim, const struct visibility *visibility)
{
    if (!shim->config_fault)
        return NULL;
    /* The fault may quote another tenant's queue or user. */
    bool is_shown = !visibility || visibility->sees_all;
    return config_describe_refusal(shim,
                                   is_shown ? shim->config_fault : "an administrator is shown why");
}

struct explanation explanation_begin(const struct explain_query *query, struct link subject,
                                     const char *const *order)
{
    struct tree *tree = tree_add_map(NULL, NULL);
    link_write(tree, subject);
    struct tree *sections = tree_add_list(tree, "sections");
    SCOPED_TEXT char *bad_config = shim_describe_bad_config(query->shim, query->visibility);
    if (bad_config) {
        struct tree *section = tree_add_map(sections, NULL);
        tree_add_text(section, "title", "Configuration");
        tree_add_text(tree_add_map(tree_add_list(section, "lines"), NULL), "text", bad_config);
    }
    for (; *order; order++) {
        struct tree *section = tree_add_map(sections, NULL);
        tree_add_text(section, "title", *order);
        tree_add_list(section, "lines");
    }
    return (struct explanation){query, tree};
}

void explanation_summarise(struct explanation *explanation, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    *text = (char)toupper((unsigned char)*text);
    tree_set_text(explanation->tree, "summary", text);
}

void explanation_add(struct explanation *explanation, const char *title, struct link link,
                     const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    *text = (char)toupper((unsigned char)*text);
    struct tree *lines =
        tree_get(tree_find(tree_get(explanation->tree, "sections"), "title", title), "lines");
    assert(lines);
    bool is_advice = explanation->titles && text_equal(title, explanation->titles[TOPIC_ADVICE]);
    if (is_advice && tree_find(lines, "text", text))
        return;
    struct tree *line = tree_add_map(lines, NULL);
    tree_add_text(line, "text", text);
    if (link.kind && link.name)
        link_write(tree_add_map(line, "link"), link);
}

void explanation_add_about(struct explanation *explanation, const char *title, struct link subject,
                           const char *text)
{
    const char *unseen = text_equal(subject.kind, "pod") ? "A pod" : "An application";
    if (visibility_includes(explanation->query->visibility, subject.namespace))
        explanation_add(explanation, title, subject, "%s %s/%s %s", subject.kind, subject.namespace,
                        subject.name, text);
    else
        explanation_add(explanation, title, NO_LINK, "%s of another namespace %s",
                        subject.workload ? "A job" : unseen, text);
}

void explanation_add_note(const struct note *note, void *context)
{
    struct explanation *explanation = context;
    const char *title = explanation->titles[note->topic];
    const struct pod *pod = note->pod ? note->pod : note->application_of;
    if (!pod) {
        explanation_add(explanation, title,
                        note->node ? NODE_LINK(note->node) : QUEUE_LINK(note->queue), "%s",
                        note->text);
        return;
    }
    struct link subject = object_link(&pod->object);
    if (note->application_of && !subject.workload && pod->application)
        subject = (struct link){"application", subject.namespace, pod->application->name};
    explanation_add_about(explanation, title, subject, note->text);
}

struct time_text explanation_age(const struct explain_query *query, int64_t at_ms)
{
    return duration_format(MAX(query->now_ms - at_ms, 0) / SECOND_MS * SECOND_MS);
}

char *decision_describe(const struct decision *decision, const struct explain_query *query)
{
    SCOPED_TEXT char *message = decision_message(decision, query->visibility);
    const char *deed = decision->evicts ? "evicted from " : "bound to ";
    if (decision->kind != KIND_POD)
        deed = decision->evicts ? "suspended" : "admitted";
    return xasprintf("%s %s%s %s ago, %s", query->shim->options.dry_run ? "would have been" : "was",
                     deed, text_or(decision->node, ""),
                     explanation_age(query, decision->at_ms).text, message);
}

struct recalling {
    struct explanation *explanation;
    struct link subject;
    bool evictions;
    size_t shown;
    const struct decision *newest;
};

static bool link_equal(struct link a, struct link b)
{
    return text_equal(a.kind, b.kind) && a.workload == b.workload &&
           text_equal(a.namespace, b.namespace) && text_equal(a.name, b.name);
}

static bool concerns(const struct decision *decision, struct link subject)
{
    if (text_equal(subject.kind, "node"))
        return text_equal(decision->node, subject.name);
    if (text_equal(subject.kind, "queue"))
        return queue_path_is_within(decision->queue, subject.name);
    return link_equal(subject, link_to(decision->kind, decision->namespace, decision->name)) ||
           link_equal(subject,
                      (struct link){"application", decision->namespace, decision->application});
}

static void recall(const struct decision *decision, void *context)
{
    struct recalling *recalling = context;
    const struct explain_query *query = recalling->explanation->query;
    struct link subject = recalling->subject;
    bool is_own =
        concerns(decision, subject) && visibility_includes(query->visibility, decision->namespace);
    bool benefits =
        decision->beneficiary &&
        link_equal(subject, link_to(decision->beneficiary_kind, decision->beneficiary_namespace,
                                    decision->beneficiary));
    if (is_own && !recalling->newest)
        recalling->newest = decision;
    if (!(is_own || benefits) || decision->evicts != recalling->evictions ||
        recalling->shown++ >= LINES_LISTED_MAX)
        return;
    SCOPED_TEXT char *deed = decision_describe(decision, query);
    SCOPED_TEXT char *text = xasprintf("%s.", deed);
    explanation_add_about(recalling->explanation, DECISIONS_TITLE,
                          link_to(decision->kind, decision->namespace, decision->name), text);
}

const struct decision *explanation_add_decisions(struct explanation *explanation,
                                                 struct link subject)
{
    const struct journal *journal = explanation->query->shim->options.journal;
    struct recalling recalling = {explanation, subject, .evictions = true};
    if (!journal)
        return NULL;
    journal_visit(journal, recall, &recalling);
    recalling.evictions = false;
    journal_visit(journal, recall, &recalling);
    return recalling.newest;
}

struct tree *explanation_end(struct explanation *explanation)
{
    struct tree *next = NULL;
    for (struct tree *section = tree_first(tree_get(explanation->tree, "sections")); section;
         section = next) {
        next = section->next;
        if (!tree_first(tree_get(section, "lines")))
            tree_free(tree_detach(section));
    }
    return explanation->tree;
}
