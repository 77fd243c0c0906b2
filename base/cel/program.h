/* base/cel/program.h: what the files of the evaluator share. */
#pragma once

#include "base/cel/cel.h"
#include "base/text.h"

/* Each type is the letter that stands for it in a function's signature. */
enum value_type {
    VALUE_ERROR = 'e',
    VALUE_NULL = 'n',
    VALUE_BOOL = 'b',
    VALUE_INT = 'i',
    VALUE_DOUBLE = 'd',
    VALUE_STRING = 's',
    VALUE_LIST = 'l',
    VALUE_MAP = 'm',
    VALUE_OPTIONAL = 'o',
    VALUE_QUANTITY = 'q',
    VALUE_VERSION = 'v',
};

/* A value owns nothing. It points into the program, the device or the evaluation's blocks. */
struct value {
    enum value_type type;
    bool has_every_key; /* A map of domains, in which an unknown one is an empty map. */
    size_t size;        /* The bytes of a text, the items of a list or optional, or a map's keys. */
    union {
        int64_t number; /* An int or a bool. */
        double real;
        amount_t amount;
        const char *text;          /* A string, version or error. Only a string may lack a NUL. */
        const struct value *items; /* In a map, each key is followed by its value. */
    };
};

#define BOOL_VALUE(truth) ((struct value){VALUE_BOOL, .number = (truth) != 0})
#define INT_VALUE(integer) ((struct value){VALUE_INT, .number = (integer)})
#define DOUBLE_VALUE(double_) ((struct value){VALUE_DOUBLE, .real = (double_)})
#define STRING_VALUE(start, bytes) ((struct value){VALUE_STRING, .size = (bytes), .text = (start)})
#define LIST_VALUE(first, count) ((struct value){VALUE_LIST, .size = (count), .items = (first)})
/* The arguments for "%.*s" in a message. */
#define SHOWN(value) cel_shown_size(value), (value).text

enum expr_kind {
    EXPR_LITERAL,
    EXPR_VARIABLE,
    EXPR_LIST,
    EXPR_MAP,
    EXPR_CALL,
    EXPR_INDEX, /* This and the next two have a container and a key, also for `a.b`. */
    EXPR_OPTIONAL_INDEX,
    EXPR_HAS,
    EXPR_AND, /* This and the next have any number of operands. */
    EXPR_OR,
    EXPR_CONDITION,
    EXPR_OR_VALUE,
    EXPR_OR_OPTIONAL,
    EXPR_BIND, /* The kinds from here on declare variables for all operands but the first. */
    EXPR_ALL,
    EXPR_EXISTS,
    EXPR_EXISTS_ONE,
    EXPR_FILTER,
    EXPR_TRANSFORM, /* The macro `map`, with or without a filter. */
};

struct expr {
    enum expr_kind kind;
    bool is_field; /* It was written `a.b`. */
    unsigned height;
    unsigned slot, declared; /* A variable's slot, or the first of those that are declared. */
    VEC(struct expr *) operands;
    struct value literal;
    const struct function *function; /* The first of its overloads. */
    struct regex *regex;             /* Set if the call's pattern is a literal. */
};

typedef VEC(void *) blocks_t;

struct cel_program {
    struct expr *root;
    VEC(struct expr *) exprs;
    blocks_t texts;
    unsigned slots; /* `device` is in the first. */
};

struct evaluation {
    uint64_t cost;
    blocks_t blocks;
    struct value *variables;
};

/* No argument is an error. A method's receiver is the first. */
struct call {
    struct evaluation *evaluation;
    const struct expr *expr;
    const struct value *args;
    size_t count;
    int variant;
};

enum { ARGUMENTS_MAX = 4 };

/* The overloads of a name are next to each other, and a table ends with a row of zeros. */
struct function {
    const char *name;      /* A method's begins with a dot. */
    const char *signature; /* A letter for each argument, or `*` for any type. */
    struct value (*run)(const struct call *call);
    int variant; /* Tells apart the functions that share `run`. */
};

extern const struct function cel_operators[], cel_conversions[], cel_string_functions[],
    cel_measure_functions[];

/* base/cel/value.c */
/* Adds to the cost, and returns false once that is past the limit. */
bool cel_charge(struct evaluation *evaluation, uint64_t cost);
/* These charge for the memory, which lasts as long as the evaluation. They return NULL past the
 * limit. */
char *cel_new_text(struct evaluation *evaluation, size_t size);
struct value *cel_new_items(struct evaluation *evaluation, size_t count);
struct value cel_fail(struct evaluation *evaluation, const char *format, ...) PRINTF(2, 3);
struct value cel_too_costly(void);
/* Returns an optional that holds a copy of `value`, or is empty if that is NULL. */
struct value cel_optional(struct evaluation *evaluation, const struct value *value);
int cel_shown_size(struct value text);
const char *cel_type_name(struct value value);
/* Returns a bool, or an error if `a` is a quantity or version and `b` is not. */
struct value cel_equal(struct evaluation *evaluation, struct value a, struct value b);
/* Returns -1, 0 or 1 as an int, or an error. */
struct value cel_order(struct evaluation *evaluation, struct value a, struct value b);
/* Returns the map's own value for the key, or NULL. */
const struct value *cel_map_find(struct evaluation *evaluation, struct value map, struct value key);

static inline bool cel_is_true(struct value value)
{
    return value.type == VALUE_BOOL && value.number;
}

/* base/cel/device.c */
struct value cel_device_value(struct evaluation *evaluation, const struct cel_device *device);

/* base/cel/measures.c: compares two quantities or two versions, as cel_order does. */
struct value cel_compare_measures(struct evaluation *evaluation, struct value a, struct value b);

/* base/cel/regex.c */
/* Returns NULL unless the pattern is in RE2's syntax. */
struct regex *cel_regex_new(struct value pattern, struct error *err);
void cel_regex_free(struct regex *regex);
/* Serves `matches` and, as variant 1, `find`. */
struct value cel_regex_search(const struct call *call);
