/* web/time_fields.h: the fields in which the lists give time limits and expected starts. */
#pragma once

#include "shim/report/time_view.h"
#include "web/site.h"

void time_fields_write(const struct site *site, struct time_view view, struct tree *row);
