/* conf/common/queue_directory.h: maps the names of Volcano's and KAI's Queues to their places in
 * the queue tree. */
#pragma once

#include "conf/common/directory.h"

enum queue_api { QUEUES_OF_VOLCANO, QUEUES_OF_KAI, QUEUE_APIS };

struct queue_api_info {
    const char *product, *version_prefix;
    const char *scheduler;     /* The schedulerName of its pods. */
    const char *default_queue; /* For those of its pods that name none. */
    const char *path_suffix;   /* For a Queue whose path another kind of object has taken. */
};

extern const struct queue_api_info queue_apis[QUEUE_APIS];

struct queue_directory {
    /* Whether these Queues, and the labels that name them, count. They do not while their own
     * scheduler may be running beside monoq. */
    bool heeds[QUEUE_APIS];
    struct map by_name[QUEUE_APIS]; /* Of `struct listing`. */
    struct map held;                /* By path, the listings that have a problem. */
};

void queue_directory_clear(struct queue_directory *directory);
