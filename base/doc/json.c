#include "base/doc/json.h"

#include <yajl/yajl_parse.h>

#include "base/map.h"
#include "base/text.h"

enum { FEW_KEYS = 32 };

struct builder {
    struct tree *root;
    struct tree *open; /* The innermost map or list that has not ended. */
    size_t depth;
    struct buffer key;
    /* For json_parse_list. While `in_items`, each item is a root of its own. */
    json_receiver *receive;
    void *context;
    bool in_items;
    struct tree *item;
};

static bool may_repeat_keys(const struct tree *map)
{
    size_t count = 0;
    TREE_EACH (entry, map) {
        if (++count > FEW_KEYS)
            return true;
        for (const struct tree *earlier = map->first; earlier != entry; earlier = earlier->next) {
            if (earlier->key_tag == entry->key_tag && strcmp(earlier->key, entry->key) == 0)
                return true;
        }
    }
    return false;
}

/* As in Kubernetes, the last value of a key counts. */
static void drop_repeated_keys(struct tree *map)
{
    SCOPED(map_clear) struct map last = {0};
    TREE_EACH (entry, map)
        map_put(&last, entry->key, entry);
    for (struct tree **link = &map->first, *entry; (entry = *link);) {
        if (map_get(&last, entry->key) == entry) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        entry->parent = NULL;
        tree_free(entry);
    }
}

static struct tree *add(struct builder *builder, enum tree_kind kind, const char *text, size_t size)
{
    bool has_key = tree_is(builder->open, TREE_MAP);
    struct tree *value = tree_add_sized(builder->open, has_key ? builder->key.data : NULL,
                                        has_key ? builder->key.size : 0, kind, text, size);
    if (!builder->open)
        *(builder->in_items ? &builder->item : &builder->root) = value;
    return value;
}

static int end_value(struct builder *builder)
{
    if (builder->item && !builder->open) {
        builder->receive(builder->item, builder->context);
        tree_free(builder->item);
        builder->item = NULL;
    }
    return true;
}

static int on_null(void *builder)
{
    add(builder, TREE_NULL, NULL, 0);
    return end_value(builder);
}

static int on_bool(void *builder, int value)
{
    const char *text = value ? "true" : "false";
    add(builder, TREE_BOOL, text, strlen(text));
    return end_value(builder);
}

static int on_number(void *builder, const char *text, size_t size)
{
    add(builder, TREE_NUMBER, text, size);
    return end_value(builder);
}

static int on_text(void *builder, const unsigned char *text, size_t size)
{
    add(builder, TREE_TEXT, size ? (const char *)text : "", size);
    return end_value(builder);
}

static int on_key(void *context, const unsigned char *key, size_t size)
{
    struct builder *builder = context;
    const char *text = size ? (const char *)key : "";
    builder->key.size = 0;
    buffer_append(&builder->key, text, strnlen(text, size));
    return true;
}

static int on_map(void *context)
{
    struct builder *builder = context;
    builder->open = add(builder, TREE_MAP, NULL, 0);
    return ++builder->depth < TREE_DEPTH_MAX;
}

static int on_list(void *context)
{
    struct builder *builder = context;
    bool is_items = builder->receive && builder->depth == 1 && builder->root->kind == TREE_MAP &&
                    text_equal(builder->key.data, "items");
    builder->open = is_items ? NULL : add(builder, TREE_LIST, NULL, 0);
    builder->in_items |= is_items;
    return ++builder->depth < TREE_DEPTH_MAX;
}

static int on_end(void *context)
{
    struct builder *builder = context;
    struct tree *ended = builder->open;
    builder->depth--;
    builder->in_items &= ended != NULL;
    builder->open = ended ? ended->parent : builder->root;
    if (tree_is(ended, TREE_MAP) && may_repeat_keys(ended))
        drop_repeated_keys(ended);
    return end_value(builder);
}

static void describe_failure(yajl_handle parser, yajl_status status, struct error *err)
{
    unsigned char *text = must(yajl_get_error(parser, false, NULL, 0));
    error_format(err, "not valid JSON: %s",
                 status == yajl_status_client_canceled ? "it is nested too deeply"
                                                       : text_trim((char *)text));
    yajl_free_error(parser, text);
}

static struct tree *parse(struct builder builder, bool has_comments, const char *text, size_t size,
                          struct error *err)
{
    static const yajl_callbacks callbacks = {on_null, on_bool, .yajl_number = on_number,
                                             on_text, on_map,  on_key,
                                             on_end,  on_list, on_end};
    yajl_handle parser = must(yajl_alloc(&callbacks, NULL, &builder));
    yajl_config(parser, yajl_allow_comments, has_comments);
    yajl_config(parser, yajl_allow_trailing_garbage, true);
    yajl_config(parser, yajl_dont_validate_strings, true);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text, size);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    if (status != yajl_status_ok) {
        describe_failure(parser, status, err);
        tree_free(builder.item);
        tree_free(builder.root);
        builder.root = NULL;
    }
    yajl_free(parser);
    buffer_clear(&builder.key);
    return builder.root;
}

struct tree *json_parse(const char *text, size_t size, struct error *err)
{
    return parse((struct builder){0}, false, text, size, err);
}

struct tree *json_parse_list(const char *text, size_t size, json_receiver *receive, void *context,
                             struct error *err)
{
    struct tree *list =
        parse((struct builder){.receive = receive, .context = context}, false, text, size, err);
    if (!list || list->kind == TREE_MAP)
        return list;
    error_format(err, "not a JSON object");
    tree_free(list);
    return NULL;
}

/* People leave these in annotations. Returns false if there is none. */
static bool blank_trailing_commas(char *text)
{
    bool in_string = false, found = false;
    for (char *at = text; *at; at++) {
        const char *next = *at == ',' && !in_string ? at + 1 + strspn(at + 1, " \t\r\n") : "";
        if (*next == ']' || *next == '}') {
            *at = ' ';
            found = true;
        }
        in_string ^= *at == '"';
        at += *at == '\\' && at[1];
    }
    return found;
}

struct tree *json_parse_text(const char *text)
{
    struct error ignored;
    struct tree *tree =
        text ? parse((struct builder){0}, true, text, strlen(text), &ignored) : NULL;
    SCOPED_TEXT char *mended = tree ? NULL : xstrdup(text);
    return mended && blank_trailing_commas(mended)
               ? parse((struct builder){0}, true, mended, strlen(mended), &ignored)
               : tree;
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
