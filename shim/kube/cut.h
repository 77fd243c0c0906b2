/* shim/kube/cut.h: taking what monoq never reads out of the API server's JSON, before parsing. */
#pragma once

#include <stddef.h>

/* Blanks out each `managedFields`, which can be half of a pod's text and of the time to parse it,
 * and returns the new size. */
size_t cut_managed_fields(char *json, size_t size);
/* Empties the values that are nested too deeply to be parsed, and returns the new size. The server
 * allows far deeper values in a custom object's free-form fields, and monoq reads nothing that
 * deep. */
size_t cut_deep_values(char *json, size_t size);
