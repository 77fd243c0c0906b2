/* web/yunikorn.h: YuniKorn's REST API, /ws/v1, for the files that answer it. There is one
 * partition. */
#pragma once

#include "web/site.h"

#define PARTITION "default"

/* Checks the call's first capture. For another partition, it answers the call and returns false. */
bool yunikorn_has_partition(struct call *call);
/* Adds resources in YuniKorn's names and units. Like YuniKorn, it adds nothing if there are
 * none. */
void yunikorn_add_resources(struct tree *map, const char *key, const resources_t *resources);
/* Adds a time in nanoseconds. */
void yunikorn_add_time(struct tree *map, const char *key, int64_t at_ms);
/* Adds whole percentages, for the resources that both sets have. */
void yunikorn_add_percentages(struct tree *map, const char *key, const resources_t *used,
                              const resources_t *whole);
/* Adds the pod as an allocation if it has a node, and otherwise as a request. */
void yunikorn_add_pod(struct tree *list, const struct pod_view *pod);

/* web/yunikorn_queues.c */
route_handler yunikorn_get_queues, yunikorn_get_queue;
/* Returns the queue's path, which the caller frees. If there is no such queue, it answers the call
 * and returns NULL. */
char *yunikorn_find_queue(struct call *call, const char *name);
/* web/yunikorn_applications.c */
route_handler yunikorn_get_applications, yunikorn_get_queue_applications, yunikorn_get_application;
/* web/yunikorn_nodes.c */
route_handler yunikorn_get_node, yunikorn_get_nodes, yunikorn_get_node_utilizations;
/* web/yunikorn_history.c */
route_handler yunikorn_get_application_history, yunikorn_get_container_history, yunikorn_get_events;
/* web/yunikorn_usage.c */
route_handler yunikorn_get_users, yunikorn_get_groups;
/* web/yunikorn_config.c */
route_handler yunikorn_get_rules, yunikorn_get_config, yunikorn_validate_config;
