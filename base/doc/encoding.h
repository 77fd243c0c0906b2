/* base/doc/encoding.h: bytes that arrive wrapped. Each appends to `out`. */
#pragma once

#include "base/buffer.h"

/* The caller frees it. */
char *base64_encode(const char *text);
bool base64_decode(const char *text, struct buffer *out);
/* False if the data is broken or holds more than `size_max` bytes. */
bool gzip_decode(const struct buffer *data, size_t size_max, struct buffer *out);
