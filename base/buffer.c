#include "base/buffer.h"

#include <string.h>

void buffer_grow(struct buffer *buffer, size_t size)
{
    buffer->capacity = MAX(MAX(buffer->capacity * 2, 64), buffer->size + size + 1);
    buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    buffer_add(buffer, text);
}

/* Returns the character at `at` if it breaks a line or changes the direction of what follows it,
 * and otherwise 0. */
static unsigned layout_control(const unsigned char *at)
{
    if (at[0] != 0xe2 || !at[1])
        return 0;
    unsigned code = 0x2000 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU);
    bool is_whole = (at[1] & at[2] & 0x80) != 0;
    return is_whole && ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
               ? code
               : 0;
}

void buffer_add_printable(struct buffer *buffer, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f;
        unsigned layout = layout_control(at);
        if (c1_control || layout) {
            buffer_printf(buffer, "\\u%04x", layout ? layout : at[1]);
            at += layout ? 2 : 1;
        } else if (*at < ' ' || *at == 0x7f) {
            buffer_printf(buffer, "\\x%02x", *at);
        } else {
            buffer_append(buffer, at, 1);
        }
    }
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    if (!size)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = xreallocarray(buffer->data, buffer->size + 1, 1);
    text[buffer->size] = '\0';
    *buffer = (struct buffer){0};
    return text;
}

void buffer_clear(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
