#include "web/call.h"

#include <ctype.h>

#include "base/doc/json.h"
#include "base/text.h"

enum { PARAMETERS_MAX = 32 };

void router_add(struct router *router, const struct route *routes, size_t count, void *context)
{
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&router->entries, {&routes[i], context});
}

void router_clear(struct router *router)
{
    VEC_CLEAR(&router->entries);
}

char *url_unescape(const char *text, size_t size, bool plus_is_space)
{
    char *plain = xcalloc(size + 1, 1), *to = plain;
    for (size_t i = 0; i < size; i++) {
        bool escaped = text[i] == '%' && i + 2 < size && isxdigit((unsigned char)text[i + 1]) &&
                       isxdigit((unsigned char)text[i + 2]);
        long byte = escaped ? strtol((char[]){text[i + 1], text[i + 2], 0}, NULL, 16) : 0;
        *to++ = (char)(byte ? byte : plus_is_space && text[i] == '+' ? ' ' : text[i]);
        i += byte ? 2 : 0;
    }
    return plain;
}

void call_init(struct call *call, const char *target)
{
    const char *at = strchrnul(target, '?');
    *call = (struct call){.path = xstrndup(target, (size_t)(at - target))};
    while (*at++ && call->query.count < PARAMETERS_MAX) {
        size_t size = strcspn(at, "&"), key_size = strcspn(at, "&=");
        size_t value_at = key_size + (key_size < size);
        SCOPED_TEXT char *key = url_unescape(at, key_size, true);
        SCOPED_TEXT char *value = url_unescape(at + value_at, size - value_at, true);
        if (!labels_lookup(&call->query, key))
            labels_add(&call->query, key, value);
        at += size;
    }
}

void call_clear(struct call *call)
{
    free(call->path);
    labels_clear(&call->query);
    buffer_clear(&call->body);
    buffer_clear(&call->answer);
    visibility_clear(&call->visibility);
    list_remove(&call->waiting);
    for (size_t i = 0; i < CAPTURES_MAX; i++)
        free(call->captures[i]);
}

/* With NULL `captures`, it only tests for a match. */
static bool matches(const char *pattern, const char *path, char **captures)
{
    for (; *pattern; pattern++) {
        if (*pattern != '*') {
            if (*pattern != *path++)
                return false;
            continue;
        }
        bool takes_rest = pattern[1] == '*';
        size_t size = strcspn(path, takes_rest ? "" : "/");
        if (!size)
            return false;
        if (captures)
            *captures++ = url_unescape(path, size, false);
        path += size;
        pattern += takes_rest;
    }
    return !*path;
}

bool call_route(struct call *call, const struct router *router, const char *method)
{
    const char *other_method = NULL;
    VEC_EACH (entry, &router->entries) {
        if (!matches(entry->route->pattern, call->path, NULL))
            continue;
        other_method = entry->route->method;
        if (text_equal(other_method, text_equal(method, "HEAD") ? "GET" : method)) {
            call->route = entry->route;
            call->context = entry->context;
            return matches(entry->route->pattern, call->path, call->captures);
        }
    }
    if (other_method)
        call_fail(call, 405, "only %s is served here", other_method);
    else
        call_fail(call, 404, "there is no such route; /openapi.json lists them");
    return false;
}

const char *call_parameter(const struct call *call, const char *name)
{
    return text_or(labels_lookup(&call->query, name), NULL);
}

void call_answer(struct call *call, unsigned status, const char *content_type, const char *text)
{
    call->status = status;
    call->content_type = content_type;
    buffer_add(&call->answer, text);
}

void call_answer_json(struct call *call, struct tree *json)
{
    json_write(json, &call->answer);
    call_answer(call, 200, "application/json", "\n");
    tree_free(json);
}

void call_fail(struct call *call, unsigned status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *message = xvasprintf(format, args);
    va_end(args);
    /* The message may quote the request, which need not be UTF-8. */
    for (char *at = message; *at; at++)
        *at = (char)(isascii(*at) ? *at : '?');
    struct tree *json = tree_add_map(NULL, NULL);
    if (call->route && call->route->flags & ROUTE_YUNIKORN) {
        tree_add_int(json, "status_code", status);
        tree_add_text(json, "message", message);
        tree_add_text(json, "description", message);
    } else {
        tree_add_text(json, "error", message);
    }
    call_answer_json(call, json);
    call->status = status;
}
