/* base/buffer.h: a growable string of text or bytes, always followed by a NUL. A zeroed one is
 * empty. */
#pragma once

#include <string.h>

#include "base/alloc.h"

struct buffer {
    char *data;
    size_t size, capacity;
};

#define SCOPED_BUFFER SCOPED(buffer_clear)
/* Appends the bytes of a variable, to build a hash key. */
#define BUFFER_VALUE(buffer, value) buffer_append(buffer, &(value), sizeof(value))

/* Makes room for that many more bytes. */
void buffer_grow(struct buffer *buffer, size_t size);

/* This is inline, since most appends are a few bytes of known size. */
static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (!buffer->data || buffer->size + size >= buffer->capacity)
        buffer_grow(buffer, size);
    if (size)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}
void buffer_add(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
/* Appends text with its control characters escaped, so that it cannot steer a terminal or forge a
 * log line. */
void buffer_add_printable(struct buffer *buffer, const char *text);
void buffer_truncate(struct buffer *buffer, size_t size);
/* Drops the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);
/* Never returns NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Returns the text, which the caller frees, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
void buffer_clear(struct buffer *buffer);
