#include "base/doc/yaml.h"

#include <ctype.h>
#include <stdio.h>
#include <yaml.h>

#include "base/map.h"
#include "base/text.h"

struct builder {
    const char *text;
    size_t first_line;
    struct faults *faults;
    yaml_receiver *receive;
    void *context;
    bool streams_items;
    yaml_parser_t parser;
    yaml_event_t event;
    struct map anchors;    /* A copy of each anchored value, by the anchor's name. */
    struct tree *document; /* The document that is being read. */
    size_t copied_bytes, values;
};

static size_t event_line(const struct builder *builder)
{
    return builder->first_line + builder->event.start_mark.line;
}

static const char *line_start(const char *text, size_t line)
{
    for (const char *end; line > 0 && (end = strchr(text, '\n')); line--)
        text = end + 1;
    return text;
}

static const char *syntax_advice(const char *problem, const char *text, size_t number)
{
    const char *previous = line_start(text, number - (number > 0)),
               *line = line_start(previous, number > 0);
    const char *end = strchrnul(line, '\n');
    if (memchr(line, '\t', strspn(line, " \t-")))
        return "YAML cannot be indented with tabs, so use spaces";
    if (text_starts(line, "```"))
        return "this is a Markdown fence, so remove the line";
    if (memmem(previous, (size_t)(end - previous), "\xc2\xa0", 2))
        return "there is a no-break space here or just above, so retype it as a plain space";
    /* Helm, Jinja and Terraform. The parser may stumble some lines after their markup. */
    if (memmem(text, (size_t)(end - text), "{{", 2) ||
        memmem(text, (size_t)(end - text), "{%", 2) ||
        memmem(text, (size_t)(end - text), "%{", 2) ||
        memmem(previous, (size_t)(end - previous), "${", 2))
        return "this looks like a template, so render it first";
    for (const char *const *at = (const char *[]){text, previous, line, NULL}; *at; at++) {
        if (text_starts(*at + strspn(*at, " \t"), "//"))
            return "a comment starts with #, so remove the // line here or above";
    }
    if (strstr(problem, "alphabetic or numeric"))
        return "a value that starts with * or & needs quotes";
    if (strstr(problem, "<document start>"))
        return "put a line of --- between documents";
    if (strstr(problem, "end of stream"))
        return "close the quote, or check that the file is complete";
    return "check the indentation, quotes and brackets here and just above";
}

static bool advance(struct builder *builder)
{
    yaml_parser_t *parser = &builder->parser;
    yaml_event_delete(&builder->event);
    if (yaml_parser_parse(parser, &builder->event))
        return true;
    const char *problem = must((void *)parser->problem);
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        line = 0;
        for (size_t i = 0; i < parser->problem_offset && builder->text[i]; i++)
            line += builder->text[i] == '\n';
        fault_on_line(builder->faults, builder->first_line + line,
                      "%s; save the file as UTF-8 text", problem);
    } else {
        if (parser->context && strstr(problem, "end of stream"))
            line = parser->context_mark.line;
        fault_on_line(builder->faults, builder->first_line + line, "not valid YAML or JSON: %s; %s",
                      problem, syntax_advice(problem, builder->text, line));
    }
    return false;
}

static bool refuse(struct builder *builder, const char *message)
{
    fault_on_line(builder->faults, event_line(builder), "%s", message);
    return false;
}

static bool refuse_depth(struct builder *builder)
{
    fault_on_line(builder->faults, event_line(builder),
                  "nested more than %d levels deep; flatten it", TREE_DEPTH_MAX);
    return false;
}

/* Counts what a copy of `tree` at `depth` would take, and refuses it past the limits. */
static bool afford_copy(struct builder *builder, const struct tree *tree, size_t depth)
{
    builder->copied_bytes +=
        sizeof *tree * 2 + strlen(tree->key) + strlen(text_or(tree_text(tree), ""));
    if (builder->copied_bytes > YAML_ALIAS_BYTES_MAX) {
        fault_on_line(builder->faults, event_line(builder),
                      "aliases expand to more than %d MiB; use fewer", YAML_ALIAS_BYTES_MAX >> 20);
        return false;
    }
    if (depth > TREE_DEPTH_MAX)
        return refuse_depth(builder);
    TREE_EACH (child, tree) {
        if (!afford_copy(builder, child, depth + 1))
            return false;
    }
    return true;
}

static bool remember(struct builder *builder, const char *anchor, const struct tree *tree)
{
    if (!afford_copy(builder, tree, 0))
        return false;
    struct tree *old = map_get(&builder->anchors, anchor),
                *copy = tree_add_copy(NULL, anchor, tree);
    map_put(&builder->anchors, copy->key, copy);
    tree_free(old);
    return true;
}

static enum tree_kind scalar_kind(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || event->data.scalar.tag)
        return TREE_TEXT;
    if (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0)
        return TREE_NULL;
    if (text_equal(text, "true") || text_equal(text, "false"))
        return TREE_BOOL;
    const char *digits = text + (*text == '-');
    return *digits && !digits[strspn(digits, "0123456789")] ? TREE_NUMBER : TREE_TEXT;
}

static void merge_from(struct tree *map, const struct tree *source, struct map *keys)
{
    TREE_EACH (entry, source) {
        if (!map_get(keys, entry->key)) {
            struct tree *copy = tree_add_copy(map, entry->key, entry);
            map_put(keys, copy->key, copy);
        }
    }
}

/* Most maps are so small that comparing each pair of keys beats hashing them. */
static bool is_small_and_plain(const struct tree *map)
{
    enum { SMALL = 8 };
    size_t count = 0;
    TREE_EACH (entry, map) {
        if (++count > SMALL || entry->key[0] == '<' ||
            tree_entry(map, entry->key, strlen(entry->key)) != entry)
            return false;
        entry->is_read = false; /* This look is no reader's. */
    }
    return true;
}

/* Refuses repeated keys and expands `<<`. A map's own keys win over merged ones, and an earlier
 * source wins over a later one. */
static void finish_map(struct builder *builder, struct tree *map)
{
    if (is_small_and_plain(map))
        return;
    SCOPED(map_clear) struct map keys = {0};
    TREE_EACH (entry, map) {
        const struct tree *earlier = map_get(&keys, entry->key);
        if (earlier)
            fault(builder->faults, entry,
                  "repeats the key on line %u; keep one, or put --- between two documents",
                  earlier->line);
        else
            map_put(&keys, entry->key, entry);
    }
    struct tree *merge = map_get(&keys, "<<");
    if (!merge)
        return;
    bool several = merge->kind == TREE_LIST;
    for (const struct tree *source = several ? merge->first : merge; source;
         source = several ? source->next : NULL) {
        if (source->kind == TREE_MAP)
            merge_from(map, source, &keys);
        else
            fault(builder->faults, merge, "can only merge maps; point it at a map's anchor");
    }
    tree_free(merge);
}

static bool read_value(struct builder *builder, struct tree *parent, const char *key, size_t line,
                       size_t depth);

static bool read_map(struct builder *builder, struct tree *map, size_t depth)
{
    while (advance(builder)) {
        if (builder->event.type == YAML_MAPPING_END_EVENT) {
            finish_map(builder, map);
            return true;
        }
        if (builder->event.type != YAML_SCALAR_EVENT)
            return refuse(builder,
                          "a key must be plain text; if this is a template, render it first");
        size_t line = event_line(builder);
        SCOPED(yaml_event_delete) yaml_event_t key_event = builder->event;
        builder->event.type = YAML_NO_EVENT;
        const char *key = (const char *)key_event.data.scalar.value;
        if (!advance(builder) || !read_value(builder, map, key, line, depth + 1))
            return false;
    }
    return false;
}

static bool read_list(struct builder *builder, struct tree *list, size_t depth)
{
    bool streams = depth == 1 && text_equal(list->key, "items") && builder->streams_items;
    while (advance(builder)) {
        if (builder->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        size_t values_before = builder->values;
        if (!read_value(builder, list, NULL, event_line(builder), depth + 1))
            return false;
        if (streams && list->first == list->last && tree_get(list->last, "kind") &&
            tree_get(list->last, "apiVersion")) {
            builder->receive(tree_detach(list->last), builder->context);
            builder->values = values_before;
        }
    }
    return false;
}

static void place(struct builder *builder, struct tree *value, size_t line)
{
    value->line = (uint32_t)line;
    if (!value->parent)
        builder->document = value;
}

static bool read_alias(struct builder *builder, struct tree *parent, const char *key, size_t line,
                       size_t depth)
{
    const char *anchor = (const char *)builder->event.data.alias.anchor;
    const struct tree *source = map_get(&builder->anchors, anchor);
    if (!source) {
        fault_on_line(builder->faults, line,
                      "*%s has no anchor; define &%s above it, or quote the value", anchor, anchor);
        return false;
    }
    if (!afford_copy(builder, source, depth))
        return false;
    place(builder, tree_add_copy(parent, key, source), line);
    return true;
}

static bool read_value(struct builder *builder, struct tree *parent, const char *key, size_t line,
                       size_t depth)
{
    const yaml_event_t *event = &builder->event;
    if (depth > TREE_DEPTH_MAX)
        return refuse_depth(builder);
    if (++builder->values > YAML_VALUES_MAX) {
        fault_on_line(builder->faults, line, "one document holds more than %d values; split it",
                      YAML_VALUES_MAX);
        return false;
    }
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(builder, parent, key, line, depth);

    struct tree *value = NULL;
    const yaml_char_t *anchor_name = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        const char *text = (const char *)event->data.scalar.value;
        if (strlen(text) != event->data.scalar.length)
            return refuse(builder, "a value holds a NUL character; remove it");
        value = tree_add(parent, key, scalar_kind(event), text);
        value->is_block = event->data.scalar.style == YAML_LITERAL_SCALAR_STYLE;
        anchor_name = event->data.scalar.anchor;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        value = tree_add_map(parent, key);
        anchor_name = event->data.mapping_start.anchor;
    } else {
        value = tree_add_list(parent, key);
        anchor_name = event->data.sequence_start.anchor;
    }
    place(builder, value, line);
    SCOPED_TEXT char *anchor = xstrdup((const char *)anchor_name);
    if ((value->kind == TREE_MAP && !read_map(builder, value, depth)) ||
        (value->kind == TREE_LIST && !read_list(builder, value, depth)))
        return false;
    return !anchor || remember(builder, anchor, value);
}

static long utf16_escape(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return -1;
    return strtol((char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16);
}

/* JSON writes an emoji as two \u escapes, which libyaml refuses. Returns the text with each such
 * pair joined, or NULL if it has none. */
static char *join_surrogates(const char *text)
{
    if (text[strspn(text, " \t\r\n")] != '{' || (!strstr(text, "\\ud") && !strstr(text, "\\uD")))
        return NULL;
    struct buffer out = {0};
    while (*text) {
        long high = utf16_escape(text), low = high >> 10 == 0x36 ? utf16_escape(text + 6) : -1;
        size_t size = *text == '\\' && text[1] ? 2 : 1;
        if (low >> 10 == 0x37) {
            buffer_printf(&out, "\\U%08lx", 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff));
            size = 12;
        } else {
            buffer_append(&out, text, size);
        }
        text += size;
    }
    return buffer_take(&out);
}

static bool read_stream(struct builder *builder)
{
    SCOPED_TEXT char *joined = join_surrogates(builder->text);
    builder->text = joined ? joined : builder->text;
    must(yaml_parser_initialize(&builder->parser) ? builder : NULL);
    yaml_parser_set_input_string(&builder->parser, (const unsigned char *)builder->text,
                                 strlen(builder->text));
    bool ok = true;
    while (ok && (ok = advance(builder)) && builder->event.type != YAML_STREAM_END_EVENT) {
        if (builder->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        ok = advance(builder) && read_value(builder, NULL, NULL, event_line(builder), 0);
        if (ok && !tree_is(builder->document, TREE_NULL))
            builder->receive(builder->document, builder->context);
        else
            tree_free(builder->document);
        builder->document = NULL;
        builder->values = 0;
    }
    MAP_EACH (copy, &builder->anchors, struct tree)
        tree_free(copy);
    map_clear(&builder->anchors);
    yaml_event_delete(&builder->event);
    yaml_parser_delete(&builder->parser);
    return ok;
}

bool yaml_read(const char *text, size_t first_line, yaml_receiver *receive, void *context,
               struct faults *faults)
{
    return read_stream(
        &(struct builder){text, first_line, faults, receive, context, .streams_items = true});
}

struct first_document {
    struct tree *tree;
    struct faults *faults;
};

static void keep_first(struct tree *document, void *context)
{
    struct first_document *first = context;
    if (!first->tree) {
        first->tree = document;
        return;
    }
    fault_warn(first->faults, document, "only the first document is read; remove this one");
    tree_free(document);
}

struct tree *yaml_read_one(const char *text, size_t first_line, struct faults *faults)
{
    struct first_document first = {.faults = faults};
    if (read_stream(&(struct builder){text, first_line, faults, keep_first, &first}))
        return first.tree;
    tree_free(first.tree);
    return NULL;
}
