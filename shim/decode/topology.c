#include "shim/decode/topology.h"

#include "base/text.h"
#include "shim/decode/naming.h"

#define REQUIRED KUEUE "podset-required-topology"
#define PREFERRED KUEUE "podset-preferred-topology"
#define UNCONSTRAINED KUEUE "podset-unconstrained-topology"
#define GROUP KUEUE "podset-group-name"
#define SLICE_LEVEL KUEUE "podset-slice-required-topology"
#define SLICE_SIZE KUEUE "podset-slice-size"
#define LAYERS SLICE_LEVEL "-constraints"
#define OFFSET KUEUE "pod-index-offset"
/* Only topology_foresee writes this, since the API server allows no spaces in a key. */
#define EXCLUSIVE_LABEL "exclusive label"

/* The spellings that Go's strconv.ParseBool takes. */
#define TRUE_WORDS WORDS("true", "True", "TRUE", "t", "T", "1")
#define FALSE_WORDS WORDS("false", "False", "FALSE", "f", "F", "0")

/* A prefix of 253 characters, a slash and a name of 63. */
enum { LABEL_KEY_MAX = 317 };

/* An empty annotation counts as absent. */
static const char *text_at(const struct tree *map, const char *key)
{
    return text_or(tree_text(tree_get(map, key)), NULL);
}

/* Negative unless the text is a number that Kueue would take. */
static int64_t number_in(const char *text)
{
    int64_t number = 0;
    return text && text_to_int(text, &number) && number <= INT32_MAX ? number : -1;
}

static bool is_label_key(const char *text)
{
    size_t size =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./");
    return size && size <= LABEL_KEY_MAX && !text[size];
}

static const char *read_layers(const char *text, struct topology_request *request)
{
    SCOPED_TREE struct tree *layers = json_parse_text(text);
    if (!tree_is(layers, TREE_LIST) || !tree_first(layers) || tree_count(layers) > SLICE_LAYERS_MAX)
        return LAYERS ", which is not a JSON list of 1 to 3 entries; correct it";
    int64_t outer_size = 0;
    TREE_EACH (layer, layers) {
        const char *level = text_or(text_at(layer, "topology"), "");
        int64_t size = number_in(text_at(layer, "size"));
        if (!is_label_key(level) || size < 1)
            return LAYERS ", since an entry lacks a node label in topology or a size above 0; "
                          "correct it";
        if (VEC_ANY(earlier, &request->slices, text_equal(earlier->level, level)))
            return LAYERS ", which names one topology twice; remove one entry";
        if (outer_size % size)
            return LAYERS ", since a size does not divide the one before; correct the sizes, and "
                          "put the widest level first";
        VEC_PUSH(&request->slices, {atom_new(level), outer_size = size});
    }
    return NULL;
}

static const char *read_slices(const struct tree *annotations, struct topology_request *request)
{
    const char *level = text_at(annotations, SLICE_LEVEL), *size = text_at(annotations, SLICE_SIZE),
               *layers = text_at(annotations, LAYERS);
    if (!level && !size && !layers)
        return NULL;
    if (request->group)
        return GROUP " together with slices; remove one of them";
    if (text_at(annotations, OFFSET) && number_in(text_at(annotations, OFFSET)) < 0)
        return OFFSET ", which is not a number from 0; correct it";
    if (layers && (level || size))
        return LAYERS " together with " SLICE_LEVEL " or " SLICE_SIZE "; keep one form";
    if (layers)
        return read_layers(layers, request);
    if (!level)
        return SLICE_SIZE " without " SLICE_LEVEL "; add that";
    if (!size)
        return SLICE_LEVEL " without " SLICE_SIZE "; add that";
    if (!is_label_key(level))
        return SLICE_LEVEL ", which is not the key of a node label; correct it";
    if (number_in(size) < 1)
        return SLICE_SIZE ", which is not a number above 0; correct it";
    VEC_PUSH(&request->slices, {atom_new(level), number_in(size)});
    return NULL;
}

const char *topology_read(const struct tree *annotations, struct topology_request *request)
{
    const char *required = text_at(annotations, REQUIRED),
               *preferred = text_at(annotations, PREFERRED);
    request->level = atom_new(required ? required : preferred);
    request->group = atom_new(text_at(annotations, GROUP));
    const char *problem = read_slices(annotations, request);
    if (problem)
        slice_layers_clear(&request->slices);
    if (request->level)
        request->mode = required ? TOPOLOGY_REQUIRED : TOPOLOGY_PREFERRED;
    else if (request->slices.count ||
             words_find(TRUE_WORDS, text_at(annotations, UNCONSTRAINED)) >= 0)
        request->mode = TOPOLOGY_ANYWHERE;
    if (!request->level)
        atom_assign(&request->group, NULL);
    if (request->mode)
        request->exclusive_label = atom_new(text_at(annotations, EXCLUSIVE_LABEL));
    return problem;
}

static const struct tree *annotations_of(const struct job_pod_set *set)
{
    return tree_at(set->pod, "metadata.annotations");
}

static bool asks_for_topology(const struct job_pod_set *set)
{
    const char *const *key = WORDS(REQUIRED, PREFERRED, UNCONSTRAINED, SLICE_LEVEL, LAYERS, GROUP);
    while (*key && !text_at(annotations_of(set), *key))
        key++;
    return *key;
}

static void annotate_exclusion(const struct job_pod_set *set)
{
    const struct job_exclusion *exclusion = &set->exclusion;
    struct tree *annotations = tree_ensure(set->pod, "metadata.annotations", TREE_MAP);
    tree_set_text(annotations, EXCLUSIVE_LABEL, exclusion->label);
    tree_set_text(annotations, exclusion->slice_size ? SLICE_LEVEL : REQUIRED, exclusion->level);
    if (exclusion->slice_size)
        tree_set_int(annotations, SLICE_SIZE, exclusion->slice_size);
    if (exclusion->group)
        tree_set_int(annotations, GROUP, (int64_t)exclusion->group);
}

void topology_foresee(const struct job_layout *layout)
{
    if (VEC_ANY(set, &layout->pod_sets, set->exclusion.level && asks_for_topology(set)))
        return;
    VEC_EACH (set, &layout->pod_sets) {
        if (set->exclusion.level && is_label_key(set->exclusion.level))
            annotate_exclusion(set);
    }
}

/* A plain pod gets away with these, since it is clear enough what it means. */
static const char *find_loose_usage(const struct tree *annotations,
                                    const struct topology_request *request)
{
    const char *anywhere = text_at(annotations, UNCONSTRAINED);
    if ((request->level && anywhere) ||
        (text_at(annotations, REQUIRED) && text_at(annotations, PREFERRED)))
        return "more than one of " REQUIRED ", " PREFERRED " and " UNCONSTRAINED "; keep one";
    if (anywhere && words_find(TRUE_WORDS, anywhere) < 0 && words_find(FALSE_WORDS, anywhere) < 0)
        return UNCONSTRAINED ", which is neither true nor false; correct it";
    if (request->level && !is_label_key(request->level))
        return request->mode == TOPOLOGY_REQUIRED
                   ? REQUIRED ", which is not the key of a node label; correct it"
                   : PREFERRED ", which is not the key of a node label; correct it";
    if (!request->level && text_at(annotations, GROUP))
        return GROUP " without " REQUIRED " or " PREFERRED "; add one of them";
    return NULL;
}

static const char *find_group_problem(const struct job_layout *layout,
                                      const struct job_pod_set *set)
{
    const struct tree *own = annotations_of(set);
    const struct job_pod_set *partner = NULL;
    size_t partners = 0;
    VEC_EACH (other, &layout->pod_sets) {
        if (other != set &&
            text_equal(text_at(annotations_of(other), GROUP), text_at(own, GROUP))) {
            partner = other;
            partners++;
        }
    }
    if (partners != 1)
        return GROUP ", since a group has exactly two pod sets; give two the same name";
    if (set->count != 1 && partner->count != 1)
        return GROUP ", since one of a group's two pod sets must be a single pod; remove it";
    if (!text_equal(text_at(own, REQUIRED), text_at(annotations_of(partner), REQUIRED)) ||
        !text_equal(text_at(own, PREFERRED), text_at(annotations_of(partner), PREFERRED)))
        return GROUP ", since the group's two pod sets ask for different topologies; give both "
                     "the same " REQUIRED " or " PREFERRED;
    return NULL;
}

void topology_check_job(const struct job_layout *layout, struct faults *faults)
{
    VEC_EACH (set, &layout->pod_sets) {
        const struct tree *annotations = annotations_of(set);
        SCOPED(topology_request_clear) struct topology_request request = {0};
        const char *problem = topology_read(annotations, &request);
        if (!problem)
            problem = find_loose_usage(annotations, &request);
        if (!problem && request.group)
            problem = find_group_problem(layout, set);
        /* A pod set that is scaled to nothing has no slice to be too large. */
        if (!problem && set->count && request.slices.count &&
            request.slices.items[0].size > set->count)
            problem = text_at(annotations, LAYERS)
                          ? LAYERS ", since a slice is larger than the pod set; lower its size"
                          : SLICE_SIZE ", which is larger than the pod set; lower it";
        if (problem)
            fault(faults, annotations, "in pod set %s, monoq cannot honour %s", set->name, problem);
    }
}

struct numbering topology_read_numbering(const struct tree *annotations)
{
    return (struct numbering){atom_new(text_at(annotations, KUEUE "pod-group-pod-index-label")),
                              MAX(number_in(text_at(annotations, OFFSET)), 0)};
}

int64_t topology_index_of(const struct numbering *numbering, const labels_t *labels)
{
    /* An operator's own label goes before that of the Job or StatefulSet through which it works. */
    const char *const *keys =
        WORDS("kueue.x-k8s.io/pod-group-pod-index", "training.kubeflow.org/replica-index",
              "leaderworkerset.sigs.k8s.io/worker-index", "volcano.sh/task-index",
              "batch.kubernetes.io/job-completion-index", "apps.kubernetes.io/pod-index");
    const char *text = numbering->label ? labels_get(labels, numbering->label) : NULL;
    for (; !numbering->label && !text && *keys; keys++)
        text = labels_lookup(labels, *keys);
    int64_t number = number_in(text);
    return number < 0 ? -1 : number - numbering->offset;
}

int64_t topology_job_index_of(const labels_t *labels)
{
    return MAX(number_in(labels_lookup(labels, "jobset.sigs.k8s.io/job-index")), 0);
}
