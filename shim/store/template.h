/* shim/store/template.h: the objects that shape a job's pods before they exist. */
#pragma once

#include "shim/store/store.h"

/* Keeps LimitRanges, RuntimeClasses and training runtimes. */
extern const struct handler template_source_handler;
