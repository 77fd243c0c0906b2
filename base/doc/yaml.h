/* base/doc/yaml.h: reads YAML and JSON files into trees, through libyaml, which knows their line
 * numbers. Anchors, aliases and merge keys are expanded. Empty documents are skipped, and a
 * repeated key is a fault. */
#pragma once

#include "base/doc/faults.h"

/* The most that aliases may copy in one file, and the most values in one document or item. */
enum { YAML_ALIAS_BYTES_MAX = 64 << 20, YAML_VALUES_MAX = 2000000 };

/* The receiver takes over the tree. */
typedef void yaml_receiver(struct tree *document, void *context);

/* Hands over each document. The Kubernetes objects under a top-level `items` come first, one by
 * one, so that a long List is never in memory whole. `text` is UTF-8 and starts on line
 * `first_line`. Stops and returns false at the first syntax error. */
bool yaml_read(const char *text, size_t first_line, yaml_receiver *receive, void *context,
               struct faults *faults);
/* Returns the file's first document, or NULL if it has none. Any further ones get a warning. */
struct tree *yaml_read_one(const char *text, size_t first_line, struct faults *faults);
