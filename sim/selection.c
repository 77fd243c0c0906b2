#include "sim/selection.h"

#include "base/k8s/label_index.h"

/* A pod's labels, and its place under each of them and under the empty one. */
struct filing {
    const labels_t *labels;
    struct filed_pod {
        struct list_link link;
        struct entry *pod;
    } places[];
};

static entries_t find_selecting(const struct multimap *index, atom_t namespace,
                                const labels_t *labels)
{
    entries_t found = {0};
    for (size_t i = 0; i <= labels->count; i++) {
        const struct list *filed = label_index_get(index, namespace, label_index_label(labels, i));
        LIST_EACH (entry, filed, struct entry, indexed) {
            if (selector_matches(&entry->memory->selector, labels))
                VEC_PUSH(&found, entry);
        }
    }
    VEC_SORT(&found, entries_compare_ages);
    return found;
}

entries_t selection_find_selecting(const struct sim *sim, enum kind kind, const struct entry *pod)
{
    SCOPED(labels_clear) labels_t labels = pod_labels(entry_tree(pod));
    return find_selecting(kind == KIND_BUDGET ? &sim->selection.budgets
                                              : &sim->selection.replica_sets,
                          pod->namespace, &labels);
}

void selection_wake_budgets(struct sim *sim, const struct entry *pod)
{
    if (!pod->filing)
        return;
    SCOPED(entries_clear)
    entries_t budgets =
        find_selecting(&sim->selection.budgets, pod->namespace, pod->filing->labels);
    VEC_EACH (budget, &budgets)
        list_append(&sim->unreconciled, &(*budget)->unreconciled);
}

void selection_forget(struct entry *entry)
{
    multimap_remove(&entry->indexed);
    if (entry->memory)
        selector_clear(&entry->memory->selector);
    if (!entry->filing)
        return;
    for (size_t i = 0; i <= entry->filing->labels->count; i++)
        multimap_remove(&entry->filing->places[i].link);
    labels_unshare(entry->filing->labels);
    free(entry->filing);
    entry->filing = NULL;
}

static void file_pod(struct sim *sim, struct entry *pod, const labels_t *labels)
{
    struct filing *filing = pod->filing =
        xcalloc(1, sizeof *filing + (labels->count + 1) * sizeof *filing->places);
    filing->labels = labels_share(labels);
    for (size_t i = 0; i <= labels->count; i++) {
        filing->places[i].pod = pod;
        label_index_add(&sim->selection.pods, pod->namespace, label_index_label(labels, i),
                        &filing->places[i].link);
    }
}

void selection_note_pod(struct sim *sim, struct entry *pod)
{
    if (!sim->selection.files_pods)
        return;
    selection_wake_budgets(sim, pod);
    SCOPED(labels_clear) labels_t labels = pod_labels(entry_tree(pod));
    if (!pod->removed && pod->filing && labels_equal(&labels, pod->filing->labels))
        return;
    selection_forget(pod);
    if (!pod->removed)
        file_pod(sim, pod, &labels);
    selection_wake_budgets(sim, pod);
}

void selection_note_selector(struct sim *sim, struct entry *entry, struct selector selector)
{
    struct multimap *index =
        entry->kind == KIND_BUDGET ? &sim->selection.budgets : &sim->selection.replica_sets;
    selection_forget(entry);
    entry->memory->selector = selector;
    if (!entry->removed && !selector.matches_nothing)
        label_index_add(index, entry->namespace,
                        label_index_rarest(index, entry->namespace, &selector), &entry->indexed);
}

static void begin_filing(struct sim *sim)
{
    sim->selection.files_pods = true;
    LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored) {
        SCOPED_TREE struct tree *copy = packed_tree_copy(&pod->object);
        SCOPED(labels_clear) labels_t labels = pod_labels(copy ? copy : entry_tree(pod));
        file_pod(sim, pod, &labels);
    }
}

entries_t selection_find_pods(struct sim *sim, atom_t namespace, const struct selector *selector)
{
    if (!sim->selection.files_pods)
        begin_filing(sim);
    const struct multimap *index = &sim->selection.pods;
    const struct list *filed =
        label_index_get(index, namespace, label_index_rarest(index, namespace, selector));
    entries_t pods = {0};
    LIST_EACH (place, filed, struct filed_pod, link) {
        if (selector_matches(selector, place->pod->filing->labels))
            VEC_PUSH(&pods, place->pod);
    }
    return pods;
}
