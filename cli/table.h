/* cli/table.h: prints tables and paragraphs for a person to read. Cells are made safe for a
 * terminal. */
#pragma once

#include "base/doc/tree.h"
#include "base/text.h"
#include "base/vec.h"

/* Styles are shown only on a terminal, and not if NO_COLOR is set. */
enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_GOOD, STYLE_WAITING, STYLE_BAD };

struct cell {
    char *text;
    enum style style;
};

struct table {
    size_t columns;
    VEC(struct cell) cells;
};

/* `headings` ends with NULL. */
void table_begin(struct table *table, const char *const *headings);
/* Cells fill the rows from left to right. */
void table_cell(struct table *table, const char *format, ...) PRINTF(2, 3);
/* Adds a time to the second, or a dash if it is negative. */
void table_wait(struct table *table, int64_t ms, bool is_lower_bound);
/* Sets the style of the last cell. */
void table_style(struct table *table, enum style style);
/* Prints the table, without the columns that are entirely empty, and frees it. */
void table_end(struct table *table);

/* Prints text that is wrapped at 100 columns, with each line indented. */
void print_paragraph(size_t indent, const char *format, ...) PRINTF(2, 3);
/* Prints wrapped text as an item of a list. */
void print_item(const char *text);
/* Prints one line. */
void print_styled(enum style style, const char *format, ...) PRINTF(2, 3);

/* Returns a field's text, or an empty string if it is absent. */
static inline const char *text_at(const struct tree *map, const char *key)
{
    return text_or(tree_text(tree_get(map, key)), "");
}
