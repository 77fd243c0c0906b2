/* shim/report/findings.h: what `monoq doctor` has found, each with its object and the command that
 * cures it. A zeroed list is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "shim/seam.h"

/* Only an error means that something would go wrong. */
enum severity { SEVERITY_ERROR, SEVERITY_WARNING };

/* Its texts are borrowed. `namespace` and `name` may be NULL. */
struct subject {
    const char *kind, *namespace, *name;
};

struct finding {
    enum severity severity;
    const char *check;
    char *kind, *namespace, *name, *message, *cure;
    char *key;
};

struct findings {
    VEC(struct finding *) all;
    struct map by_key;
    /* If these are given, each cure names them, so that it acts on the cluster that was read. */
    const char *kubeconfig, *context;
};

/* Takes over `cure`, and borrows `check` for good. A finding that is there already is dropped, so
 * replicas share one. */
void findings_add(struct findings *findings, enum severity severity, const char *check,
                  struct subject subject, char *cure, const char *format, ...) PRINTF(6, 7);
/* Returns a command line in which each %s, the only conversion, is quoted as one word for a shell.
 */
char *findings_command(const struct findings *findings, const char *format, ...) PRINTF(2, 3);
/* Returns `kubectl VERB OBJECT`, followed by `rest`. Those two are not quoted. */
char *findings_kubectl(const struct findings *findings, const char *verb, enum kind kind,
                       const char *namespace, const char *name, const char *rest);
/* Errors come first, and then the order is by check and by object. */
void findings_sort(struct findings *findings);
void findings_clear(struct findings *findings);
