/* shim/report/explain_usage.h: the lines that say what a node or a queue has in use. */
#pragma once

#include "shim/report/explanation.h"

/* Each adds a line for each resource. A queue also gets one for each limit on a user or group. */
void explanation_add_node_usage(struct explanation *explanation, const char *title,
                                const struct node_view *node);
void explanation_add_queue_usage(struct explanation *explanation, const char *title,
                                 const struct queue_view *queue);
