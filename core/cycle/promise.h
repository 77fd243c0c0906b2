/* core/cycle/promise.h: the inside of core/promise.h. */
#pragma once

#include "core/pending/state.h"
#include "core/promise.h"

struct promise {
    struct app *app;
    resources_t charge;
    bool takes_slot, is_charged, is_increase;
    struct why_not why_not;
    resources_t refused_charge; /* In the flavors that `why_not.quota` is about. */
};
