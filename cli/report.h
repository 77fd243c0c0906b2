/* cli/report.h: prints the result of a simulation on standard output. */
#pragma once

#include "cli/simulation.h"

void report_text(const struct simulation *simulation);
void report_json(const struct simulation *simulation);

/* JSON is written a row at a time, so a report of any size takes no memory. */
struct json_rows {
    bool any_section, any_row;
};

void json_rows_begin(struct json_rows *rows, const char *section);
/* Takes over the row. */
void json_rows_add(struct json_rows *rows, struct tree *row);
/* Ends the document with the entries of the map `rest`, and frees that. */
void json_rows_end(struct tree *rest);
struct tree *json_pod(const struct pod_row *row);
