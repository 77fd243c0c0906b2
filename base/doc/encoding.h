/* base/doc/encoding.h: base64 and gzip. The decoders append to `out`. */
#pragma once

#include "base/buffer.h"

/* The caller frees it. */
char *base64_encode(const char *text);
/* Returns the text gzipped and then base64-encoded, for a ConfigMap's binaryData. The caller frees
 * it. */
char *compress_to_base64(const char *text);
bool base64_decode(const char *text, struct buffer *out);
/* Returns false if the data is damaged or unpacks to more than `size_max` bytes. */
bool gzip_decode(const struct buffer *data, size_t size_max, struct buffer *out);
