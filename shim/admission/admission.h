/* shim/admission/admission.h: the answer to an AdmissionReview. It refuses early what the scheduler
 * would reject later, in the scheduler's words; gives pods to this scheduler; stamps who submitted
 * them; holds to their quota the pods that go round it; and refuses a configuration that does not
 * load.
 */
#pragma once

#include "shim/shim.h"

struct admission_options {
    /* Users who submit on others' behalf, besides Kubernetes' own controllers. */
    const atoms_t *trusted;
    bool is_last_try;
    /* The object is as it will be stored. It is not patched, and its quota is set aside. */
    bool validates;
};

/* Fills `response` for the review's `request`. Unless it is the last try, it returns false and
 * fills nothing if the answer depends on an object that may only be on its way. */
bool shim_admit(struct shim *shim, const struct tree *request,
                const struct admission_options *options, struct tree *response);
