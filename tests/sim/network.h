/* tests/sim/network.h: a bad network between the scheduler and the embedded cluster. While it is
 * stormy it delays and repeats events, lets kinds overtake each other, expires watches, and fails
 * writes before or after they took effect. Each kind's events stay in order, as a watch's do. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "sim/sim.h"

/* How long a storm lasts. Others do their mischief within that time too, with or without one. */
enum { STORM_MS = 2500 * 1000 };

struct object_copy {
    char *key;
    struct tree *tree;
    int64_t changed_ms;
    struct list_link link;
    size_t holders; /* The list of its kind, and the events that carry it. */
};

struct network {
    struct cluster cluster;
    struct sim *sim;
    struct cluster_listener scheduler;
    uint64_t seed, dice;
    int64_t now_ms, storm_end_ms;
    enum kind unlistable; /* Each list of this kind fails; or KIND_COUNT. */
    /* Sees each write that the server is about to get. */
    void (*inspect)(const struct network *network, const struct write *write);

    struct list truth[KIND_WATCHED_COUNT]; /* What the server has, as object_copy. */
    struct map truth_by_key[KIND_WATCHED_COUNT];
    /* These rise with each change to any object, and with each to a node or to a pod on one. */
    uint64_t version, placed_version;
    uint64_t versions[KIND_WATCHED_COUNT]; /* What `version` was after each kind's last change. */
    struct list news[KIND_WATCHED_COUNT], writes, served, replies;
};

void network_init(struct network *network, struct sim *sim, uint64_t seed);
void network_clear(struct network *network);
/* A random number from 0 to `bound` - 1. */
int64_t network_roll(struct network *network, int64_t bound);
/* True at random during the storm, and never after it. */
bool network_strikes(struct network *network, int64_t one_in);
/* Connects a new scheduler, whose lists then come in any order. Each write that the old one had
 * under way arrives now or never. */
void network_connect(struct network *network, const struct cluster_listener *scheduler);
/* Delivers all that is due, both ways. False if there was nothing. */
bool network_carry(struct network *network);
/* Someone other than the scheduler writes to `object`. The server takes it at once. */
void network_write_as_other(struct network *network, enum verb verb, enum kind kind,
                            const struct tree *object, const char *subresource,
                            const struct tree *body);
/* Whether an object of the kind has changed since the last call with this `seen`, which starts at
 * 0. */
bool network_has_changed(const struct network *network, enum kind kind, uint64_t *seen);
int64_t network_next_ms(const struct network *network);
/* Nothing is under way in either direction. */
bool network_is_quiet(const struct network *network);
const struct object_copy *network_find(const struct network *network, enum kind kind,
                                       const char *namespace, const char *name);
