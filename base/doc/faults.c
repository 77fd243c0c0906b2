#include "base/doc/faults.h"

#include "base/text.h"

#define WARNING_MARK "warning: "

enum { FAULT_SIZE_MAX = 1000 };

static bool is_placeholder(const char *text)
{
    return text && !strchr(text, '\n') &&
           (strstr(text, "{{") || strstr(text, "${") || strstr(text, "<%") ||
            (text[0] == '$' && text[1] >= 'A' && text[1] <= 'Z'));
}

static void PRINTF(5, 0) record(struct faults *faults, bool is_warning, size_t line,
                                const struct tree *at, const char *format, va_list args)
{
    /* A fault about a map that has been read into does not cover its other keys. */
    if (at && (!at->is_read || !at->first) && at->parent && *at->key)
        tree_mark_used(at);
    if (++*(is_warning ? &faults->warnings : &faults->errors) > FAULTS_KEPT_MAX)
        return;
    struct buffer text = {0};
    if (faults->file && line)
        buffer_printf(&text, "%s:%zu: ", faults->file, line);
    else if (faults->file)
        buffer_printf(&text, "%s: ", faults->file);
    if (is_warning)
        buffer_add(&text, WARNING_MARK);
    if (at && at->parent) {
        tree_describe_path(at, &text);
        buffer_add(&text, ": ");
    }
    SCOPED_TEXT char *message = xvasprintf(format, args);
    buffer_append(&text, message, text_fit(message, FAULT_SIZE_MAX));
    if (faults->file && at && (is_placeholder(tree_text(at)) || is_placeholder(at->key)))
        buffer_add(&text, ". This looks like a template, so render it first");
    VEC_PUSH(&faults->kept, {is_warning, buffer_take(&text)});
}

void faults_add(struct faults *faults, bool is_warning, const char *text)
{
    if (++*(is_warning ? &faults->warnings : &faults->errors) <= FAULTS_KEPT_MAX)
        VEC_PUSH(&faults->kept, {is_warning, xstrdup(text)});
}

void faults_add_as_warnings(struct faults *faults, const struct faults *others)
{
    VEC_EACH (each, &others->kept)
        faults_add(faults, true, each->text);
}

void fault(struct faults *faults, const struct tree *at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(faults, false, at ? at->line : 0, at, format, args);
    va_end(args);
}

void fault_warn(struct faults *faults, const struct tree *at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(faults, true, at ? at->line : 0, at, format, args);
    va_end(args);
}

static bool has_read_child(const struct tree *tree)
{
    TREE_EACH (child, tree) {
        if (child->is_read || child->is_used || has_read_child(child))
            return true;
    }
    return false;
}

static bool says_anything(const struct tree *tree)
{
    TREE_EACH (child, tree) {
        if (says_anything(child))
            return true;
    }
    return !text_is_empty(tree_text(tree));
}

void fault_unread(struct faults *faults, const struct tree *tree)
{
    TREE_EACH (child, tree && !tree->is_used ? tree : NULL) {
        if (tree->kind == TREE_LIST || child->is_read || child->is_used || has_read_child(child))
            fault_unread(faults, child);
        else if (says_anything(child))
            fault_warn(faults, child, "has no effect: monoq does not read this setting");
    }
}

void fault_on_line(struct faults *faults, size_t line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(faults, false, line, NULL, format, args);
    va_end(args);
}

char *fault_unmarked(const char *text)
{
    const char *mark = strstr(text, WARNING_MARK);
    return mark ? xasprintf("%.*s%s", (int)(mark - text), text, mark + strlen(WARNING_MARK))
                : xstrdup(text);
}

const char *faults_first_error(const struct faults *faults)
{
    VEC_EACH (each, &faults->kept) {
        if (!each->is_warning)
            return each->text;
    }
    return NULL;
}

void faults_clear(struct faults *faults)
{
    VEC_EACH (each, &faults->kept)
        free(each->text);
    VEC_CLEAR(&faults->kept);
    faults->errors = faults->warnings = 0;
}
