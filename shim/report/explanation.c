#include "shim/report/explanation.h"

#include <ctype.h>

#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/config/config.h"

static void write_link(struct tree *map, struct link link)
{
    tree_add_text(map, "kind", link.kind);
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
    write_link(tree, subject);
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
        write_link(tree_add_map(line, "link"), link);
}

void explanation_add_about(struct explanation *explanation, const char *title, struct link subject,
                           const char *text)
{
    bool is_pod = text_equal(subject.kind, "pod");
    if (visibility_includes(explanation->query->visibility, subject.namespace))
        explanation_add(explanation, title, subject, "%s %s/%s %s", is_pod ? "Pod" : "Application",
                        subject.namespace, subject.name, text);
    else
        explanation_add(explanation, title, NO_LINK, "%s of another namespace %s",
                        is_pod ? "A pod" : "An application", text);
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
    const struct job *job = as_job(&pod->object);
    struct link subject = {"pod", pod->object.namespace, pod->object.name};
    if (job)
        subject = (struct link){"application", subject.namespace, job->application->name};
    else if (note->application_of && pod->application)
        subject = (struct link){"application", subject.namespace, pod->application->name};
    explanation_add_about(explanation, title, subject, note->text);
}

struct recalling {
    struct explanation *explanation;
    struct link subject;
    bool evictions;
    size_t shown;
    const struct decision *newest;
};

static bool concerns(const struct decision *decision, struct link subject)
{
    if (text_equal(subject.kind, "node"))
        return text_equal(decision->node, subject.name);
    if (text_equal(subject.kind, "queue"))
        return queue_path_is_within(decision->queue, subject.name);
    bool is_pod = text_equal(subject.kind, "pod");
    return text_equal(decision->namespace, subject.namespace) &&
           text_equal(is_pod ? decision->pod : decision->application, subject.name);
}

static void recall(const struct decision *decision, void *context)
{
    struct recalling *recalling = context;
    const struct explain_query *query = recalling->explanation->query;
    struct link subject = recalling->subject;
    bool is_own =
        concerns(decision, subject) && visibility_includes(query->visibility, decision->namespace);
    bool benefits = text_equal(subject.kind, "pod") &&
                    text_equal(decision->beneficiary, subject.name) &&
                    text_equal(decision->beneficiary_namespace, subject.namespace);
    if (is_own && !recalling->newest)
        recalling->newest = decision;
    if (!(is_own || benefits) || decision->evicts != recalling->evictions ||
        recalling->shown++ >= LINES_LISTED_MAX)
        return;
    SCOPED_TEXT char *message = decision_message(decision, query->visibility);
    int64_t age_ms = MAX(query->now_ms - decision->at_ms, 0) / SECOND_MS * SECOND_MS;
    SCOPED_TEXT char *text =
        xasprintf("%s %s %s %s ago, %s.", query->shim->options.dry_run ? "would have been" : "was",
                  decision->evicts ? "evicted from" : "bound to", decision->node,
                  duration_format(age_ms).text, message);
    explanation_add_about(recalling->explanation, DECISIONS_TITLE,
                          (struct link){"pod", decision->namespace, decision->pod}, text);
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

static bool is_older(const struct pod_view *a, const struct pod_view *b)
{
    return a->created_ms != b->created_ms ? a->created_ms < b->created_ms
                                          : strcmp(a->key, b->key) < 0;
}

void waiting_counts_add(const struct pod_view *pod, void *context)
{
    struct waiting_counts *counts = context;
    counts->running += pod->node != NULL;
    counts->waiting += !pod->node;
    if (pod->node)
        return;
    VEC_EACH (group, &counts->groups) {
        if (text_equal(group->first.reason, pod->reason)) {
            group->count++;
            group->first = is_older(pod, &group->first) ? *pod : group->first;
            return;
        }
    }
    VEC_PUSH(&counts->groups, {1, *pod});
}

static int compare_groups(const void *left, const void *right)
{
    const struct waiting_group *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->first.key, b->first.key);
}

void explanation_add_waiting(struct explanation *explanation, const char *title,
                             struct waiting_counts *counts)
{
    VEC_SORT(&counts->groups, compare_groups);
    VEC_EACH (group, &counts->groups) {
        const struct pod_view *pod = &group->first;
        explanation_add(explanation, title, (struct link){"pod", pod->namespace, pod->name},
                        "%zu %s, %s %s: %s", group->count, text_or(pod->reason, "not yet tried"),
                        group->count == 1 ? "namely" : "such as", pod->key,
                        text_or(pod->message, "its turn has not come"));
    }
    VEC_CLEAR(&counts->groups);
}
