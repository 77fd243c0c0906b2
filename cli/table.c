#include "cli/table.h"

#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/times.h"

enum { GAP = 3, LINE_WIDTH = 100 };

static char *PRINTF(1, 0) format_printable(const char *format, va_list args)
{
    SCOPED_TEXT char *raw = xvasprintf(format, args);
    struct buffer text = {0};
    buffer_add_printable(&text, raw);
    return buffer_take(&text);
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    VEC_PUSH(&table->cells, {format_printable(format, args)});
    va_end(args);
}

void table_wait(struct table *table, int64_t ms, bool is_lower_bound)
{
    int64_t rounded_ms = (ms + SECOND_MS / 2) / SECOND_MS * SECOND_MS;
    table_cell(table, "%s%s", is_lower_bound ? "≥ " : "",
               ms < 0 ? "-" : duration_format(rounded_ms).text);
}

void table_style(struct table *table, enum style style)
{
    table->cells.items[table->cells.count - 1].style = style;
}

static void put_styled(enum style style, const char *text)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_GOOD] = "32", [STYLE_WAITING] = "33", [STYLE_BAD] = "31"};
    if (style && isatty(STDOUT_FILENO) && text_is_empty(getenv("NO_COLOR")) &&
        !text_equal(getenv("TERM"), "dumb"))
        printf("\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, stdout);
}

void print_styled(enum style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = format_printable(format, args);
    va_end(args);
    put_styled(style, text);
    putchar('\n');
}

void table_begin(struct table *table, const char *const *headings)
{
    *table = (struct table){0};
    for (; headings[table->columns]; table->columns++)
        table_cell(table, "%s", headings[table->columns]);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void table_end(struct table *table)
{
    size_t columns = table->columns, *widths = xcalloc(columns, sizeof *widths);
    for (size_t i = table->cells.count; i-- > 0;) {
        size_t *width = &widths[i % columns];
        if (i >= columns || *width)
            *width = MAX(*width, width_of(table->cells.items[i].text));
    }
    size_t owed = 0; /* Padding is printed only when something follows it. */
    for (size_t i = 0; i < table->cells.count; i++) {
        char *cell = table->cells.items[i].text;
        size_t width = widths[i % columns];
        if (width && *cell) {
            printf("%*s", (int)owed, "");
            put_styled(table->cells.items[i].style, cell);
            owed = 0;
        }
        owed += width ? width - width_of(cell) + GAP : 0;
        if (i % columns == columns - 1) {
            putchar('\n');
            owed = 0;
        }
        free(cell);
    }
    free(widths);
    VEC_CLEAR(&table->cells);
}

/* `mark` is printed at the end of the first line's indentation. */
static void print_wrapped(size_t indent, const char *mark, const char *text)
{
    for (const char *at = text; *at; at += *at == ' ') {
        const char *space = strlen(at) > LINE_WIDTH - indent
                                ? memrchr(at, ' ', LINE_WIDTH - indent + 1)
                                : at + strlen(at);
        const char *end = space && space > at ? space : strchrnul(at + 1, ' ');
        printf("%*s%.*s\n", (int)indent, at == text ? mark : "", (int)(end - at), at);
        at = end;
    }
}

void print_paragraph(size_t indent, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = format_printable(format, args);
    va_end(args);
    print_wrapped(indent, "", text);
}

void print_item(const char *text)
{
    SCOPED_BUFFER struct buffer printable = {0};
    buffer_add_printable(&printable, text);
    print_wrapped(4, "- ", buffer_text(&printable));
}
