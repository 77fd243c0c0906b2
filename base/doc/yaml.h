/* base/doc/yaml.h: YAML and JSON files into trees, through libyaml, which knows their lines.
 * Anchors, aliases and merge keys are expanded. Empty documents are skipped; a repeated key is a
 * fault. */
#pragma once

#include "base/doc/faults.h"

/* What aliases may copy in one file, and the most values that one document or item may hold. */
enum { YAML_ALIAS_BYTES_MAX = 64 << 20, YAML_VALUES_MAX = 2000000 };

/* Takes over the tree. */
typedef void yaml_receiver(struct tree *document, void *context);

/* Hands over each document. The Kubernetes objects under a top-level `items` come first, one by
 * one, so a long List is never in memory whole. `text` is UTF-8 and starts on line `first_line`.
 * Stops, and returns false, at the first fault of syntax. */
bool yaml_read(const char *text, size_t first_line, yaml_receiver *receive, void *context,
               struct faults *faults);
/* For a file that is one document: NULL if it has none. Any further ones get a warning. */
struct tree *yaml_read_one(const char *text, size_t first_line, struct faults *faults);
