#include "shim/kube/cut.h"

#include <string.h>

#include "base/doc/tree.h"

enum { NESTING_MAX = TREE_DEPTH_MAX - 16 };

/* Goes from a string's opening quote to its closing one, or to the last byte. */
static const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return at < end ? at : end - 1;
}

static const char *skip_array(const char *at, const char *end)
{
    for (size_t depth = 0; at < end; at++) {
        if (*at == '"') {
            at = skip_string(at, end);
        } else if (*at == '[') {
            depth++;
        } else if (*at == ']' && --depth == 0) {
            return at;
        }
    }
    return NULL;
}

size_t cut_managed_fields(char *json, size_t size)
{
    /* Inside a string the second quote would be escaped, so a match can only be the end of a
     * key. */
    static const char key[] = "\"managedFields\":[";
    const char *from = json, *end = json + size;
    char *to = json;
    for (const char *found; (found = memmem(from, (size_t)(end - from), key, sizeof key - 1));) {
        const char *open = found + sizeof key - 2, *close = skip_array(open, end);
        if (!close)
            break;
        if (found > json && found[-1] == '\\')
            close = open + 1; /* The match was the end of a longer key. */
        to = (char *)memmove(to, from, (size_t)(open + 1 - from)) + (open + 1 - from);
        from = close;
    }
    memmove(to, from, (size_t)(end - from));
    return (size_t)(to - json) + (size_t)(end - from);
}

size_t cut_deep_values(char *json, size_t size)
{
    char *to = json;
    size_t depth = 0;
    for (const char *at = json, *end = json + size; at < end;) {
        size_t length = *at == '"' ? (size_t)(skip_string(at, end) - at) + 1 : 1;
        bool opens = *at == '{' || *at == '[';
        depth -= depth && (*at == '}' || *at == ']');
        if (depth < NESTING_MAX)
            to = (char *)memmove(to, at, length) + length;
        depth += opens;
        at += length;
    }
    return (size_t)(to - json);
}
