/* Writes trees as JSON. Few texts need escaping, and yajl does that. */
#include <ctype.h>
#include <yajl/yajl_gen.h>

#include "base/doc/json.h"

#define DIGITS "0123456789"

/* A tree's number may not be valid JSON, since YAML allows 007. */
static bool is_json_number(const char *text)
{
    const char *at = text + (*text == '-');
    size_t digits = *at == '0' ? 1 : strspn(at, DIGITS);
    at += digits;
    if (digits && *at == '.') {
        digits = strspn(++at, DIGITS);
        at += digits;
    }
    if (digits && (*at == 'e' || *at == 'E')) {
        at += 1 + (at[1] == '+' || at[1] == '-');
        digits = strspn(at, DIGITS);
        at += digits;
    }
    return digits && !*at;
}

/* Returns the size of a character that starts with a byte above 127, or 0 if it is not UTF-8. */
static size_t character_size(const unsigned char *at)
{
    size_t size = at[0] < 0xc2 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : at[0] < 0xf5 ? 4 : 0;
    /* These bounds keep out overlong forms, surrogates and all beyond U+10FFFF. */
    unsigned least = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    unsigned most = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < size; i++, least = 0x80, most = 0xbf) {
        if (at[i] < least || at[i] > most)
            return 0;
    }
    return size;
}

/* Replaces bytes that are not UTF-8. They occur when a message quotes the start of a value and cuts
 * a character. */
static void append_as_utf8(struct buffer *out, const char *text, size_t size)
{
    size_t done = 0;
    for (size_t i = 0; i < size;) {
        const unsigned char *at = (const unsigned char *)text + i;
        size_t step = *at < 0x80 ? 1 : character_size(at);
        if (!step) {
            buffer_append(out, text + done, i - done);
            buffer_add(out, "\xef\xbf\xbd");
            done = i + 1;
        }
        i += MAX(step, 1);
    }
    buffer_append(out, text + done, size - done);
}

/* Stored seals are digests of text whose escapes are in lower case. */
static void lower_escapes(char *at)
{
    for (; (at = strchr(at, '\\')); at += 2) {
        if (at[1] == 'u')
            at[5] = (char)tolower((unsigned char)at[5]);
    }
}

static void write_text(const char *text, struct buffer *out)
{
    size_t size = 0;
    while (text[size] >= ' ' && text[size] <= '~' && text[size] != '"' && text[size] != '\\')
        size++;
    if (!text[size]) {
        buffer_append(out, "\"", 1);
        buffer_append(out, text, size);
        buffer_append(out, "\"", 1);
        return;
    }
    yajl_gen generator = must(yajl_gen_alloc(NULL));
    const unsigned char *escaped = NULL;
    yajl_gen_string(generator, (const unsigned char *)text, strlen(text));
    yajl_gen_get_buf(generator, &escaped, &size);
    size_t start = out->size;
    append_as_utf8(out, (const char *)escaped, size);
    lower_escapes(out->data + start);
    yajl_gen_free(generator);
}

static void write_members(const struct tree *tree, struct buffer *out)
{
    bool is_map = tree->kind == TREE_MAP;
    buffer_append(out, is_map ? "{" : "[", 1);
    TREE_EACH (child, tree) {
        if (is_map) {
            write_text(child->key, out);
            buffer_append(out, ":", 1);
        }
        json_write(child, out);
        if (child->next)
            buffer_append(out, ",", 1);
    }
    buffer_append(out, is_map ? "}" : "]", 1);
}

void json_write(const struct tree *tree, struct buffer *out)
{
    if (tree->kind >= TREE_LIST)
        write_members(tree, out);
    else if (tree->kind == TREE_NULL)
        buffer_add(out, "null");
    else if (tree->kind == TREE_BOOL)
        buffer_add(out, strcmp(tree->text, "true") == 0 ? "true" : "false");
    else if (tree->kind == TREE_NUMBER && is_json_number(tree->text))
        buffer_add(out, tree->text);
    else
        write_text(tree->text, out);
}
