/* base/k8s/field.h: typed reads of a map's fields. An absent field gives the fallback. A wrong one
 * records a fault and also gives the fallback. Files are read as people write them: any scalar may
 * be quoted or not, and `{}` and `[]` both mean "none". `map` may be NULL.
 * Finding a field costs O(keys), so a loop over a map's entries uses the `value_` forms. */
#pragma once

#include "base/doc/faults.h"
#include "base/k8s/labels.h"
#include "base/k8s/resources.h"

/* A list of words for field_choice and field_check_keys. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The most entries in one map of labels or resources. */
enum { FIELD_LABELS_MAX = 1000, FIELD_RESOURCES_MAX = 64 };

const char *value_text(struct faults *faults, const struct tree *value);
const char *field_text(struct faults *faults, const struct tree *map, const char *key);
/* An absent or empty field is a fault, and gives "". */
const char *field_required(struct faults *faults, const struct tree *map, const char *key);
bool field_bool(struct faults *faults, const struct tree *map, const char *key, bool fallback);
int64_t field_int(struct faults *faults, const struct tree *map, const char *key, int64_t least,
                  int64_t most, int64_t fallback);
int64_t field_duration(struct faults *faults, const struct tree *map, const char *key,
                       int64_t fallback_ms);
/* Returns milliseconds since 1970, or 0. */
int64_t field_timestamp(struct faults *faults, const struct tree *map, const char *key);
/* Parses `text`, which is all or part of the value `at`. */
amount_t text_quantity(struct faults *faults, const struct tree *at, const char *text);
amount_t value_quantity(struct faults *faults, const struct tree *value);
/* Returns the index of the field's word in `words`. An empty field counts as absent, and a fallback
 * of -1 makes the field required. */
int field_choice(struct faults *faults, const struct tree *map, const char *key,
                 const char *const *words, int fallback);

/* Returns the map or list, or NULL after a fault if it has more than `most` entries. */
struct tree *value_bounded(struct faults *faults, struct tree *value, size_t most);
struct tree *value_map(struct faults *faults, struct tree *value);
struct tree *field_map(struct faults *faults, const struct tree *map, const char *key);
struct tree *field_bounded_map(struct faults *faults, const struct tree *map, const char *key,
                               size_t most);
struct tree *field_list(struct faults *faults, const struct tree *map, const char *key);
/* Reads a list whose items must all be maps. */
struct tree *field_maps(struct faults *faults, const struct tree *map, const char *key);

/* These add to `out`. */
void field_atoms(struct faults *faults, const struct tree *map, const char *key, atoms_t *out);
void field_labels(struct faults *faults, const struct tree *map, const char *key, labels_t *out);
void field_resources(struct faults *faults, const struct tree *map, const char *key,
                     resources_t *out);

/* Fills a map, as the reverse of field_resources. Amounts that belong to a flavor are left out. */
void resources_write(const resources_t *resources, struct tree *map);

/* Returns the index of `text` among `words`, or -1. */
int words_find(const char *const *words, const char *text);
/* Returns "did you mean X?" if one of the words is close, and otherwise "use A, B or C". The caller
 * frees it. */
char *words_advice(const char *const *words, const char *text);
/* These keep keys out of fault_unread. The first is for those that do not bear on scheduling. The
 * second gives its own reason, unless the value is false or empty. */
void field_ignore(const struct tree *map, const char *const *keys);
void field_warn_if_set(struct faults *faults, const struct tree *map, const char *key,
                       const char *why);
void value_warn_if_set(struct faults *faults, const struct tree *value, const char *why);
/* Warns of what stands beside an object's spec or in its metadata, and belongs in neither. */
void field_warn_of_stray_keys(struct faults *faults, const struct tree *object);
/* Records a fault for each key that is not `known`. */
void field_check_keys(struct faults *faults, const struct tree *map, const char *const *known);
/* Warns of keys that look like a misspelt known one. This is for maps that have more keys than
 * monoq reads. */
void field_check_spelling(struct faults *faults, const struct tree *map, const char *const *known);
