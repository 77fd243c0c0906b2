/* shim/kube/kube.h: implements shim/seam.h for a real API server. It lists and watches every kind
 * that the shim reads, and keeps trying through any failure. */
#pragma once

#include "base/os/loop.h"
#include "shim/kube/kubeconfig.h"
#include "shim/seam.h"

struct kube;

/* Borrows the loop and the configuration. Nothing is sent before kube_start. */
struct kube *kube_new(struct loop *loop, const struct kubeconfig *config);
/* ConfigMaps are watched in `namespace` alone. */
void kube_start(struct kube *kube, const struct cluster_listener *listener, const char *namespace);
/* Unanswered writes get no reply. */
void kube_free(struct kube *kube);
struct cluster *kube_cluster(struct kube *kube);
bool kube_is_writing(const struct kube *kube);
/* Returns how long the loop should let replies accumulate. libcurl's cost for each wake-up grows
 * with the requests in flight, so under load it is cheaper to take several replies at once. It is 0
 * unless the server has so many writes in hand that the delay cannot leave it idle. */
int64_t kube_gather_ms(const struct kube *kube);
/* Restarts the watch of pods with a fresh list, which shows every write that was made before
 * now. */
void kube_list_pods_again(struct kube *kube);
bool kube_has_listed_pods(const struct kube *kube);
/* Returns NULL if every watch seems up to date, and otherwise a text that names one that is not.
 * The text is lent until the next call. */
const char *kube_why_not_watching(struct kube *kube);
