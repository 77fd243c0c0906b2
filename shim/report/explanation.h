/* shim/report/explanation.h: builds the tree of an explanation, for the files that implement
 * shim/report/explain.h. */
#pragma once

#include "core/explain.h"
#include "shim/apps/application.h"
#include "shim/report/explain.h"

enum { LINES_LISTED_MAX = 10 };

struct explanation {
    const struct explain_query *query;
    struct tree *tree;
    const char *const *titles; /* The section title for each of the core's topics. */
};

struct link {
    const char *kind, *namespace, *name; /* A NULL `kind` means no link. */
};

#define NO_LINK ((struct link){0})
#define QUEUE_LINK(path) ((struct link){"queue", NULL, path})
#define NODE_LINK(name) ((struct link){"node", NULL, name})
#define DECISIONS_TITLE "Recent decisions"

/* Sections come in the order of `order`, which ends with NULL. */
struct explanation explanation_begin(const struct explain_query *query, struct link subject,
                                     const char *const *order);
void explanation_summarise(struct explanation *explanation, const char *format, ...) PRINTF(2, 3);
/* Adds a line to a section. Advice that the section already has is not repeated. */
void explanation_add(struct explanation *explanation, const char *title, struct link link,
                     const char *format, ...) PRINTF(4, 5);
/* Adds a line that starts with the subject's name, or with a placeholder if the caller may not see
 * it. */
void explanation_add_about(struct explanation *explanation, const char *title, struct link subject,
                           const char *text);
/* Receives the core's notes. The context is the explanation. */
note_receiver explanation_add_note;
/* Adds the latest decisions about a pod, application, queue or node, evictions first. Returns the
 * newest, or NULL. */
const struct decision *explanation_add_decisions(struct explanation *explanation,
                                                 struct link subject);
/* Drops the empty sections and returns the tree, which the caller frees. */
struct tree *explanation_end(struct explanation *explanation);

struct waiting_group {
    size_t count;
    struct pod_view first;
};

/* Waiting pods, counted by their reason. */
struct waiting_counts {
    VEC(struct waiting_group) groups;
    size_t waiting, running;
};

/* A pod_visitor whose context is a `struct waiting_counts`. */
void waiting_counts_add(const struct pod_view *pod, void *context);
/* Adds a line for each reason, and empties the groups. */
void explanation_add_waiting(struct explanation *explanation, const char *title,
                             struct waiting_counts *counts);

/* shim/report/explain_application.c */
void explanation_add_placement(struct explanation *explanation, const char *title,
                               const struct application *application);
