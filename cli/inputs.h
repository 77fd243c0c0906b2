/* cli/inputs.h: reads the files that a command is given, and recognises each by its content. */
#pragma once

#include "base/doc/packed_store.h"
#include "conf/common/policy.h"
#include "sim/sim.h"

enum { MANIFEST_FILE_SIZE_MAX = 1 << 30 };

struct inputs {
    /* This takes the Kubernetes objects. If it is NULL, only configuration is read, including that
     * in ConfigMaps. */
    struct sim *sim;
    const char *default_namespace; /* Or NULL. */
    bool thorough; /* A bad ConfigMap is an error even if it is applied after the start. */

    conf_sources_t sources;
    /* Copies of the queues and Kueue's other objects that go into the cluster, kept to be checked.
     */
    conf_sources_t policy_objects;
    struct faults faults;
    size_t object_count;
    /* Objects of unknown custom kinds wait here, since `job_kinds` may come in a later file. */
    VEC(struct custom_object *) custom_objects;
    struct packed_store packed_store;

    VEC(struct config_map_input) config_maps;
    atoms_t skipped_kinds;
    bool file_has_queues;
    bool file_is_data; /* A kustomization puts it in a ConfigMap, so it may hold anything. */
};

/* A ConfigMap that goes through the embedded cluster, kept to be checked against the files. */
struct config_map_input {
    conf_sources_t sources;
    bool comes_later;
};

void inputs_read(struct inputs *inputs, const atoms_t *paths);
/* Loads the policy and resolves references, only to find faults. */
void inputs_check(struct inputs *inputs);
/* Logs the faults and forgets them. Returns false if any was an error. */
bool inputs_report(struct inputs *inputs);
void inputs_clear(struct inputs *inputs);

/* cli/skipped_kinds.c */

bool api_group_is_custom(const char *api_version);
/* Records a fault for a misspelt kind, and warns of a skipped one if it would affect scheduling. */
void inputs_note_skipped(struct inputs *inputs, const struct tree *object, const char *api_version,
                         const char *name);
/* The same for a custom kind that `job_kinds` has not defined either. */
void inputs_note_unknown_job(struct inputs *inputs, const struct tree *object);
