/* base/doc/faults.h: everything that is wrong with some input, each as
 * `file:line: field: what is wrong; what to do`. A reader records a fault, carries on with a
 * harmless value, and its caller looks at `errors` in the end. A zeroed list is empty. */
#pragma once

#include "base/doc/tree.h"
#include "base/vec.h"

/* Of errors, and of warnings; the rest are only counted. */
enum { FAULTS_KEPT_MAX = 100 };

struct fault {
    bool is_warning;
    char *text;
};

struct faults {
    const char *file; /* Being read now; borrowed. NULL for an object from the API server. */
    VEC(struct fault) kept;
    size_t errors, warnings;
};

void fault(struct faults *faults, const struct tree *at, const char *format, ...) PRINTF(3, 4);
void fault_warn(struct faults *faults, const struct tree *at, const char *format, ...) PRINTF(3, 4);
/* For text that never became a tree. Line 0 is the file as a whole. */
void fault_on_line(struct faults *faults, size_t line, const char *format, ...) PRINTF(3, 4);
/* For the whole text of another list's fault. */
void faults_add(struct faults *faults, bool is_warning, const char *text);
/* NULL if there is none. */
const char *faults_first_error(const struct faults *faults);
void faults_clear(struct faults *faults);
