#include "shim/decode/pod_claims.h"

#include "base/k8s/field.h"
#include "base/text.h"

enum { POD_CLAIMS_MAX = 64 };

static void read_entry(const struct reading *reading, const struct tree *entry,
                       struct pod_claims *claims)
{
    struct faults *faults = reading->faults;
    const char *name = field_required(faults, entry, "name"),
               *claim = text_or(field_text(faults, entry, "resourceClaimName"), NULL),
               *template = text_or(field_text(faults, entry, "resourceClaimTemplateName"), NULL);
    if (!claim == !template) {
        fault(faults, entry, "needs either resourceClaimName or resourceClaimTemplateName");
        return;
    }
    const struct tree *made =
        template ? tree_find(tree_get(reading->status, "resourceClaimStatuses"), "name", name)
                 : NULL;
    claim = made ? text_or(field_text(faults, made, "resourceClaimName"), NULL) : claim;
    /* A status without a name says that no claim is needed. Two entries may name one claim. */
    if (claim ? !VEC_ANY(other, &claims->entries, text_equal(other->claim, claim)) : !made)
        VEC_PUSH(&claims->entries, {atom_new(name), atom_new(claim), atom_new(template)});
}

static void read_container(const struct tree *container, size_t index, bool is_init,
                           struct pod_claims *claims)
{
    /* The pod's request has been read already, and with it any fault. */
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(resources_clear) resources_t amounts = {0};
    field_resources(&faults, tree_get(container, "resources"), "limits", &amounts);
    field_resources(&faults, tree_get(container, "resources"), "requests", &amounts);
    VEC_EACH (entry, &amounts) {
        if (!resource_is_extended(entry->name) || entry->amount <= 0)
            continue;
        SCOPED_TEXT char *request =
            xasprintf("container-%zu-request-%td", index, entry - amounts.items);
        VEC_PUSH(&claims->extended,
                 {atom_new(text_or(tree_text(tree_get(container, "name")), "")),
                  atom_hold(entry->name), atom_new(request),
                  (int64_t)(amount_round_up(entry->amount) / AMOUNT_ONE), is_init});
    }
}

static void read_containers(const struct tree *spec, struct pod_claims *claims)
{
    size_t index = 0;
    TREE_EACH (container, tree_get(spec, "initContainers"))
        read_container(container, index++,
                       !text_equal(tree_text(tree_get(container, "restartPolicy")), "Always"),
                       claims);
    TREE_EACH (container, tree_get(spec, "containers"))
        read_container(container, index++, false, claims);
}

struct pod_claims *pod_claims_read(const struct reading *reading, const resources_t *request)
{
    const struct tree *entries = field_maps(reading->faults, reading->spec, "resourceClaims"),
                      *extended = tree_get(reading->status, "extendedResourceClaimStatus");
    bool may_need_claim = VEC_ANY(entry, request, resource_is_extended(entry->name)) &&
                          text_is_empty(tree_text(tree_get(reading->spec, "nodeName")));
    if (!tree_first(entries) && !extended && !may_need_claim)
        return NULL;
    struct pod_claims *claims = xcalloc(1, sizeof *claims);
    TREE_EACH (entry, entries) {
        if (claims->entries.count == POD_CLAIMS_MAX) {
            fault(reading->excess, entries, "has more than %d entries; use fewer", POD_CLAIMS_MAX);
            break;
        }
        read_entry(reading, entry, claims);
    }
    if (may_need_claim)
        read_containers(reading->spec, claims);
    claims->extended_claim = atom_new(text_or(tree_text_at(extended, "resourceClaimName"), NULL));
    return claims;
}

void pod_claims_free(struct pod_claims *claims)
{
    if (!claims)
        return;
    VEC_EACH (entry, &claims->entries) {
        atom_drop(entry->name);
        atom_drop(entry->claim);
        atom_drop(entry->template);
    }
    VEC_CLEAR(&claims->entries);
    VEC_EACH (each, &claims->extended) {
        atom_drop(each->container);
        atom_drop(each->resource);
        atom_drop(each->request);
    }
    VEC_CLEAR(&claims->extended);
    atom_drop(claims->extended_claim);
    free(claims);
}
