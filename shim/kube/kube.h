/* shim/kube/kube.h: a real API server, behind the seam. It lists and watches every kind that the
 * shim reads, and keeps at it through any failure. */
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
/* How long to let replies gather. libcurl's cost for each wake-up grows with the requests in
 * flight, so under load it is cheaper to take several at a time. 0 unless the server has so many
 * writes in hand that the delay will not leave it idle. */
int64_t kube_gather_ms(const struct kube *kube);
/* Drops the watch of pods for a list, which shows every write made before now. */
void kube_list_pods_again(struct kube *kube);
bool kube_has_listed_pods(const struct kube *kube);
/* NULL if every watch is up to date, as far as is known; else names one that is not. Lent until the
 * next call. */
const char *kube_why_not_watching(struct kube *kube);
