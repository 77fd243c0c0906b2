/* shim/store/checkpoint.h: ConfigMaps in monoq's own namespace, where tenants cannot write, that
 * hold what must outlast a restart or reach the other replicas.
 *
 * Each key holds one record: a JSON object with a `version`. A large one is gzip data under KEY.gz.
 * A record is written until the watch shows it, and again if someone changes it. */
#pragma once

#include "shim/store/store.h"

struct config_map {
    struct object object;
    struct tree *facts; /* The whole object; there are few. */
};

enum checkpoint_name {
    CHECKPOINT_CONFIG,
    CHECKPOINT_QUEUES,
    CHECKPOINT_REFUSALS, /* The only one that a standby writes. */
    CHECKPOINT_COUNT
};

/* The key of a checkpoint that has one record. */
#define CHECKPOINT_KEY "record.json"

struct checkpoint {
    struct tree *patch; /* Gives the ConfigMap this process's record. NULL if it has none. */
    struct timer timer;
    unsigned tries;
};

const char *checkpoint_config_map(enum checkpoint_name name);
/* CHECKPOINT_COUNT for any other ConfigMap. */
enum checkpoint_name checkpoint_find(const struct shim *shim, const char *namespace,
                                     const char *name);
/* The ConfigMap as the watch last showed it, or NULL. */
const struct tree *checkpoint_object(const struct shim *shim, enum checkpoint_name name);
/* NULL if it is absent, damaged or of a later version. The caller frees it. */
struct tree *checkpoint_read(const struct shim *shim, enum checkpoint_name name, const char *key);
/* The same, from a ConfigMap at hand, which may be NULL. */
struct tree *checkpoint_decode(const struct tree *object, const char *key);
/* An empty record of this version. The caller frees it. */
struct tree *checkpoint_new_record(void);
/* Replaces this process's record, and has the `obsolete` keys removed, which may be NULL. */
void checkpoint_write(struct shim *shim, enum checkpoint_name name, const char *key,
                      const struct tree *record, const atoms_t *obsolete);
/* After the ConfigMap has changed, or this process has begun to lead. */
void checkpoint_review(struct shim *shim, enum checkpoint_name name);
void checkpoints_clear(struct shim *shim);
