/* Turns Hopsworks' `hw-kueue` values into the Kueue objects that its chart makes of them. As in
 * Helm, a list replaces the default one and that of any earlier file. */
#include "base/doc/yaml.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "conf/kueue/kueue.h"

#define VALUES_KEY "hw-kueue"
#define QUOTA(cpu, memory, pods, gpu)                                                              \
    "resourceGroups: [{coveredResources: [cpu, memory, pods, nvidia.com/gpu], flavors: [{name: "   \
    "default-flavor, resources: [{name: cpu, nominalQuota: " cpu "}, {name: memory, "              \
    "nominalQuota: " memory "}, {name: pods, nominalQuota: " pods "}, {name: nvidia.com/gpu, "     \
    "nominalQuota: " gpu "}]}]}]"

// clang-format off
static const char defaults_text[] =
    "topologies: [{name: default, levels: [{nodeLabel: cloud.provider.com/region},\n"
    "  {nodeLabel: cloud.provider.com/zone}, {nodeLabel: kubernetes.io/hostname}]}]\n"
    "resourceFlavours: [{name: default-flavor,\n"
    "  spec: {nodeLabels: {cloud.provider.com/region: europe}}}]\n"
    "cohorts: [{name: cluster, spec: {" QUOTA("100", "200Gi", "100", "50") "}}]\n"
    "clusterQueues: [{name: other,\n"
    "  spec: {cohort: cluster, namespaceSelector: {}, " QUOTA("0", "0", "0", "0") "}}]\n";
// clang-format on

static const struct list_spec {
    const char *key;
    enum kueue_kind kind;
} lists[] = {{"topologies", KUEUE_TOPOLOGY},
             {"resourceFlavours", KUEUE_FLAVOR},
             {"cohorts", KUEUE_COHORT},
             {"clusterQueues", KUEUE_CLUSTER_QUEUE}};

/* Unlike tree_get, this finds a null, with which Helm removes a default. */
static const struct tree *entry_of(const struct tree *map, const char *key)
{
    TREE_EACH (entry, tree_is(map, TREE_MAP) ? map : NULL) {
        if (text_equal(entry->key, key))
            return entry;
    }
    return NULL;
}

bool conf_is_hopsworks_values(const struct tree *document)
{
    return entry_of(document, VALUES_KEY) != NULL;
}

static void add_list(const struct list_spec *list, const struct tree *values, enum origin origin,
                     kueue_objects_t *objects, struct faults *faults)
{
    TREE_EACH (item, field_maps(faults, values, list->key)) {
        bool is_bare = list->kind == KUEUE_TOPOLOGY && !tree_get(item, "spec");
        field_check_keys(faults, item,
                         WORDS("name", "labels", "annotations", is_bare ? "levels" : "spec"));
        VEC_PUSH(objects, {list->kind, faults->file, NULL, field_required(faults, item, "name"),
                           item, is_bare ? item : tree_get(item, "spec"), origin});
    }
}

static void check_values(const struct tree *values, struct faults *faults)
{
    const char *const *keys = WORDS("topologies", "resourceFlavours", "cohorts", "clusterQueues");
    field_check_spelling(faults, values, keys);
    if (tree_get(values, "localQueues"))
        fault_warn(faults, tree_get(values, "localQueues"),
                   "is not one of the chart's values, and is ignored; give LocalQueue objects");
}

struct tree *hopsworks_gather(const conf_sources_t *sources, kueue_objects_t *objects,
                              struct faults *faults)
{
    const struct conf_source *first = NULL, *list_sources[ARRAY_COUNT(lists)] = {0};
    VEC_EACH (source, sources) {
        if (source->dialect != DIALECT_HOPSWORKS)
            continue;
        faults->file = source->file;
        const struct tree *values = field_map(faults, source->document, VALUES_KEY);
        first = first ? first : source;
        check_values(values, faults);
        for (size_t i = 0; i < ARRAY_COUNT(lists); i++) {
            const struct tree *entry = entry_of(values, lists[i].key);
            if (entry && list_sources[i])
                fault_warn(faults, entry, "replaces the list in %s; to have both, join them",
                           list_sources[i]->file);
            list_sources[i] = entry ? source : list_sources[i];
        }
    }
    if (!first)
        return NULL;
    struct tree *defaults = yaml_read_one(defaults_text, 1, faults);
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++) {
        faults->file = (list_sources[i] ? list_sources[i] : first)->file;
        add_list(&lists[i],
                 list_sources[i] ? tree_get(list_sources[i]->document, VALUES_KEY) : defaults,
                 list_sources[i] ? ORIGIN_FILE : ORIGIN_DEFAULT, objects, faults);
    }
    return defaults;
}
