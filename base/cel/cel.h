/* base/cel/cel.h: the part of the Common Expression Language that device selectors use.
 *
 * An expression is compiled once and then asked about any number of devices. It gives the answer
 * that Kubernetes gives, or says that it cannot: a function outside the subset is refused when it
 * is compiled, even in a branch that would never run. docs/devices.md lists the subset.
 *
 * Types are not checked beforehand, since the API server has done that. Quantities are compared in
 * thousandths. */
#pragma once

#include "base/atom.h"
#include "base/k8s/quantity.h"

enum {
    CEL_LENGTH_MAX = 10240, /* In bytes. This and the cost are Kubernetes' limits. */
    CEL_COST_MAX = 1000000, /* For one evaluation: about one for each step, or each ten bytes. */
    CEL_DEPTH_MAX = 250,
};

enum cel_attribute_type { CEL_INT, CEL_BOOL, CEL_STRING, CEL_VERSION };

/* A name that has no domain in its ResourceSlice gets its driver's name as the domain. */
struct cel_attribute {
    atom_t domain, name;
    enum cel_attribute_type type;
    int64_t number; /* An int, or a bool as 0 or 1. */
    atom_t text;    /* A string or a version. */
};

struct cel_capacity {
    atom_t domain, name;
    amount_t value;
};

/* The variable `device`. All of it is borrowed, and in any order. */
struct cel_device {
    const char *driver;
    bool allows_multiple_allocations;
    const struct cel_attribute *attributes;
    const struct cel_capacity *capacities;
    size_t attribute_count, capacity_count;
};

struct cel_program;

/* Returns NULL if the expression is malformed, past a limit or outside the subset. The error then
 * reads like "the function url() is not supported" or "column 12: expected )". */
struct cel_program *cel_compile(const char *expression, struct error *err);
void cel_free(struct cel_program *program);

enum cel_answer { CEL_FALSE, CEL_TRUE, CEL_FAILED };

/* CEL_FAILED is an error on this device, such as "no such key: memory", and fills `err`. The cost
 * of the evaluation, at most about CEL_COST_MAX, is added to `*cost` unless that is NULL. */
enum cel_answer cel_evaluate(const struct cel_program *program, const struct cel_device *device,
                             uint64_t *cost, struct error *err);
