#include "base/cel/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "base/buffer.h"

#define DIGITS "0123456789"

void lexer_fail(struct lexer *lexer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    if (!lexer->has_failed)
        error_format(lexer->err, "%s", text);
    lexer->has_failed = true;
    lexer->kind = TOKEN_END;
}

void lexer_fail_syntax(struct lexer *lexer, const char *what)
{
    size_t line = 1, column = 1;
    for (const char *at = lexer->source; at < lexer->start; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    if (line > 1)
        lexer_fail(lexer, "line %zu, column %zu: %s", line, column, what);
    else
        lexer_fail(lexer, "column %zu: %s", column, what);
}

static void add_character(struct buffer *out, unsigned long code)
{
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    unsigned char byte = (unsigned char)((more ? 0xff80U >> more : 0) | code >> 6 * more);
    BUFFER_VALUE(out, byte);
    while (more--) {
        byte = (unsigned char)(0x80 | (code >> 6 * more & 0x3f));
        BUFFER_VALUE(out, byte);
    }
}

/* `at` follows the backslash. Returns the end of the escape, or NULL if it is none. */
static const char *read_escape(const char *at, struct buffer *out)
{
    static const char letters[] = "abfnrtv\\?\"'`", meanings[] = "\a\b\f\n\r\t\v\\?\"'`";
    const char *letter = *at ? strchr(letters, *at) : NULL;
    if (letter) {
        buffer_append(out, &meanings[letter - letters], 1);
        return at + 1;
    }
    bool is_octal = *at >= '0' && *at <= '3';
    size_t size = is_octal ? 3 : *at == 'u' ? 4 : *at == 'U' ? 8 : *at == 'x' || *at == 'X' ? 2 : 0;
    if (!size || strspn(at + !is_octal, is_octal ? "01234567" : DIGITS "abcdefABCDEF") < size)
        return NULL;
    SCOPED_TEXT char *digits = xstrndup(at + !is_octal, size);
    unsigned long code = strtoul(digits, NULL, is_octal ? 8 : 16);
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return NULL;
    add_character(out, code);
    return at + !is_octal + size;
}

static void read_string(struct lexer *lexer, bool is_raw)
{
    const char *quote = lexer->start + is_raw;
    size_t quotes = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    const char *at = quote + quotes;
    SCOPED_BUFFER struct buffer text = {0};
    buffer_add(&text, "");
    while (strncmp(at, quote, quotes) != 0) {
        if (!*at || (quotes == 1 && (*at == '\n' || *at == '\r'))) {
            lexer_fail_syntax(lexer, "the string is not closed");
            return;
        }
        if (*at != '\\' || is_raw) {
            buffer_append(&text, at++, 1);
        } else if (!(at = read_escape(at + 1, &text))) {
            lexer_fail_syntax(lexer, "the string has an unknown escape; double the backslash");
            return;
        }
    }
    lexer->size = (size_t)(at - lexer->start) + quotes;
    size_t size = text.size;
    char *kept = buffer_take(&text);
    lexer->literal = STRING_VALUE(kept, size);
    VEC_PUSH(lexer->texts, kept);
}

static void read_number(struct lexer *lexer)
{
    const char *at = lexer->start, *after = at + strspn(at, DIGITS);
    bool is_real = (*after == '.' && isdigit((unsigned char)after[1])) ||
                   (tolower((unsigned char)*after) == 'e');
    char *end = NULL;
    errno = 0;
    uint64_t number = is_real ? 0 : strtoull(at, &end, text_starts(at, "0x") ? 16 : 10);
    lexer->literal = is_real ? DOUBLE_VALUE(strtod(at, &end)) : INT_VALUE((int64_t)number);
    lexer->size = (size_t)(end - at);
    if (is_real ? isinf(lexer->literal.real) : errno || number > (uint64_t)INT64_MAX + 1)
        lexer_fail_syntax(lexer, "the number is too large");
    else if (!is_real && tolower((unsigned char)*end) == 'u')
        lexer_fail(lexer, "the type uint is not supported");
    else if (isalpha((unsigned char)*end))
        lexer_fail_syntax(lexer, "a number has no unit; write it like quantity('40Gi')");
}

static bool is_quote(char character)
{
    return character == '"' || character == '\'';
}

static void read_word(struct lexer *lexer)
{
    const char *at = lexer->start;
    while (isalnum((unsigned char)at[lexer->size]) || at[lexer->size] == '_')
        lexer->size++;
    lexer->kind = TOKEN_NAME;
    if (is_quote(at[lexer->size]) && strspn(at, "bBrR") == lexer->size)
        lexer_fail(lexer, "the type bytes is not supported");
    if (lexer_is(lexer, "true") || lexer_is(lexer, "false") || lexer_is(lexer, "null")) {
        lexer->literal = *at == 'n' ? (struct value){VALUE_NULL} : BOOL_VALUE(*at == 't');
        lexer->kind = TOKEN_LITERAL;
    }
}

static void read_symbol(struct lexer *lexer)
{
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "&&", "||"};
    lexer->kind = TOKEN_SYMBOL;
    lexer->size = strchr("()[]{}.,?:!<>+-*/%", *lexer->start) != NULL;
    for (size_t i = 0; i < ARRAY_COUNT(pairs); i++)
        lexer->size = text_starts(lexer->start, pairs[i]) ? 2 : lexer->size;
    if (!lexer->size)
        lexer_fail_syntax(lexer, *lexer->start == '=' ? "expected ==" : "unexpected character");
}

void lexer_advance(struct lexer *lexer)
{
    if (lexer->has_failed)
        return;
    const char *at = lexer->start + lexer->size;
    while (text_starts(at += strspn(at, " \t\n\f\r"), "//"))
        at += strcspn(at, "\n");
    lexer->start = at;
    lexer->size = 0;
    lexer->kind = TOKEN_LITERAL;
    if (!*at)
        lexer->kind = TOKEN_END;
    else if (is_quote(*at) || (tolower((unsigned char)*at) == 'r' && is_quote(at[1])))
        read_string(lexer, !is_quote(*at));
    else if (isdigit((unsigned char)at[*at == '.']))
        read_number(lexer);
    else if (isalpha((unsigned char)*at) || *at == '_')
        read_word(lexer);
    else
        read_symbol(lexer);
}

bool lexer_is(const struct lexer *lexer, const char *text)
{
    return (lexer->kind == TOKEN_NAME || lexer->kind == TOKEN_SYMBOL) &&
           strlen(text) == lexer->size && text_starts(lexer->start, text);
}

bool lexer_take(struct lexer *lexer, const char *text)
{
    bool is_it = lexer_is(lexer, text);
    if (is_it)
        lexer_advance(lexer);
    return is_it;
}
