/* cli/table.h: columns for a person to read. Cells are made safe for a terminal. */
#pragma once

#include "base/vec.h"

struct table {
    size_t columns;
    VEC(char *) cells;
};

/* `headings` ends with NULL. */
void table_begin(struct table *table, const char *const *headings);
/* Cells fill the rows from left to right. */
void table_cell(struct table *table, const char *format, ...) PRINTF(2, 3);
/* Prints it, without columns that are empty throughout, and frees it. */
void table_end(struct table *table);

/* Prints text that is wrapped at 100 columns, with each line indented. */
void print_paragraph(size_t indent, const char *format, ...) PRINTF(2, 3);
