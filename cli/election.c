#include "cli/election.h"

#include <sys/random.h>

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"

enum { RELEASE_MS = 3000 };

void election_start(struct election *election, struct loop *loop, const struct kubeconfig *config,
                    struct lease_options options)
{
    /* Add a random suffix, since a restarted container has the same host name and must not pass for
     * its former self. */
    uint64_t draw = 0;
    must(getrandom(&draw, sizeof draw, 0) == sizeof draw ? election : NULL);
    options.identity = election->identity =
        xasprintf("%s_%016llx", options.identity, (unsigned long long)draw);
    election->lease = lease_new(loop, config, &options);
}

bool election_follow(struct election *election, struct kube *kube, struct shim *shim,
                     bool is_stopping)
{
    if (!election->lease || !shim_is_standby(shim))
        return false;
    lease_set_eligible(election->lease, shim_has_listed(shim) && !is_stopping);
    if (!lease_is_held(election->lease))
        return false;
    /* List the pods afresh, since a watch may lag behind the last leader's Bindings. */
    if (!election->catching_up)
        kube_list_pods_again(kube);
    election->catching_up = true;
    if (!kube_has_listed_pods(kube))
        return false;
    shim_take_over(shim);
    log_say(LOG_INFO, "leading");
    return true;
}

bool election_is_won(const struct election *election)
{
    return election->lease && lease_is_held(election->lease);
}

const char *election_leader(struct election *election)
{
    const char *holder = election->lease ? lease_holder(election->lease) : "";
    free(election->leader);
    return election->leader = xstrndup(holder, strcspn(holder, "_\r\n"));
}

void election_end(struct election *election, struct loop *loop, const struct kube *kube)
{
    int64_t deadline_ms = clock_now_ms() + RELEASE_MS;
    if (election->lease && !kube_is_writing(kube)) {
        lease_release(election->lease);
        while (lease_is_held(election->lease) && clock_now_ms() < deadline_ms)
            loop_turn(loop, deadline_ms);
    }
    lease_free(election->lease);
    free(election->identity);
    free(election->leader);
    *election = (struct election){0};
}
