/* tests/fuzz/fuzz.h: one target for each reader. A target takes any bytes and aborts if a property
 * does not hold. It keeps nothing from one input to the next, so each input replays alone. */
#pragma once

#include <stdio.h>

#include "cli/simulation.h"

#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

/* A NUL follows the bytes, and there may be others among them. */
typedef void target_runner(const char *text, size_t size);

struct target {
    const char *name;
    target_runner *run;
    bool reads_trees; /* If so, it pays to mutate values instead of bytes. */
    bool reads_state; /* If so, it pays to let monoq write its records on the objects first. */
};

/* Exits if there is no such target. */
const struct target *target_find(const char *name);
void target_run(const struct target *target, const void *bytes, size_t size);
void fuzz_fail(const char *file, int line, const char *property) __attribute__((noreturn));

target_runner fuzz_values, fuzz_selector, fuzz_cel, fuzz_json, fuzz_yaml;
target_runner fuzz_native, fuzz_yunikorn, fuzz_kueue, fuzz_descheduler, fuzz_hopsworks, fuzz_peers;
target_runner fuzz_manifests, fuzz_objects, fuzz_devices, fuzz_jobs, fuzz_task_groups, fuzz_record;
target_runner fuzz_kubeconfig, fuzz_watch, fuzz_admission, fuzz_rest;

/* tests/fuzz/documents.c */

typedef VEC(struct tree *) documents_t;

/* Returns false at a syntax error, and keeps the documents before it. */
bool documents_read(const char *text, documents_t *documents);
void documents_clear(documents_t *documents);
bool is_utf8(const char *text);
void require_json(const char *text);

/* tests/fuzz/cluster.c */

/* Starts a cluster with two nodes, a tree of queues, and pods that run, wait and are rejected. */
void cluster_start(struct simulation *simulation);
/* Reads the text as the file "-". */
void cluster_read(struct simulation *simulation, const char *text, size_t size);
/* Whether scheduling the manifests would make only a few pods and nodes. */
bool cluster_is_small(const char *text);
/* Runs at most this many of the instants at which something happens. */
void cluster_run(struct simulation *simulation, size_t instants);
/* Returns a list of the objects that the manifests lead to by then, or NULL if they are bad. */
struct tree *cluster_dump(const char *text, size_t instants);

/* tests/fuzz/outside.c */

extern int64_t outside_now_ms;
/* What is asked of the API server and not yet answered: `known`, or else one for `plural`. */
struct request *outside_take_request(const char *plural, const struct request *known);
void outside_set_input(const char *text, size_t size);
