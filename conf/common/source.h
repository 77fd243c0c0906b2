/* conf/common/source.h: a *source* is a piece of configuration as it was found, parsed into a tree
 * but not yet interpreted. */
#pragma once

#include "base/doc/faults.h"

enum { CONF_SIZE_MAX = 16 << 20 };

enum dialect {
    DIALECT_NATIVE,
    DIALECT_YUNIKORN,
    DIALECT_DESCHEDULER,
    DIALECT_KUBE_SCHEDULER,
    DIALECT_KUEUE_SETTINGS,    /* Kueue's Configuration. */
    DIALECT_YUNIKORN_SETTINGS, /* The flat keys of its ConfigMap, under `yunikornDefaults`. */
    DIALECT_COUNT,             /* The number of dialects that a ConfigMap can hold. */
    DIALECT_KUEUE,             /* A source of this dialect is one object. */
    DIALECT_HOPSWORKS,
    DIALECT_QUEUE, /* One Queue of Volcano's or KAI's. */
};

/* A file loads whole or not at all, while a bad object in the cluster deactivates only itself. */
enum origin { ORIGIN_FILE, ORIGIN_CLUSTER, ORIGIN_DEFAULT };

struct conf_source {
    char *file;
    enum dialect dialect;
    struct tree *document;
    enum origin origin;
};

typedef VEC(struct conf_source) conf_sources_t;

/* Functions that take `faults` name the source after `faults->file`. */
void conf_add_native(conf_sources_t *sources, const char *text, size_t first_line,
                     struct faults *faults);
bool conf_is_queues_yaml(const struct tree *document);
/* Whether the document is one of Kueue's objects, of a kind that monoq reads. */
bool conf_is_kueue_object(const struct tree *document);
/* Whether it is a Queue of Volcano's or KAI's. */
bool conf_is_queue_object(const struct tree *document);
bool conf_is_hopsworks_values(const struct tree *document);
/* Takes over the document, which may be NULL. */
void conf_add(conf_sources_t *sources, const char *file, enum dialect dialect,
              struct tree *document, enum origin origin);

/* The dialect of a document that names its kind, such as a DeschedulerPolicy; or DIALECT_COUNT. */
enum dialect conf_dialect_of(const struct tree *document);
/* Whether the text looks like such a document, without parsing it. */
bool conf_text_is(const char *text, enum dialect dialect);
/* Adds a file that is the text of `entry` in another one. `entry` may be NULL. */
void conf_add_text(conf_sources_t *sources, const struct tree *entry, enum dialect dialect,
                   struct faults *faults);

/* `data` is that of one of YuniKorn's ConfigMaps. The caller frees the key. */
char *conf_queues_key(const struct tree *data);
void conf_add_yunikorn_settings(conf_sources_t *sources, const struct tree *data,
                                struct faults *faults);

/* The entry of a ConfigMap that holds a file in this dialect, or NULL. */
struct tree *conf_configmap_entry(const struct tree *configmap, enum dialect dialect);
/* Whether a ConfigMap has a key in this dialect, even an empty one. */
bool conf_configmap_has(const struct tree *configmap, enum dialect dialect);
void conf_add_configmap(conf_sources_t *sources, const struct tree *configmap, enum dialect dialect,
                        struct faults *faults);

/* Appends copies. */
void conf_sources_extend(conf_sources_t *to, const conf_sources_t *from);
/* The hash is equal for sources that have the same content. */
uint64_t conf_sources_hash(const conf_sources_t *sources);
void conf_sources_clear(conf_sources_t *sources);
