#include "conf/common/libconfig_tree.h"

#include <ctype.h>
#include <libconfig.h>

#include "base/text.h"

/* Groups are limited, since libconfig compares each new key with all before it. */
enum { GROUP_SIZE_MAX = 1000 };

#define SYNTAX_ADVICE                                                                              \
    "write key = value; with text in double quotes, lists of groups in ( ), and a name such as "   \
    "nvidia.com/gpu inside a string: max = \"nvidia.com/gpu=4\";"

/* Returns the closing quote, or the end of the text. */
static const char *closing_quote(const char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at;
}

static const char *token_end(const char *at)
{
    if (*at == '"') {
        const char *end = closing_quote(at);
        return end + (*end != '\0');
    }
    if (*at == '#' || text_starts(at, "//"))
        return strchrnul(at, '\n');
    if (text_starts(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    const char *end = at;
    while (isalnum((unsigned char)*end) || (*end && strchr("_.-+@", *end)))
        end++;
    return end == at ? at + 1 : end;
}

static const char *number_problem(const char *token, size_t size)
{
    size_t sign = *token == '-' || *token == '+', digits = strspn(token + sign, "0123456789");
    bool is_long = token[sign + digits] == 'L';
    if (!digits)
        return NULL;
    if (token[size - 1] != 'L' && isalpha((unsigned char)token[size - 1]))
        return "a number with a unit must be quoted, as in \"1.5Gi\" or \"30s\"";
    if (token[sign] == '0' && sign + 1 < size && token[sign + 1] != '.' && !is_long)
        return "this may mean octal or hexadecimal; write it in decimal with no leading zero";
    if (strtod(token + sign, NULL) > (is_long ? 9e18 : INT32_MAX) &&
        (is_long || sign + digits == size))
        return "this number is too large to stand bare; quote it";
    return NULL;
}

/* `previous` is the first character of the token before, and `opener` is the enclosing bracket.
 * Either may be NUL. */
static const char *quote_problem(const char *token, char previous, char opener)
{
    if (*token != '"') {
        bool is_open = text_starts(token, "/*") && !strstr(token + 2, "*/");
        return is_open ? "this comment never ends; close it with */" : NULL;
    }
    if (!*closing_quote(token))
        return "this quote is never closed; look for a missing \" here or above";
    bool is_item = previous == ',' && (opener == '(' || opener == '[');
    if (is_item || (previous && strchr("=:([\"", previous)))
        return NULL;
    return "text cannot stand here; look for a missing \" here or above, or " SYNTAX_ADVICE;
}

static bool is_blank(const char *token)
{
    return isspace((unsigned char)*token) || *token == '#' || text_starts(token, "//") ||
           text_starts(token, "/*");
}

/* Refuses what libconfig would silently misread or choke on. It wraps integers at 32 bits, drops
 * everything after an unclosed quote or comment, and leaks a string that it did not expect.
 * @include is refused because it would let a ConfigMap read the scheduler's own files. */
static bool screen(const char *text, size_t line, struct faults *faults)
{
    size_t errors_before = faults->errors, depth = 0, keys[TREE_DEPTH_MAX + 1] = {0};
    char previous = '\0', openers[TREE_DEPTH_MAX + 1] = {0};
    for (const char *at = text, *end = NULL; *at; at = end) {
        end = token_end(at);
        const char *problem = number_problem(at, (size_t)(end - at));
        if (text_starts(at, "@include"))
            problem = "@include is not supported; pass each file, or their folder, instead";
        if (problem)
            fault_on_line(faults, line, "%.*s: %s", (int)MIN(end - at, 40), at, problem);
        if ((problem = quote_problem(at, previous, openers[depth]))) {
            if (faults->errors == errors_before)
                fault_on_line(faults, line, "syntax error; %s", problem);
            break;
        }
        if (!is_blank(at))
            previous = *at;
        if (strchr("{([", *at) && ++depth <= TREE_DEPTH_MAX) {
            keys[depth] = 0;
            openers[depth] = *at;
        }
        depth -= depth > 0 && strchr("})]", *at);
        if (depth > TREE_DEPTH_MAX || (strchr("=:", *at) && ++keys[depth] > GROUP_SIZE_MAX)) {
            fault_on_line(faults, line,
                          "more than %d levels of nesting or %d keys in a group; simplify it",
                          TREE_DEPTH_MAX, GROUP_SIZE_MAX);
            break;
        }
        for (; at < end; at++)
            line += *at == '\n';
    }
    return faults->errors == errors_before;
}

static struct tree *convert(struct tree *parent, const config_setting_t *setting, size_t first_line)
{
    const char *key = config_setting_name(setting);
    struct tree *tree = NULL;
    int type = config_setting_type(setting);
    if (config_setting_is_aggregate(setting)) {
        tree = tree_add(parent, key, type == CONFIG_TYPE_GROUP ? TREE_MAP : TREE_LIST, NULL);
    } else if (type == CONFIG_TYPE_STRING) {
        tree = tree_add_text(parent, key, config_setting_get_string(setting));
    } else if (type == CONFIG_TYPE_BOOL) {
        tree = tree_add_bool(parent, key, config_setting_get_bool(setting));
    } else if (type == CONFIG_TYPE_FLOAT) {
        SCOPED_TEXT char *number = xasprintf("%.15g", config_setting_get_float(setting));
        tree = tree_add_text(parent, key, number);
    } else {
        tree = tree_add_int(parent, key, config_setting_get_int64(setting));
    }
    tree->line = (uint32_t)(first_line + MAX(config_setting_source_line(setting), 1) - 1);
    for (int i = 0; i < config_setting_length(setting); i++)
        convert(tree, config_setting_get_elem(setting, (unsigned)i), first_line);
    return tree;
}

struct tree *libconfig_read(const char *text, size_t first_line, struct faults *faults)
{
    if (!screen(text, first_line, faults))
        return NULL;
    config_t config;
    config_init(&config);
    struct tree *tree = NULL;
    /* libconfig takes a comment for one only if its line has an end. */
    const char *last_line = text_or(strrchr(text, '\n'), text);
    SCOPED_TEXT char *ended =
        strchr(last_line, '#') || strstr(last_line, "//") ? xasprintf("%s\n", text) : NULL;
    if (config_read_string(&config, text_or(ended, text))) {
        tree = convert(NULL, config_root_setting(&config), first_line);
    } else {
        const char *problem = config_error_text(&config);
        fault_on_line(faults, first_line + (size_t)config_error_line(&config) - 1, "%s; %s",
                      problem, strstr(problem, "duplicate") ? "keep one" : SYNTAX_ADVICE);
    }
    config_destroy(&config);
    return tree;
}
