/* shim/step.h: the part of a step that shim/shim.c also needs. */
#pragma once

#include "shim/shim.h"

/* Applies every dirty object, so that the core is up to date. */
void shim_apply_changes(struct shim *shim);
