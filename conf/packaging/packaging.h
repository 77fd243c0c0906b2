/* conf/packaging/packaging.h: finds the configuration inside what deploys a peer: its chart's
 * values, a release that holds those, or a kustomization. Nothing is rendered or fetched. */
#pragma once

#include "base/atom.h"
#include "base/map.h"
#include "conf/common/source.h"

/* conf/packaging/helm.c: these return false if the document is no such thing. They copy what they
 * need of it. */

/* The values of monoq's, YuniKorn's, Kueue's or the descheduler's chart, also under the chart's
 * name. `name` is that of the chart, if it is known. */
bool helm_add_values(conf_sources_t *sources, const struct tree *values, const char *name,
                     struct faults *faults);
/* Flux's HelmRelease, Argo CD's Application or ApplicationSet, or k3s's HelmChart. */
bool helm_add_release(conf_sources_t *sources, const struct tree *object, struct faults *faults);

/* conf/packaging/kustomize.c */

/* The files that kustomizations name, by their real paths. */
struct kustomized_files {
    struct map patches; /* These are no objects by themselves. */
    struct map data;    /* These go into a ConfigMap or a chart, and may hold anything. */
};

bool kustomization_is(const struct tree *document, const char *path);
/* Looks through the kustomizations among `paths`. Their faults are left for when they are read. */
void kustomized_files_find(struct kustomized_files *files, const atoms_t *paths);
bool kustomized_files_have(const struct map *files, const char *path);
void kustomized_files_clear(struct kustomized_files *files);
/* Adds the values that it has inline, and names all that would change its objects. */
void kustomization_read(conf_sources_t *sources, const struct tree *document,
                        struct faults *faults);

/* conf/packaging/others.c */

/* Passes over a document without a kind that is plainly for another tool, such as a Chart.yaml,
 * with a warning if it may bear on scheduling. False if it is nothing known. */
bool others_pass_over(const struct tree *document, const char *path, struct faults *faults);
/* What to do about an unread kind of object that bears on scheduling, or NULL for any other. */
const char *others_advise(const char *api_version, const char *kind);
/* Names each scheduler's configuration that lies within something that monoq does not read. */
void others_note_embedded(const struct tree *tree, struct faults *faults);
/* The same for those keys of a ConfigMap that are in no dialect. */
void others_note_config_map(const struct tree *config_map, struct faults *faults);
