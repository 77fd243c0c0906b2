#include "placement/placement.h"

#include <ctype.h>

#include "base/text.h"

const char *const rule_names[] = {
    "provided",        "user", "namespace", "fixed", "parent_queue", "label", "namespace_label",
    "service_account", NULL};

enum outcome {
    MATCHED,
    PASSED, /* The next rule may try. */
    FAILED, /* The application is refused at once. */
};

struct attempt {
    const struct placement *placement;
    const struct core *core;
    const struct placement_input *input;
    /* Suggestions cost O(queues), so they are made only once a refusal is certain. */
    bool explains;
    rule_observer *observe; /* Or NULL. */
    void *context;
    struct error why;
};

#define ONLY_LOCAL_QUEUES                                                                          \
    "the namespace has a default LocalQueue, so only its LocalQueues lead to queues, by the "      \
    "label kueue.x-k8s.io/queue-name"

#define CONCLUDE(attempt, outcome, ...) (error_format(&(attempt)->why, __VA_ARGS__), outcome)

const char *rule_name(const struct rule *rule)
{
    return text_or(rule_names[rule->source], "tag");
}

bool queue_name_is_legal(const char *name, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (!isalnum((unsigned char)name[i]) && !strchr("_:#/@-", name[i]))
            return false;
    }
    return size > 0 && size <= QUEUE_NAME_SIZE_MAX;
}

bool queue_path_is_legal(const char *path)
{
    for (int depth = 0; depth <= QUEUE_DEPTH_MAX; depth++) {
        size_t size = strcspn(path, ".");
        if (!queue_name_is_legal(path, size))
            return false;
        if (!path[size])
            return true;
        path += size + 1;
    }
    return false;
}

static void add_name(struct buffer *path, const char *name, bool dots_are_levels)
{
    for (const char *dot; !dots_are_levels && (dot = strchr(name, '.')); name = dot + 1)
        buffer_printf(path, "%.*s_dot_", (int)(dot - name), name);
    buffer_add(path, name);
    text_lower(path->data);
}

char *queue_path_of(const char *name)
{
    struct buffer path = {0};
    bool is_path = strncasecmp(name, ROOT_QUEUE ".", sizeof ROOT_QUEUE) == 0;
    buffer_add(&path, is_path ? "" : ROOT_QUEUE ".");
    add_name(&path, name, is_path);
    return buffer_take(&path);
}

static bool find_queue(const struct attempt *attempt, const char *path, struct queue_view *view)
{
    return core_find_queue(attempt->core, path, view) && view->origin != QUEUE_RESTORED;
}

static const char *input_of(const struct rule *rule, const struct placement_input *input)
{
    switch (rule->source) {
    case FROM_REQUEST:
        return input->requested;
    case FROM_USER:
        return input->who->user;
    case FROM_NAMESPACE:
        return input->namespace;
    case FROM_VALUE:
        return rule->value;
    case FROM_PARENT_QUEUE:
        return input->parent_queue;
    case FROM_LABEL:
        return labels_lookup(input->labels, rule->value);
    case FROM_NAMESPACE_LABEL:
        return labels_lookup(input->namespace_labels, rule->value);
    case FROM_SERVICE_ACCOUNT:
        return input->service_account;
    default:
        return NULL;
    }
}

struct guess {
    const struct attempt *attempt;
    struct suggestion path;
    const char *same_name;
};

static void offer_queue(const struct queue_view *queue, void *context)
{
    struct guess *guess = context;
    const char *path = queue->spec->path;
    /* Suggest only queues that the user may submit to, so that a typo reveals no other tenant's. */
    if (queue->spec->is_parent ||
        !access_allows(&guess->attempt->placement->access, path, guess->attempt->input->who))
        return;
    suggestion_offer(&guess->path, path);
    if (!guess->same_name && text_equal(queue->name, strrchr(guess->path.word, '.') + 1))
        guess->same_name = path;
}

static enum outcome pass_missing(struct attempt *attempt, const char *path)
{
    struct guess guess = {attempt, .path.word = path};
    if (attempt->explains)
        core_visit_configured_queues(attempt->core, offer_queue, &guess);
    const char *meant = guess.same_name ? guess.same_name : guess.path.best;
    if (meant)
        return CONCLUDE(attempt, PASSED, "queue %s does not exist (did you mean %s?)", path, meant);
    return CONCLUDE(attempt, PASSED, "queue %s does not exist", path);
}

static enum outcome evaluate(struct attempt *attempt, const struct rule *rule, struct buffer *path);

static enum outcome evaluate_parent(struct attempt *attempt, const struct rule *parent,
                                    struct buffer *path)
{
    if (!parent) {
        buffer_add(path, ROOT_QUEUE);
        return MATCHED;
    }
    enum outcome outcome = evaluate(attempt, parent, path);
    if (outcome != MATCHED)
        return outcome;
    /* As in YuniKorn, a parent rule that names root means a queue of that name below it. */
    if (text_equal(path->data, ROOT_QUEUE))
        buffer_add(path, "." ROOT_QUEUE);
    struct queue_view view;
    if (find_queue(attempt, path->data, &view) && !view.spec->is_parent)
        return CONCLUDE(attempt, FAILED, "its parent rule names %s, which is a leaf", path->data);
    return MATCHED;
}

/* Appends the path that the rule names. */
static enum outcome evaluate(struct attempt *attempt, const struct rule *rule, struct buffer *path)
{
    const char *input = input_of(rule, attempt->input);
    if (text_is_empty(input))
        return CONCLUDE(attempt, PASSED, "%s",
                        rule->source == FROM_REQUEST
                            ? "no queue is requested"
                            : "the application lacks what this rule looks at");
    bool passes = false;
    if (!filter_passes(&rule->filter, attempt->input, &passes, &attempt->why))
        return FAILED;
    if (!passes)
        return CONCLUDE(attempt, PASSED, "its filter excludes this application of user %s",
                        attempt->input->who->user);

    bool fixed = rule->source == FROM_VALUE,
         names_person = rule->source == FROM_USER || rule->source == FROM_SERVICE_ACCOUNT;
    bool is_path = !names_person &&
                   (text_starts(input, ROOT_QUEUE ".") || (fixed && text_equal(input, ROOT_QUEUE)));
    SCOPED_BUFFER struct buffer name = {0};
    add_name(&name, input, is_path || fixed);
    if (!queue_path_is_legal(name.data))
        return CONCLUDE(attempt, FAILED,
                        "\"%.140s\" is not a queue name, whose parts have 1 to %d letters, digits "
                        "or _:#/@- and are at most %d deep",
                        input, QUEUE_NAME_SIZE_MAX, QUEUE_DEPTH_MAX);
    if (!is_path) {
        enum outcome outcome = evaluate_parent(attempt, rule->parent, path);
        if (outcome != MATCHED)
            return outcome;
        buffer_add(path, ".");
    }
    buffer_add(path, name.data);
    /* A namespace often has the same name as a ClusterQueue that is not meant for its unlabelled
     * pods. Under the built-in policy, a configured parent is a Queue of Volcano's or KAI's. */
    struct queue_view view;
    if (rule->source == FROM_NAMESPACE && find_queue(attempt, path->data, &view) &&
        (view.spec->reserved || (attempt->placement->is_built_in && view.spec->is_parent &&
                                 view.origin == QUEUE_CONFIGURED)))
        buffer_add(path, "#namespace");
    if (!queue_path_is_legal(path->data))
        return CONCLUDE(attempt, FAILED, "the path is more than %d queues deep", QUEUE_DEPTH_MAX);
    return rule->create || find_queue(attempt, path->data, &(struct queue_view){0})
               ? MATCHED
               : pass_missing(attempt, path->data);
}

static enum outcome refuse_reserved(struct attempt *attempt, const char *path)
{
    return CONCLUDE(attempt, FAILED,
                    "%s is a ClusterQueue or cohort, which only a LocalQueue leads to, through the "
                    "label kueue.x-k8s.io/queue-name",
                    path);
}

/* Checks whether the application may have the queue that a rule named. */
static enum outcome admit(struct attempt *attempt, const char *path)
{
    const struct identity *who = attempt->input->who;
    if (text_starts(path, RECOVERY_QUEUE))
        return CONCLUDE(attempt, PASSED, "queue %s is reserved", RECOVERY_QUEUE);
    if (!access_allows(&attempt->placement->access, path, who))
        return CONCLUDE(attempt, PASSED, "user %s may not submit to queue %s", who->user, path);
    struct queue_view view;
    if (find_queue(attempt, path, &view)) {
        if (view.spec->reserved)
            return refuse_reserved(attempt, path);
        if (view.spec->is_parent)
            return CONCLUDE(attempt, PASSED,
                            "queue %s is a parent, and only the queues below it take applications",
                            path);
        return view.origin == QUEUE_DRAINING
                   ? CONCLUDE(attempt, PASSED, "queue %s was removed and is draining", path)
                   : MATCHED;
    }
    SCOPED_TEXT char *ancestor = xstrdup(path);
    for (char *dot; (dot = strrchr(ancestor, '.')) && !find_queue(attempt, ancestor, &view);)
        *dot = '\0';
    find_queue(attempt, ancestor, &view);
    if (view.spec->reserved)
        return refuse_reserved(attempt, ancestor);
    if (!view.spec->is_parent || view.origin == QUEUE_DRAINING)
        return CONCLUDE(attempt, FAILED, "queue %s cannot be created, since %s is %s", path,
                        ancestor, view.spec->is_parent ? "draining" : "a leaf");
    return MATCHED;
}

static enum outcome try_rule(struct attempt *attempt, const struct rule *rule, struct buffer *path)
{
    buffer_truncate(path, 0);
    /* Otherwise each queue that a tenant made up would get the namespace's quota anew. */
    if (attempt->placement->is_built_in && rule->source == FROM_REQUEST &&
        attempt->input->has_namespace_limit)
        return CONCLUDE(attempt, PASSED, "its namespace has a quota, and so has only one queue");
    enum outcome outcome = evaluate(attempt, rule, path);
    return outcome == MATCHED ? admit(attempt, path->data) : outcome;
}

static enum outcome fall_back(struct attempt *attempt)
{
    const char *requested = attempt->input->requested;
    SCOPED_TEXT char *requested_path = requested ? queue_path_of(requested) : NULL;
    if (attempt->placement->strict && requested && !text_equal(requested_path, DEFAULT_QUEUE))
        return CONCLUDE(attempt, FAILED, "it asked for a queue, so it is not put in %s",
                        DEFAULT_QUEUE);
    if (!find_queue(attempt, DEFAULT_QUEUE, &(struct queue_view){0}))
        return CONCLUDE(attempt, PASSED, "there is no %s", DEFAULT_QUEUE);
    return admit(attempt, DEFAULT_QUEUE);
}

/* An index past the last rule stands for the fallback to root.default. */
static void show_rule(const struct attempt *attempt, size_t index, enum outcome outcome,
                      const char *path)
{
    if (!attempt->observe)
        return;
    const struct placement *placement = attempt->placement;
    SCOPED_BUFFER struct buffer text = {0};
    if (index < placement->rules.count)
        buffer_printf(&text, "Rule %zu (%s)", index + 1, rule_name(placement->rules.items[index]));
    else
        buffer_add(&text, "The last resort");
    if (outcome == MATCHED)
        buffer_printf(&text, " matches: %s", path);
    else
        buffer_printf(&text, " %s: %s", outcome == FAILED ? "refuses it" : "does not match",
                      attempt->why.text);
    attempt->observe(text.data, outcome == MATCHED ? path : NULL, attempt->context);
}

static const char *why_deferred(const struct placement_input *input)
{
    return input->has_default_local_queue ? ONLY_LOCAL_QUEUES : NEEDS_LOCAL_QUEUE;
}

static char *run_chain(struct attempt *attempt, struct buffer *findings)
{
    SCOPED_BUFFER struct buffer path = {0};
    const struct placement *placement = attempt->placement;
    if (placement_defers_to_kueue(placement, attempt->input)) {
        buffer_add(findings, why_deferred(attempt->input));
        SCOPED_TEXT char *text = xasprintf("No rule applies: %s", why_deferred(attempt->input));
        if (attempt->observe)
            attempt->observe(text, NULL, attempt->context);
        return NULL;
    }
    for (size_t i = 0; i < placement->rules.count; i++) {
        const struct rule *rule = placement->rules.items[i];
        enum outcome outcome = try_rule(attempt, rule, &path);
        show_rule(attempt, i, outcome, path.data);
        if (outcome == MATCHED)
            return buffer_take(&path);
        if (attempt->explains)
            buffer_printf(findings, "%srule %zu (%s): %s", i ? "; " : "", i + 1, rule_name(rule),
                          attempt->why.text);
        if (outcome == FAILED)
            return NULL;
    }
    enum outcome outcome = fall_back(attempt);
    show_rule(attempt, placement->rules.count, outcome, DEFAULT_QUEUE);
    if (outcome == PASSED)
        buffer_printf(findings, "; last resort: %s", attempt->why.text);
    return outcome == MATCHED ? xstrdup(DEFAULT_QUEUE) : NULL;
}

char *placement_choose(const struct placement *placement, const struct core *core,
                       const struct placement_input *input, struct error *err)
{
    struct attempt attempt = {placement, core, input};
    SCOPED_BUFFER struct buffer findings = {0};
    char *path = run_chain(&attempt, &findings);
    if (path)
        return path;
    attempt.explains = true;
    buffer_truncate(&findings, 0);
    free(run_chain(&attempt, &findings));
    error_format(err, "%s", buffer_text(&findings));
    return NULL;
}

void placement_trace(const struct placement *placement, const struct core *core,
                     const struct placement_input *input, rule_observer *observe, void *context)
{
    struct attempt attempt = {placement, core, input, true, observe, context};
    SCOPED_BUFFER struct buffer findings = {0};
    free(run_chain(&attempt, &findings));
}

char *placement_explain_override(const struct placement *placement, const struct core *core,
                                 const struct placement_input *input)
{
    if (placement_defers_to_kueue(placement, input))
        return xstrdup(why_deferred(input));
    struct attempt attempt = {placement, core, input, .explains = true};
    SCOPED_BUFFER struct buffer path = {0};
    SCOPED_BUFFER struct buffer causes = {0};
    size_t i = 0;
    for (; i < placement->rules.count; i++) {
        const struct rule *rule = placement->rules.items[i];
        if (try_rule(&attempt, rule, &path) == MATCHED)
            break;
        if (rule->source == FROM_REQUEST)
            buffer_printf(&causes, "%s%s", causes.size ? "; " : "", attempt.why.text);
    }
    if (causes.size)
        return xstrdup(causes.data);
    if (i == placement->rules.count)
        return xstrdup("no placement rule uses the queue that is asked for");
    return xasprintf("rule %zu (%s) matches first", i + 1, rule_name(placement->rules.items[i]));
}

bool placement_reads(const struct placement *placement, enum rule_source source)
{
    VEC_EACH (each, &placement->rules) {
        for (const struct rule *rule = *each; rule; rule = rule->parent) {
            if (rule->source == source)
                return true;
        }
    }
    return false;
}

bool placement_means(const struct placement *placement, const struct core *core,
                     const struct placement_input *input, const char *name, const char *queue)
{
    SCOPED_TEXT char *plain = queue_path_of(name);
    if (text_equal(plain, queue))
        return true;
    struct placement_input asking = *input;
    asking.requested = name;
    struct attempt attempt = {placement, core, &asking};
    VEC_EACH (rule, &placement->rules) {
        SCOPED_BUFFER struct buffer path = {0};
        if ((*rule)->source == FROM_REQUEST && evaluate(&attempt, *rule, &path) != FAILED &&
            text_equal(path.data, queue))
            return true;
    }
    return false;
}

void rule_free(struct rule *rule)
{
    if (!rule)
        return;
    rule_free(rule->parent);
    filter_clear(&rule->filter);
    free(rule->value);
    free(rule);
}

void placement_clear(struct placement *placement)
{
    VEC_EACH (rule, &placement->rules)
        rule_free(*rule);
    VEC_CLEAR(&placement->rules);
    access_clear(&placement->access);
}
