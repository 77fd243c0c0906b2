/* base/doc/faults.h: collects everything that is wrong with some input, each fault as `file:line:
 * field: what is wrong; what to do`. A reader records a fault and carries on with a harmless value,
 * and its caller looks at `errors` in the end. A zeroed list is empty. */
#pragma once

#include "base/doc/tree.h"
#include "base/vec.h"

/* This many errors and this many warnings are kept. The rest are only counted. */
enum { FAULTS_KEPT_MAX = 100 };

struct fault {
    bool is_warning;
    char *text;
};

struct faults {
    const char *file; /* The file being read, borrowed. NULL for an object from the API server. */
    VEC(struct fault) kept;
    size_t errors, warnings;
};

void fault(struct faults *faults, const struct tree *at, const char *format, ...) PRINTF(3, 4);
void fault_warn(struct faults *faults, const struct tree *at, const char *format, ...) PRINTF(3, 4);
/* Warns of each key below `tree` that has a value and that no reader has looked up, or named in a
 * fault. So a reader needs no list of what it lacks. Call it last. */
void fault_unread(struct faults *faults, const struct tree *tree);
/* Records a fault in text that never became a tree. Line 0 means the whole file. */
void fault_on_line(struct faults *faults, size_t line, const char *format, ...) PRINTF(3, 4);
/* Adds a fault whose text is complete, such as one from another list. */
void faults_add(struct faults *faults, bool is_warning, const char *text);
void faults_add_as_warnings(struct faults *faults, const struct faults *others);
/* Returns the text without the word "warning", for where the severity is shown by itself. The
 * caller frees it. */
char *fault_unmarked(const char *text);
/* Returns NULL if there is no error. */
const char *faults_first_error(const struct faults *faults);
void faults_clear(struct faults *faults);
