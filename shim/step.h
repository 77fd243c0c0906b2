/* shim/step.h: the part of a step that shim/shim.c also needs. */
#pragma once

#include "shim/shim.h"

/* Brings the core into line with every dirty object. */
void shim_apply_changes(struct shim *shim);
