/* shim/store/refusals.h: remembers the pods that the webhook has refused lately. Their controller
 * may retry for ever, and nothing else would show that. Each replica keeps its own list, and shares
 * it through a checkpoint. */
#pragma once

#include "base/list.h"
#include "shim/store/store.h"

struct refusals {
    struct list recent; /* One entry for each application, the latest last. */
    char *key;          /* The key of this process's record in the checkpoint. */
    struct timer timer;
};

/* `about` gets the Event, and may be NULL. */
void refusals_note(struct shim *shim, atom_t namespace, const char *application,
                   const struct object *about, const char *message);
/* A sentence about the application's refused pods, whichever replica answered; or NULL if there are
 * none. The caller frees it. */
char *refusals_describe(const struct shim *shim, const char *namespace, const char *application,
                        int64_t now_ms);
void refusals_clear(struct shim *shim);
