/* web/login_sweeper.h: deletes the logins that nobody has used, once a minute. No quota limits
 * them, and Kubernetes would keep each for a day. A caller whose login goes too soon makes another.
 */
#pragma once

#include "web/authorizer.h"

struct login_sweeper {
    struct loop *loop;
    const struct reviewer *reviewer;
    struct timer timer;
};

/* Borrows all three. Cancel the timer once the reviewer sends no more answers. */
void login_sweeper_start(struct login_sweeper *sweeper, struct loop *loop,
                         const struct reviewer *reviewer);
