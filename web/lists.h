/* web/lists.h: the lists of /api/v1 that have files of their own, and what they share. The context
 * of each handler is the site. */
#pragma once

#include "core/standing.h"
#include "web/paging.h"
#include "web/site.h"

route_handler queues_get, racks_get, schedule_get;

/* Answers the call and returns false if the parameter is given, and is none of the words. */
bool call_has_one_of(struct call *call, const char *parameter, const char *const *words);
/* The cluster's resource that the parameter `resource` names; or else its most plentiful
 * accelerator, or cpu. NULL if it has none of those. */
atom_t lists_choose_resource(const struct call *call);
/* Adds `stopping` and `reserved`. */
void lists_write_parts(const struct usage_parts *parts, struct tree *row);
