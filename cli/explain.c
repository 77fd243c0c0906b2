#include <stdio.h>

#include "base/k8s/field.h"
#include "base/text.h"
#include "cli/backend.h"
#include "cli/table.h"
#include "shim/kube/channel.h"

static const struct subject {
    const char *kind;
    const char *const *spellings;
    bool is_namespaced, has_name;
} subjects[] = {
    {"pod", WORDS("pod", "pods", "po"), true, true},
    {"application", WORDS("app", "apps", "application", "applications"), true, true},
    {"queue", WORDS("queue", "queues"), false, true},
    {"node", WORDS("node", "nodes", "no"), false, true},
    {"rebalance", WORDS("rebalance"), false, false},
};

/* Builds the request's path from KIND/NAME or KIND NAME. */
static enum exit_status find_target(const struct arguments *arguments, const char *namespace,
                                    struct buffer *target)
{
    const char *first = arguments->paths.items[0], *slash = strchrnul(first, '/');
    SCOPED_TEXT char *kind = xstrndup(first, (size_t)(slash - first));
    const char *name = arguments->paths.count > 1 ? arguments->paths.items[1] : slash + !!*slash;
    /* Only the scheduler knows which kinds of job there are. */
    struct subject workload = {kind, NULL, true, true};
    const struct subject *subject = &workload;
    for (size_t i = 0; i < ARRAY_COUNT(subjects); i++)
        subject = words_find(subjects[i].spellings, kind) >= 0 ? &subjects[i] : subject;
    if (!*kind || (*slash && arguments->paths.count > 1) || subject->has_name == !*name)
        return usage_error(&explain_command, "explain takes pod/NAME, job/NAME, deployment/NAME, "
                                             "app/NAME, queue/PATH, node/NAME or rebalance");
    buffer_add(target, "/api/v1/explain/");
    path_add_escaped(target, subject->kind);
    if (subject->is_namespaced) {
        buffer_add(target, "/");
        path_add_escaped(target, text_or(namespace, "default"));
    }
    buffer_add(target, subject->has_name ? "/" : "");
    path_add_escaped(target, name);
    if (!subject->is_namespaced && namespace) {
        buffer_add(target, "?namespace=");
        path_add_escaped(target, namespace);
    }
    return EXIT_DONE;
}

static void print_explanation(const struct tree *explanation)
{
    const char *namespace = text_at(explanation, "namespace");
    print_styled(STYLE_BOLD, "%s%s%s%s%s", text_at(explanation, "kind"),
                 *text_at(explanation, "name") ? " " : "", namespace, *namespace ? "/" : "",
                 text_at(explanation, "name"));
    print_paragraph(2, "%s", text_at(explanation, "summary"));
    TREE_EACH (section, tree_get(explanation, "sections")) {
        putchar('\n');
        print_styled(STYLE_BOLD, "%s", text_at(section, "title"));
        TREE_EACH (line, tree_get(section, "lines"))
            print_item(text_at(line, "text"));
    }
}

static enum exit_status explain(const struct arguments *arguments)
{
    SCOPED_BUFFER struct buffer target = {0};
    /* Bad usage is reported before any cluster is asked. */
    if (find_target(arguments, NULL, &target) != EXIT_DONE)
        return EXIT_USAGE;
    SCOPED(backend_clear) struct backend backend;
    enum exit_status status = backend_open(&backend, &explain_command, arguments);
    if (status != EXIT_DONE)
        return status;
    buffer_clear(&target);
    find_target(arguments, backend_namespace(&backend), &target);
    SCOPED_TREE struct tree *explanation = backend_request(&backend, target.data, NULL);
    if (explanation)
        (arguments->json ? print_json : print_explanation)(explanation);
    if (backend.status == 400)
        return EXIT_USAGE;
    return explanation ? EXIT_DONE : EXIT_FAILED;
}

const struct command explain_command = {
    .name = "explain",
    .synopsis = "pod/NAME|job/NAME|deployment/NAME|app/NAME|queue/PATH|node/NAME|rebalance\n"
                "                     " BACKEND_SYNOPSIS " [-n NAMESPACE] [-o json]",
    .summary = "say why a pod or job waits, and what would help",
    .details =
        "Says how a pod, job, Deployment, application, queue or node stands, and why.\n"
        "job/NAME finds a job of any kind, and a kind such as rayjob/ or statefulset/\n"
        "finds only its own. A queue may also be named as its ClusterQueue or LocalQueue.\n"
        "A pod that was lately evicted can still be explained. `rebalance` says which pods\n"
        "would move, and what keeps the rest, whether moves are on or not.\n\n" BACKEND_HELP
        "  -n NAMESPACE       of what is named, or of the LocalQueue (default: the context's, or\n"
        "                     default)\n"
        "  -o json            print what the REST API answers\n",
    .options = OPTIONS_OF_BACKEND | OPTION_NAMESPACE,
    .operand = "something to explain, such as pod/NAME",
    .least_paths = 1,
    .most_paths = 2,
    .run = explain,
};
