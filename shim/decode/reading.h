/* shim/decode/reading.h: what a decoder is given in order to turn the tree of one object into its
 * facts. */
#pragma once

#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/map.h"
#include "core/model/requirements.h"
#include "shim/seam.h"

/* Tables through which similar objects share one copy of their facts. */
struct sharing {
    struct requirements_table requirements;
    struct map pod_commons, queue_labels;
    struct json_memo last_record;
};

/* The object to read, and what a decoder may use besides. */
struct reading {
    struct faults *faults;
    struct sharing *sharing;
    const struct tree *object, *metadata, *spec, *status;
    enum kind kind;
    /* The stored object's previous facts, which are zeroed at first. NULL if the object is not
     * stored. */
    const void *earlier;
    /* Receives the faults of values that are valid but over a limit. If it is NULL, `faults`
     * does. */
    struct faults *excess;
};
