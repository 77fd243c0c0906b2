#include "base/doc/json.h"

#include <ctype.h>
#include <json-c/json.h>
#include <limits.h>

#include "base/text.h"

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

enum {
    AS_SERVERS_WRITE = JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS,
    AS_PEOPLE_WRITE = 0
};

static struct tree *parse_keyed(const char *key, struct tree *parent, int manner, const char *text,
                                size_t size, size_t *used, struct error *err)
{
    struct json_tokener *tokener = must(json_tokener_new_ex(TREE_DEPTH_MAX));
    json_tokener_set_flags(tokener, manner);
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

struct tree *json_parse_text(const char *text)
{
    struct error ignored;
    return text ? parse_keyed(NULL, NULL, AS_PEOPLE_WRITE, text, strlen(text), NULL, &ignored)
                : NULL;
}

const struct tree *json_parse_again(struct json_memo *memo, const char *text)
{
    if (text && text_assign(&memo->text, text)) {
        tree_free(memo->tree);
        memo->tree = json_parse_text(text);
    }
    return text ? memo->tree : NULL;
}

void json_memo_clear(struct json_memo *memo)
{
    free(memo->text);
    tree_free(memo->tree);
    *memo = (struct json_memo){0};
}

struct cursor {
    const char *at, *end;
};

static void skip_spaces(struct cursor *cursor)
{
    while (cursor->at < cursor->end && (*cursor->at == ' ' || *cursor->at == '\n' ||
                                        *cursor->at == '\t' || *cursor->at == '\r'))
        cursor->at++;
}

static bool skip(struct cursor *cursor, char wanted)
{
    skip_spaces(cursor);
    if (cursor->at == cursor->end || *cursor->at != wanted)
        return false;
    cursor->at++;
    return true;
}

static struct tree *refuse(const struct cursor *cursor, const char *problem, struct error *err)
{
    error_format(err, "not valid JSON: %s",
                 cursor->at == cursor->end ? "it ends too soon" : problem);
    return NULL;
}

/* A stretch of the text, without a final NUL. */
struct span {
    const char *text;
    size_t size;
};

/* Takes a string that has no escapes. */
static bool take_plain_text(struct cursor *cursor, struct span *span)
{
    if (cursor->at == cursor->end || *cursor->at != '"')
        return false;
    const char *start = cursor->at + 1, *at = start;
    while (at < cursor->end && *at != '"' && *at != '\\' && *at)
        at++;
    if (at == cursor->end || *at != '"')
        return false;
    *span = (struct span){start, (size_t)(at - start)};
    cursor->at = at + 1;
    return true;
}

/* Takes true, false, null or a small whole number, if it is followed by what ends a value. */
static bool take_plain_word(struct cursor *cursor, struct span *span, enum tree_kind *kind)
{
    enum { DIGITS_MAX = 18 };
    const char *start = cursor->at, *at = start;
    bool is_number = true;
    for (; at < cursor->end && (isdigit((unsigned char)*at) || islower((unsigned char)*at)); at++)
        is_number &= *at <= '9';
    size_t size = (size_t)(at - start);
    if (!size || at == cursor->end || (*at != ',' && *at != '}' && *at != ']'))
        return false;
    if (is_number && size <= DIGITS_MAX && (size == 1 || *start != '0'))
        *kind = TREE_NUMBER;
    else if (!strncmp(start, "true", MAX(size, 4)) || !strncmp(start, "false", MAX(size, 5)))
        *kind = TREE_BOOL;
    else if (!strncmp(start, "null", MAX(size, 4)))
        *kind = TREE_NULL;
    else
        return false;
    *span = (struct span){*kind == TREE_NULL ? NULL : start, size};
    cursor->at = at;
    return true;
}

static struct tree *take_with_library(struct cursor *cursor, struct tree *parent, struct span key,
                                      struct error *err)
{
    size_t used = 0;
    SCOPED_TEXT char *name = key.text ? xstrndup(key.text, key.size) : NULL;
    struct tree *tree = parse_keyed(name, parent, AS_SERVERS_WRITE, cursor->at,
                                    (size_t)(cursor->end - cursor->at), &used, err);
    cursor->at += used;
    return tree;
}

static struct tree *take_value(struct cursor *cursor, struct tree *parent, struct span key,
                               int depth, struct error *err);

static struct tree *take_entry(struct cursor *cursor, struct tree *map, int depth,
                               struct error *err)
{
    struct span key = {0};
    SCOPED_TREE struct tree *escaped = NULL;
    skip_spaces(cursor);
    if (!take_plain_text(cursor, &key)) {
        if (cursor->at < cursor->end && *cursor->at == '"')
            escaped = take_with_library(cursor, NULL, key, err);
        if (!escaped)
            return refuse(cursor, "a key is expected", err);
        key = (struct span){escaped->text, strlen(escaped->text)};
    }
    return skip(cursor, ':') ? take_value(cursor, map, key, depth, err)
                             : refuse(cursor, "a colon is expected", err);
}

static bool take_members(struct cursor *cursor, struct tree *tree, int depth, struct error *err)
{
    char closing = tree->kind == TREE_MAP ? '}' : ']';
    if (skip(cursor, closing))
        return true;
    do {
        if (tree->kind == TREE_MAP ? !take_entry(cursor, tree, depth, err)
                                   : !take_value(cursor, tree, (struct span){0}, depth, err))
            return false;
    } while (skip(cursor, ','));
    return skip(cursor, closing) || refuse(cursor, "a comma is expected", err);
}

/* Leaves only escapes and unusual numbers to json-c, since building its objects first would take a
 * sixth of a scheduler's CPU time. */
static struct tree *take_value(struct cursor *cursor, struct tree *parent, struct span key,
                               int depth, struct error *err)
{
    if (depth == TREE_DEPTH_MAX)
        return refuse(cursor, "nesting too deep", err);
    struct span scalar = {0};
    enum tree_kind kind = skip(cursor, '{') ? TREE_MAP : skip(cursor, '[') ? TREE_LIST : TREE_TEXT;
    if (kind == TREE_TEXT && !take_plain_text(cursor, &scalar) &&
        !take_plain_word(cursor, &scalar, &kind))
        return take_with_library(cursor, parent, key, err);
    struct tree *tree = tree_add_sized(parent, key.text, key.size, kind, scalar.text, scalar.size);
    if (kind < TREE_LIST || take_members(cursor, tree, depth + 1, err))
        return tree;
    tree_free(tree);
    return NULL;
}

static struct tree *next_value(struct cursor *cursor, struct tree *parent, const char *key,
                               struct error *err)
{
    return take_value(cursor, parent, (struct span){key, key ? strlen(key) : 0}, 0, err);
}

struct tree *json_parse(const char *text, size_t size, size_t *used, struct error *err)
{
    struct cursor cursor = {text, text + size};
    struct tree *tree = next_value(&cursor, NULL, NULL, err);
    if (used)
        *used = (size_t)(cursor.at - text);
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
