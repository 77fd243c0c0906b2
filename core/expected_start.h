/* core/expected_start.h: when the work that waits is expected to start.
 *
 * A trial plays the future: pods end at their time limits, and the line moves up by the rules of
 * the scheduling cycle. It assumes that nothing new arrives, and that nobody is evicted. */
#pragma once

#include "core/core.h"

enum start_outlook {
    START_KNOWN,
    START_AFTER_UNLIMITED, /* It would fit once work that has no time limit has ended. */
    START_NOT_BY_WAITING,  /* No end makes it fit, or something other than room is in its way. */
    START_TOO_FAR,         /* The trial ran out of budget before it came this far. */
    START_NOT_ASKED,       /* It had answered the question before it came this far. */
};

enum { AWAITED_LISTED_MAX = 5 };

struct expected_start {
    enum start_outlook outlook;
    int64_t at_ms; /* Only for START_KNOWN. */
    /* The owners of pods and jobs, one for each application. If the start is known, they are the
     * last to end before it; else they are in its way and have no limit. Some may still wait. */
    void *awaited[AWAITED_LISTED_MAX];
    size_t awaited_listed, awaited_count;
};

/* The trial ends once it has answered all of this, so an early start costs less than a late one. */
struct start_question {
    const struct counts *owners; /* The starts of these keys, and what they wait for; or NULL. */
    int64_t until_ms;            /* All starts up to this time. */
    size_t least;                /* So many starts in any case. */
};

/* `start` is lent. */
typedef void start_receiver(void *owner, const struct expected_start *start, void *context);

/* Reports every waiting pod and job once, and changes nothing. The core must be idle, or it reports
 * nobody and returns false. It costs O(waiting + running) and at most `budget`, which counts as
 * PASS_BUDGET does, so ask once for a whole list. A NULL `question` asks for everything. */
bool core_expect_starts(struct core *core, int64_t now_ms, const struct start_question *question,
                        int64_t budget, start_receiver *receive, void *context);
