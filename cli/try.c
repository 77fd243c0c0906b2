#include <stdio.h>

#include "base/os/file.h"
#include "base/os/log.h"
#include "base/text.h"
#include "cli/backend.h"
#include "cli/report.h"
#include "cli/table.h"
#include "cli/trial.h"
#include "shim/kube/channel.h"
#include "web/server.h"

enum { PODS_SHOWN_MAX = 20, NODES_SHOWN_MAX = 8 };

struct printing {
    bool json;
    size_t shown;
    struct json_rows rows;
};

static void print_nodes(const char *cause, const struct tree *nodes)
{
    SCOPED_BUFFER struct buffer names = {0};
    size_t count = 0;
    TREE_EACH (node, nodes) {
        if (count++ < NODES_SHOWN_MAX)
            buffer_printf(&names, "%s%s", count > 1 ? ", " : "", text_or(tree_text(node), ""));
    }
    if (count > NODES_SHOWN_MAX)
        buffer_printf(&names, " and %zu more", count - NODES_SHOWN_MAX);
    if (count)
        print_paragraph(2, "%s: %s", cause, names.data);
}

static void print_pod(const struct tree *pod)
{
    const char *namespace = text_at(pod, "namespace"), *name = text_at(pod, "name");
    if (*text_at(pod, "node"))
        print_paragraph(0, "%s/%s would run on %s", namespace, name, text_at(pod, "node"));
    else if (!*text_at(pod, "created_s") && !*text_at(pod, "reason"))
        print_paragraph(0, "%s/%s would come later", namespace, name);
    else
        print_paragraph(0, "%s/%s would %s: %s", namespace, name,
                        text_equal(text_at(pod, "state"), "Rejected") ? "be rejected" : "wait",
                        text_or(text_at(pod, "reason"), "it is not monoq's"));
    print_paragraph(4, "%s", text_at(pod, "message"));
    if (*text_at(pod, "queue"))
        print_paragraph(2, "queue %s, application %s", text_at(pod, "queue"),
                        text_at(pod, "application"));
    print_nodes("fits", tree_get(pod, "feasible_nodes"));
    TREE_EACH (cause, tree_get(pod, "infeasible"))
        print_nodes(text_at(cause, "cause"), tree_get(cause, "nodes"));
}

static void take_pod(struct tree *pod, void *context)
{
    struct printing *printing = context;
    if (printing->json) {
        if (!printing->shown++)
            json_rows_begin(&printing->rows, "pods");
        json_rows_add(&printing->rows, pod);
        return;
    }
    if (printing->shown < PODS_SHOWN_MAX) {
        fputs(printing->shown++ ? "\n" : "", stdout);
        print_pod(pod);
    }
    tree_free(pod);
}

static void finish_json(struct printing *printing, struct trial_totals totals)
{
    struct tree *rest = tree_add_map(NULL, NULL);
    trial_add_totals(rest, totals);
    if (!printing->shown)
        json_rows_begin(&printing->rows, "pods");
    json_rows_end(rest);
}

static void finish(struct printing *printing, struct trial_totals totals)
{
    if (printing->json) {
        finish_json(printing, totals);
        return;
    }
    if (totals.pods > PODS_SHOWN_MAX)
        printf("\n... and %zu more pods; -o json has more\n", totals.pods - PODS_SHOWN_MAX);
    if (!totals.pods)
        puts("It would create no pods.");
    if (totals.evictions)
        printf("\nIt would evict %zu running pod%s at once.\n", totals.evictions,
               totals.evictions == 1 ? "" : "s");
}

static bool read_body(const char *path, struct buffer *body)
{
    SCOPED(atoms_clear) atoms_t files = {0};
    struct error err;
    bool ok = file_list(path, &files, &err);
    for (size_t i = 0; ok && i < files.count; i++) {
        path = files.items[i];
        SCOPED_TEXT char *text = file_read_text(path, BODY_SIZE_MAX, &err);
        buffer_printf(body, "%s%s", i ? "\n---\n" : "", text_or(text, ""));
        ok = text != NULL;
    }
    if (!ok)
        log_say(LOG_ERROR, "%s: %s", path, err.text);
    return ok;
}

static bool try_on_server(struct backend *backend, struct printing *printing)
{
    const struct arguments *arguments = backend->arguments;
    SCOPED_BUFFER struct buffer body = {0}, target = {0};
    if (!read_body(arguments->paths.items[0], &body))
        return false;
    buffer_add(&target, "/api/v1/try?namespace=");
    path_add_escaped(&target, text_or(backend_namespace(backend), ""));
    SCOPED_TREE struct tree *answer = backend_request(backend, target.data, buffer_text(&body));
    if (!answer)
        return false;
    for (struct tree *pod; (pod = tree_first(tree_get(answer, "pods")));)
        take_pod(tree_detach(pod), printing);
    finish(printing, (struct trial_totals){strtoull(text_at(answer, "total"), NULL, 10),
                                           strtoull(text_at(answer, "evictions"), NULL, 10)});
    return true;
}

static enum exit_status try(const struct arguments *arguments)
{
    SCOPED(backend_clear) struct backend backend;
    enum exit_status status = backend_open(&backend, &try_command, arguments);
    struct printing printing = {arguments->json};
    if (status != EXIT_DONE)
        return status;
    if (!backend.simulation)
        return try_on_server(&backend, &printing) ? EXIT_DONE : EXIT_FAILED;
    if (!trial_submit(backend.simulation, &arguments->paths, arguments->namespace, NULL))
        return EXIT_FAILED;
    finish(&printing, trial_run(backend.simulation, arguments->json ? SIZE_MAX : PODS_SHOWN_MAX,
                                take_pod, &printing));
    return EXIT_DONE;
}

const struct command try_command = {
    .name = "try",
    .synopsis = "FILE " BACKEND_SYNOPSIS " [-n NAMESPACE] [-o json]",
    .summary = "say what would happen if a manifest were submitted",
    .details =
        "For each pod that FILE would create, says its queue, where it would land or why not,\n"
        "and what each node has against it. It changes nothing.\n\n" BACKEND_HELP
        "  -n NAMESPACE       for objects in FILE that name none (default: the context's)\n"
        "  -o json            print every pod and node; a server gives the first 200 pods\n",
    .options = OPTIONS_OF_BACKEND | OPTION_NAMESPACE,
    .least_paths = 1,
    .most_paths = 1,
    .run = try,
};
