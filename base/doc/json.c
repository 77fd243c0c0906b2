#include "base/doc/json.h"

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

struct tree *json_parse(const char *text, size_t size, size_t *used, struct error *err)
{
    return parse_keyed(NULL, NULL, AS_SERVERS_WRITE, text, size, used, err);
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
    struct tree *tree = parse_keyed(key, parent, AS_SERVERS_WRITE, cursor->at,
                                    (size_t)(cursor->end - cursor->at), &used, err);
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
