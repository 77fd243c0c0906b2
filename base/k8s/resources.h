/* base/k8s/resources.h: amounts by resource name, sorted by name. A zeroed set is empty.
 *
 * An entry may be 0, which in a limit forbids the resource. Sums drop the entries that return to
 * 0. */
#pragma once

#include "base/atom.h"
#include "base/buffer.h"
#include "base/k8s/quantity.h"

struct resource {
    atom_t name;
    amount_t amount;
};

typedef VEC(struct resource) resources_t;

static inline struct resource *resources_find(const resources_t *set, atom_t name)
{
    VEC_EACH (entry, set) {
        if (entry->name == name)
            return entry;
    }
    return NULL;
}

static inline amount_t resources_get(const resources_t *set, atom_t name)
{
    const struct resource *entry = resources_find(set, name);
    return entry ? entry->amount : 0;
}

void resources_set(resources_t *set, const char *name, amount_t amount);
/* Adds `other` multiplied by `times`, so -1 subtracts it. */
void resources_add(resources_t *set, const resources_t *other, int times);
/* Raises each amount to at least `other`'s. */
void resources_raise(resources_t *set, const resources_t *other);
/* Rounds as kube-scheduler does: cpu to thousandths and the rest to whole units. Zeros are
 * dropped. */
void resources_round(resources_t *set);
bool resources_any_positive(const resources_t *set);
/* Whether no amount exceeds `limit`'s. */
bool resources_within(const resources_t *set, const resources_t *limit);
bool resources_equal(const resources_t *a, const resources_t *b);
/* Appends a key that is equal only for equal sets. It is valid while the set lives. */
void resources_key(const resources_t *set, struct buffer *key);
/* Replaces what `to` held. */
void resources_copy(resources_t *to, const resources_t *from);
void resources_clear(resources_t *set);

/* Returns a copy that all equal sets share, as the labels of pods do. */
const resources_t *resources_share(const resources_t *set);
/* NULL is allowed. */
void resources_unshare(const resources_t *set);

/* Quota in one flavor has a name such as cpu@spot. This returns "spot", or NULL if there is no
 * flavor. */
static inline const char *resource_flavor(const char *name)
{
    const char *at = strchr(name, '@');
    return at ? at + 1 : NULL;
}

/* Returns the length of the name without its flavor. */
static inline int resource_kind_size(const char *name)
{
    return (int)strcspn(name, "@");
}

/* Returns the name without its flavor. The caller frees it. */
char *resource_kind(const char *name);
/* Whether two names differ at most in which flavor they have. */
bool resource_same_kind(const char *a, const char *b);
void resources_set_flavored(resources_t *set, const char *name, const char *flavor,
                            amount_t amount);

bool resource_is_bytes(const char *name);
/* Formats an amount, with a suffix such as Gi if the resource is measured in bytes. */
struct quantity_text resource_format(const char *name, amount_t amount);
/* Appends text such as "cpu 2, memory 4Gi", without the resource `except` if that is given. */
void resources_describe(const resources_t *set, const char *except, struct buffer *out);
