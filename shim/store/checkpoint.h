/* shim/store/checkpoint.h: ConfigMaps in monoq's own namespace, where tenants cannot write, that
 * hold what must outlast a restart or reach the other replicas.
 *
 * Each key holds one record: a JSON object with a `version`. A large one is gzip data under KEY.gz.
 * A record is written until the watch shows it, and again if someone changes it. */
#pragma once

#include "shim/store/store.h"

struct config_map {
    struct object object;
    struct tree *facts; /* The whole object is kept, since there are few. */
};

enum checkpoint_name {
    CHECKPOINT_CONFIG,
    CHECKPOINT_QUEUES,
    CHECKPOINT_USAGE,
    CHECKPOINT_REFUSALS, /* This is the only checkpoint that a standby writes. */
    CHECKPOINT_MOVES,
    CHECKPOINT_COUNT
};

/* The key of a checkpoint that has one record. */
#define CHECKPOINT_KEY "record.json"

struct checkpoint {
    struct tree *patch; /* The patch that writes this process's record, or NULL if there is none. */
    struct timer timer;
    unsigned tries;
};

const char *checkpoint_config_map(enum checkpoint_name name);
/* Returns CHECKPOINT_COUNT for a ConfigMap that is no checkpoint. */
enum checkpoint_name checkpoint_find(const struct shim *shim, const char *namespace,
                                     const char *name);
/* The ConfigMap as the watch last showed it, or NULL. */
const struct tree *checkpoint_object(const struct shim *shim, enum checkpoint_name name);
/* Returns the record, which the caller frees, or NULL if it is absent, damaged or of a later
 * version. */
struct tree *checkpoint_read(const struct shim *shim, enum checkpoint_name name, const char *key);
/* Like checkpoint_read, but from the given ConfigMap, which may be NULL. */
struct tree *checkpoint_decode(const struct tree *object, const char *key);
/* An empty record of this version. The caller frees it. */
struct tree *checkpoint_new_record(void);
/* Replaces this process's record and removes the `obsolete` keys. `obsolete` may be NULL. */
void checkpoint_write(struct shim *shim, enum checkpoint_name name, const char *key,
                      const struct tree *record, const atoms_t *obsolete);
/* Like checkpoint_write, but it does not wait for the watch to show the last record. An empty
 * record creates no ConfigMap. */
void checkpoint_write_now(struct shim *shim, enum checkpoint_name name, const char *key,
                          const struct tree *record);
/* Writes the record again if the ConfigMap lacks it. Call it after the ConfigMap has changed, or
 * this process has begun to lead. */
void checkpoint_review(struct shim *shim, enum checkpoint_name name);
void checkpoints_clear(struct shim *shim);
