/* base/doc/json.h: converts between trees and the API server's JSON, through yajl. These trees
 * have no line numbers. Users' files go through base/doc/yaml.h. */
#pragma once

#include "base/doc/tree.h"
#include "base/error.h"

/* Parses the value that `text` starts with. */
struct tree *json_parse(const char *text, size_t size, struct error *err);

/* Parses JSON that is embedded in a string, such as an annotation, and may have comments and
 * trailing commas. Returns NULL if `text` is NULL or not valid. */
struct tree *json_parse_text(const char *text);

/* Remembers the last text that was parsed, since replicas bring the same one. A zeroed memo is
 * empty. */
struct json_memo {
    char *text;
    struct tree *tree;
};

/* Like json_parse_text, but the tree is only lent until the next call. */
const struct tree *json_parse_again(struct json_memo *memo, const char *text);
void json_memo_clear(struct json_memo *memo);

typedef void json_receiver(const struct tree *item, void *context);
/* Parses an object, but lends the members of its `items` to `receive` one at a time and leaves them
 * out of the result. A whole page as one tree would take 27 times the memory of its text. */
struct tree *json_parse_list(const char *text, size_t size, json_receiver *receive, void *context,
                             struct error *err);

/* Appends compact JSON, valid whatever the tree holds: a byte that is not UTF-8 becomes U+FFFD. */
void json_write(const struct tree *tree, struct buffer *out);
