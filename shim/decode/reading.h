/* shim/decode/reading.h: what a decoder is given in order to turn the tree of one object into its
 * facts. */
#pragma once

#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/map.h"
#include "core/model/requirements.h"
#include "shim/seam.h"

/* What objects that are alike have only once. */
struct sharing {
    struct requirements_table requirements;
    struct map pod_commons;
    struct json_memo last_record;
};

/* What a reader may use besides the tree. */
struct reading {
    struct faults *faults;
    struct sharing *sharing;
    const struct tree *object, *metadata, *spec, *status;
    enum kind kind;
    const void *earlier;   /* The stored object's facts so far, zeroed at first; or NULL. */
    struct faults *excess; /* Takes what is over a limit but otherwise right; NULL for `faults`. */
};
