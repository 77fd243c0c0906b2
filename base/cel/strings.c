/* The functions of strings, and those that lists share with them. A position counts characters,
 * and an offset counts bytes. */
#include <ctype.h>

#include "base/buffer.h"
#include "base/cel/program.h"

enum { FIRST, LAST };

#define NOWHERE SIZE_MAX

static size_t next_offset(struct value string, size_t offset)
{
    for (offset++; offset < string.size && (string.text[offset] & 0xc0) == 0x80;)
        offset++;
    return offset;
}

static int64_t position_of(struct value string, size_t offset)
{
    int64_t position = 0;
    for (size_t at = 0; at < offset; at = next_offset(string, at))
        position++;
    return position;
}

/* The end has a position too. Returns NOWHERE for one that is out of range. */
static size_t offset_of(struct value string, int64_t position)
{
    size_t offset = 0;
    for (; position > 0 && offset < string.size; position--)
        offset = next_offset(string, offset);
    return position ? NOWHERE : offset;
}

static struct value slice(struct value string, size_t from, size_t to)
{
    return STRING_VALUE(string.text + from, to - from);
}

static size_t search(struct value string, size_t from, struct value part)
{
    const char *found = memmem(string.text + from, string.size - from, part.text, part.size);
    return found ? (size_t)(found - string.text) : NOWHERE;
}

static struct value out_of_range(const struct call *call, int64_t position)
{
    return cel_fail(call->evaluation, "index out of range: %lld", (long long)position);
}

static struct value keep_text(const struct call *call, const struct buffer *buffer)
{
    char *text = cel_new_text(call->evaluation, buffer->size);
    return text ? STRING_VALUE(memcpy(text, buffer_text(buffer), buffer->size), buffer->size)
                : cel_too_costly();
}

/* A result may be far longer than the arguments, so it is charged for as it grows. */
static bool append(const struct call *call, struct buffer *buffer, struct value string)
{
    if (!cel_charge(call->evaluation, 1 + string.size / 10))
        return false;
    buffer_append(buffer, string.text, string.size);
    return true;
}

static struct value size_of(const struct call *call)
{
    struct value of = call->args[0];
    return INT_VALUE(of.type == VALUE_STRING ? position_of(of, of.size) : (int64_t)of.size);
}

static struct value contains(const struct call *call)
{
    return BOOL_VALUE(search(call->args[0], 0, call->args[1]) != NOWHERE);
}

static struct value has_end(const struct call *call)
{
    struct value string = call->args[0], part = call->args[1];
    return BOOL_VALUE(part.size <= string.size &&
                      !memcmp(string.text + (call->variant == LAST ? string.size - part.size : 0),
                              part.text, part.size));
}

static struct value change_case(const struct call *call)
{
    struct value string = call->args[0];
    char *text = cel_new_text(call->evaluation, string.size);
    for (size_t i = 0; text && i < string.size; i++)
        text[i] = (char)(call->variant == 'A' ? toupper : tolower)((unsigned char)string.text[i]);
    return text ? STRING_VALUE(text, string.size) : cel_too_costly();
}

static struct value trim(const struct call *call)
{
    static const char spaces[] =
        " \t\n\v\f\r\xc2\x85\u00a0\u1680\u2000\u2001\u2002\u2003\u2004"
        "\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000";
    struct value string = call->args[0];
    size_t from = NOWHERE, to = 0;
    for (size_t at = 0, next = 0; at < string.size; at = next) {
        next = next_offset(string, at);
        if (!memmem(spaces, sizeof spaces - 1, string.text + at, next - at)) {
            from = MIN(from, at);
            to = next;
        }
    }
    return slice(string, MIN(from, to), to);
}

static struct value substring(const struct call *call)
{
    struct value string = call->args[0];
    size_t from = offset_of(string, call->args[1].number),
           to = call->count > 2 ? offset_of(string, call->args[2].number) : string.size;
    if (from == NOWHERE || to == NOWHERE || from > to)
        return out_of_range(call, call->args[from == NOWHERE ? 1 : 2].number);
    return slice(string, from, to);
}

static struct value char_at(const struct call *call)
{
    struct value string = call->args[0];
    size_t from = offset_of(string, call->args[1].number);
    if (from == NOWHERE)
        return out_of_range(call, call->args[1].number);
    return slice(string, from, MIN(next_offset(string, from), string.size));
}

static struct value index_in_string(const struct call *call)
{
    struct value string = call->args[0], part = call->args[1];
    size_t start = call->variant == LAST ? string.size : 0, found = NOWHERE;
    if (call->count > 2 && (start = offset_of(string, call->args[2].number)) == NOWHERE)
        return out_of_range(call, call->args[2].number);
    if (call->variant == FIRST)
        found = search(string, start, part);
    for (size_t from = 0; call->variant == LAST && from <= start;
         from = next_offset(string, found)) {
        size_t next = search(string, from, part);
        if (next > start || !cel_charge(call->evaluation, 1 + part.size / 10))
            break;
        found = next;
    }
    return INT_VALUE(found == NOWHERE ? -1 : position_of(string, found));
}

static struct value index_in_list(const struct call *call)
{
    struct value list = call->args[0];
    for (size_t i = 0; i < list.size && cel_charge(call->evaluation, 1); i++) {
        size_t at = call->variant == LAST ? list.size - 1 - i : i;
        if (cel_is_true(cel_equal(call->evaluation, list.items[at], call->args[1])))
            return INT_VALUE((int64_t)at);
    }
    return INT_VALUE(-1);
}

/* An empty text is found before each character, and at the end. */
static struct value replace(const struct call *call)
{
    struct value string = call->args[0], old = call->args[1];
    SCOPED_BUFFER struct buffer result = {0};
    size_t copied = 0, from = 0, found = 0;
    for (int64_t left = call->count > 3 ? call->args[3].number : -1;
         left && from <= string.size && (found = search(string, from, old)) != NOWHERE;
         left -= left > 0) {
        if (!append(call, &result, slice(string, copied, found)) ||
            !append(call, &result, call->args[2]))
            return cel_too_costly();
        copied = found + old.size;
        from = old.size ? copied : next_offset(string, found);
    }
    append(call, &result, slice(string, copied, string.size));
    return keep_text(call, &result);
}

/* Returns the number of parts, and stores them unless `parts` is NULL. An empty separator gives
 * the characters. */
static size_t cut(struct value string, struct value separator, int64_t most, struct value *parts)
{
    size_t count = 0;
    bool has_more = most && (string.size || separator.size);
    for (size_t from = 0; has_more; count++) {
        size_t end = separator.size ? search(string, from, separator) : next_offset(string, from);
        has_more = end < string.size && (int64_t)count + 1 != most;
        if (parts)
            parts[count] = slice(string, from, has_more ? end : string.size);
        from = has_more ? end + separator.size : 0;
    }
    return count;
}

static struct value split(const struct call *call)
{
    int64_t most = call->count > 2 ? call->args[2].number : -1;
    struct value *parts =
        cel_new_items(call->evaluation, cut(call->args[0], call->args[1], most, NULL));
    return parts ? LIST_VALUE(parts, cut(call->args[0], call->args[1], most, parts))
                 : cel_too_costly();
}

static struct value join(const struct call *call)
{
    struct value list = call->args[0];
    SCOPED_BUFFER struct buffer result = {0};
    for (size_t i = 0; i < list.size; i++) {
        if (list.items[i].type != VALUE_STRING)
            return cel_fail(call->evaluation, "join() needs strings, but item %zu is of type %s", i,
                            cel_type_name(list.items[i]));
        if ((i && call->count > 1 && !append(call, &result, call->args[1])) ||
            !append(call, &result, list.items[i]))
            return cel_too_costly();
    }
    return keep_text(call, &result);
}

const struct function cel_string_functions[] = {
    {"size", "s", size_of},
    {"size", "l", size_of},
    {"size", "m", size_of},
    {".size", "s", size_of},
    {".size", "l", size_of},
    {".size", "m", size_of},
    {".contains", "ss", contains},
    {".startsWith", "ss", has_end, FIRST},
    {".endsWith", "ss", has_end, LAST},
    {"matches", "ss", cel_regex_search},
    {".matches", "ss", cel_regex_search},
    {".find", "ss", cel_regex_search, 1},
    {".lowerAscii", "s", change_case, 'a'},
    {".upperAscii", "s", change_case, 'A'},
    {".trim", "s", trim},
    {".substring", "si", substring},
    {".substring", "sii", substring},
    {".charAt", "si", char_at},
    {".indexOf", "ss", index_in_string, FIRST},
    {".indexOf", "ssi", index_in_string, FIRST},
    {".indexOf", "l*", index_in_list, FIRST},
    {".lastIndexOf", "ss", index_in_string, LAST},
    {".lastIndexOf", "ssi", index_in_string, LAST},
    {".lastIndexOf", "l*", index_in_list, LAST},
    {".replace", "sss", replace},
    {".replace", "sssi", replace},
    {".split", "ss", split},
    {".split", "ssi", split},
    {".join", "l", join},
    {".join", "ls", join},
    {0},
};
