/* shim/kube/protobuf.h: adds a finalizer to an object in the API server's binary form.
 *
 * A claim's opaque parameters are stored byte for byte, and its spec may not change. A patch takes
 * them through JSON, which drops the spaces that some clients write, so the server refuses it. Only
 * the binary form keeps them. */
#pragma once

#include "base/buffer.h"

#define PROTOBUF_TYPE "application/vnd.kubernetes.protobuf"

/* Appends `object` with one more finalizer, as an update of that resourceVersion. Returns false if
 * it is malformed. */
bool protobuf_add_finalizer(const struct buffer *object, const char *version, const char *finalizer,
                            struct buffer *out);
