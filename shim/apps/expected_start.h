/* shim/apps/expected_start.h: when the pods, jobs and applications that wait are expected to start,
 * and how an object's status says so. */
#pragma once

#include "core/expected_start.h"
#include "shim/apps/job.h"

#define EXPECTED_START_CONDITION MONOQ "ExpectedStart"

/* The core's answers. They are valid until the core or the store changes. */
struct expected_starts {
    VEC(struct expected_start) all;
    struct counts by_owner; /* From 1. */
    int64_t latest_ms;      /* The latest start that is known, or 0; NEVER if more could be. */
};

/* Returns false, and knows of nobody, if the core has decisions to make first. */
bool expected_starts_find(struct expected_starts *starts, struct shim *shim, int64_t now_ms,
                          const struct start_question *question, int64_t budget);
void expected_starts_clear(struct expected_starts *starts);

/* These return NULL for what does not stand in line. An application starts with its first pod. */
const struct expected_start *expected_start_of_pod(const struct expected_starts *starts,
                                                   const struct pod *pod);
const struct expected_start *expected_start_of_job(const struct expected_starts *starts,
                                                   const struct job *job);
const struct expected_start *expected_start_of_application(const struct expected_starts *starts,
                                                           const struct application *application);
/* These add the owners whose answers the last two read, for a question. */
void start_owners_of_job(const struct job *job, struct counts *owners);
void start_owners_of_application(const struct application *application, struct counts *owners);
/* One of those that it waits for: a pod's job if it has one, and else the pod. */
const struct object *expected_start_awaited(const struct shim *shim,
                                            const struct expected_start *start, size_t index);

/* Keeps the start for an object of this namespace, whose readers may not see any other. `start` may
 * be NULL. Returns true if the object may have to be written. */
bool start_note_update(struct start_note *note, const struct shim *shim,
                       const struct expected_start *start, atom_t namespace);
void start_note_clear(struct start_note *note);
/* Adds the condition to the status of an object that waits. It stays as it is in `current` unless
 * that has become misleading. Returns the time that it gives, or 0. */
int64_t start_note_write(const struct start_note *note, int64_t now_ms, const struct tree *current,
                         struct tree *status);
