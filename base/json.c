#include "base/json.h"

#include <json-c/json.h>
#include <limits.h>

#include "base/text.h"

#define DIGITS "0123456789"

static struct tree *from_json(struct tree *parent, const char *key, struct json_object *json)
{
    struct tree *tree = NULL;
    switch (json_object_get_type(json)) {
    case json_type_object:
        tree = tree_add_map(parent, key);
        for (struct lh_entry *entry = lh_table_head(json_object_get_object(json)); entry;
             entry = lh_entry_next(entry))
            from_json(tree, lh_entry_k(entry), lh_entry_v(entry));
        return tree;
    case json_type_array:
        tree = tree_add_list(parent, key);
        for (size_t i = 0; i < json_object_array_length(json); i++)
            from_json(tree, NULL, json_object_array_get_idx(json, i));
        return tree;
    case json_type_boolean:
        return tree_add_bool(parent, key, json_object_get_boolean(json));
    case json_type_int:
        return tree_add_int(parent, key, json_object_get_int64(json));
    case json_type_double:
        return tree_add(parent, key, TREE_NUMBER, json_object_get_string(json));
    default:
        return tree_add_text(parent, key, json_object_get_string(json));
    }
}

static struct tree *parse_keyed(const char *key, struct tree *parent, const char *text, size_t size,
                                size_t *used, struct error *err)
{
    struct json_tokener *tokener = must(json_tokener_new_ex(TREE_DEPTH_MAX));
    struct json_object *json = json_tokener_parse_ex(tokener, text, (int)MIN(size, INT_MAX));
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    if (used)
        *used = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (problem != json_tokener_success) {
        error_format(err, "not valid JSON: %s",
                     problem == json_tokener_continue ? "it ends too soon"
                                                      : json_tokener_error_desc(problem));
        return NULL;
    }
    struct tree *tree = from_json(parent, key, json);
    json_object_put(json);
    return tree;
}

struct tree *json_parse(const char *text, size_t size, size_t *used, struct error *err)
{
    return parse_keyed(NULL, NULL, text, size, used, err);
}

struct tree *json_parse_text(const char *text)
{
    struct error ignored;
    return text ? json_parse(text, strlen(text), NULL, &ignored) : NULL;
}

struct cursor {
    const char *at, *end;
};

static bool skip(struct cursor *cursor, char wanted)
{
    while (cursor->at < cursor->end && strchr(" \t\r\n", *cursor->at))
        cursor->at++;
    if (cursor->at == cursor->end || *cursor->at != wanted)
        return false;
    cursor->at++;
    return true;
}

static struct tree *next_value(struct cursor *cursor, struct tree *parent, const char *key,
                               struct error *err)
{
    size_t used = 0;
    struct tree *tree =
        parse_keyed(key, parent, cursor->at, (size_t)(cursor->end - cursor->at), &used, err);
    cursor->at += used;
    return tree;
}

static bool stream_items(struct cursor *cursor, json_receiver *receive, void *context,
                         struct error *err)
{
    for (; !skip(cursor, ']'); skip(cursor, ',')) {
        SCOPED_TREE struct tree *item = next_value(cursor, NULL, NULL, err);
        if (!item)
            return false;
        receive(item, context);
    }
    return true;
}

struct tree *json_parse_list(const char *text, size_t size, json_receiver *receive, void *context,
                             struct error *err)
{
    struct cursor cursor = {text, text + size};
    struct tree *list = tree_add_map(NULL, NULL);
    error_format(err, "not a JSON object");
    bool ok = skip(&cursor, '{');
    for (; ok && !skip(&cursor, '}'); skip(&cursor, ',')) {
        SCOPED_TREE struct tree *key = next_value(&cursor, NULL, NULL, err);
        if (!tree_is(key, TREE_TEXT) || !skip(&cursor, ':'))
            ok = false;
        else if (text_equal(key->text, "items") && skip(&cursor, '['))
            ok = stream_items(&cursor, receive, context, err);
        else
            ok = next_value(&cursor, list, key->text, err) != NULL;
    }
    if (ok)
        return list;
    tree_free(list);
    return NULL;
}

/* YAML also has 007, and json-c lets NaN and "1." in. */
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

/* Of the character that starts with a byte above 127; 0 if it is not UTF-8. */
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

/* Messages quote the first so many bytes of a value, which may end inside a character. */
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

static struct json_object *to_json(const struct tree *tree)
{
    struct json_object *json = NULL;
    switch (tree->kind) {
    case TREE_MAP:
        json = must(json_object_new_object());
        TREE_EACH (child, tree)
            json_object_object_add_ex(json, child->key, to_json(child),
                                      JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
        return json;
    case TREE_LIST:
        json = must(json_object_new_array());
        TREE_EACH (child, tree)
            json_object_array_add(json, to_json(child));
        return json;
    case TREE_BOOL:
        return must(json_object_new_boolean(text_equal(tree->text, "true")));
    case TREE_NUMBER:
        if (!is_json_number(tree->text))
            return must(json_object_new_string(tree->text));
        return must(json_object_new_double_s(0, tree->text)); /* Written as its text. */
    case TREE_TEXT:
        return must(json_object_new_string(tree->text));
    default:
        return NULL;
    }
}

void json_write(const struct tree *tree, struct buffer *out)
{
    struct json_object *json = to_json(tree);
    size_t size = 0;
    const char *text =
        json_object_to_json_string_length(json, JSON_C_TO_STRING_NOSLASHESCAPE, &size);
    append_as_utf8(out, must((void *)text), size);
    json_object_put(json);
}
