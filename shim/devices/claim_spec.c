#include "shim/devices/claim_spec.h"

#include "base/doc/json.h"
#include "base/k8s/field_match.h"
#include "base/text.h"
#include "shim/devices/class.h"
#include "shim/devices/selection.h"

enum { REQUESTS_MAX = 32, ALTERNATIVES_MAX = 8 };
/* Past this cost of new selectors, about a tenth of a second, the rest wait for the next step. */
enum { STEP_COST_MAX = 10000000 };

static void spec_clear(struct claim_spec *spec)
{
    atom_drop(spec->text);
    tree_free(spec->tree);
    claim_rules_drop(spec->rules);
    atoms_clear(&spec->classes);
    VEC_CLEAR_EACH(&spec->selectors, atoms_clear);
    atom_drop(spec->obstacle);
    atom_drop(spec->unsupported);
    device_cost_clear(&spec->cost);
}

static void read_alternative(struct faults *faults, const struct tree *map,
                             struct device_request request, struct claim_spec *draft)
{
    field_check_spelling(faults, map,
                         WORDS("deviceClassName", "selectors", "allocationMode", "count",
                               "adminAccess", "tolerations", "capacity"));
    bool is_all = field_choice(faults, map, "allocationMode", WORDS("ExactCount", "All"), 0);
    request.count = is_all ? 0 : field_int(faults, map, "count", 1, INT64_MAX, 1);
    request.count = MIN(request.count, INT32_MAX);
    request.is_admin = field_bool(faults, map, "adminAccess", false);
    field_tolerations(faults, map, &request.tolerations);
    field_resources(faults, field_map(faults, map, "capacity"), "requests", &request.capacity);
    VEC_PUSH(&draft->rules->requests, request);
    atoms_add(&draft->classes, field_required(faults, map, "deviceClassName"));
    VEC_PUSH(&draft->selectors, {0});
    selectors_read(faults, map, &draft->selectors.items[draft->selectors.count - 1]);
}

static void read_request(struct faults *faults, const struct tree *item, struct claim_spec *draft)
{
    const char *name = field_required(faults, item, "name");
    const struct tree *exactly = field_map(faults, item, "exactly"),
                      *alternatives = field_maps(faults, item, "firstAvailable");
    uint32_t left = (uint32_t)tree_count(alternatives);
    if (!exactly == !left || left > ALTERNATIVES_MAX) {
        fault(faults, item, "needs either exactly, or firstAvailable with up to %d entries",
              ALTERNATIVES_MAX);
        return;
    }
    if (exactly)
        read_alternative(faults, exactly,
                         (struct device_request){atom_new(name), atom_new(name), 1}, draft);
    TREE_EACH (alternative, alternatives) {
        SCOPED_TEXT char *full =
            xasprintf("%s/%s", name, field_required(faults, alternative, "name"));
        read_alternative(faults, alternative,
                         (struct device_request){atom_new(full), atom_new(name), left--}, draft);
    }
}

static void read_constraint(struct faults *faults, const struct tree *item,
                            struct claim_rules *rules)
{
    const char *match = field_text(faults, item, "matchAttribute"),
               *distinct = field_text(faults, item, "distinctAttribute");
    if (!match == !distinct || !strchr(match ? match : distinct, '/')) {
        fault(faults, item, "needs either matchAttribute or distinctAttribute, as DOMAIN/NAME");
        return;
    }
    SCOPED(atoms_clear) atoms_t names = {0};
    field_atoms(faults, item, "requests", &names);
    VEC_EACH (request, &rules->requests) {
        if (!names.count || atoms_have(&names, request->name) ||
            atoms_have(&names, request->request))
            request->constraints |= UINT32_C(1) << rules->constraints.count;
    }
    VEC_EACH (name, &names) {
        if (!VEC_ANY(request, &rules->requests,
                     request->name == *name || request->request == *name))
            fault(faults, tree_get(item, "requests"), "names %.100s, which is no request", *name);
    }
    VEC_PUSH(&rules->constraints, {atom_new(match ? match : distinct), distinct != NULL});
}

static void read_rules(struct faults *faults, const struct tree *requests,
                       const struct tree *constraints, struct claim_spec *draft)
{
    draft->rules = COUNTED_NEW(struct claim_rules);
    if (tree_count(requests) > REQUESTS_MAX || tree_count(constraints) > CLAIM_CONSTRAINTS_MAX) {
        fault(faults, tree_count(requests) > REQUESTS_MAX ? requests : constraints,
              "has more than %d entries; use fewer", REQUESTS_MAX);
        return;
    }
    TREE_EACH (item, requests)
        read_request(faults, item, draft);
    TREE_EACH (item, constraints)
        read_constraint(faults, item, draft->rules);
}

static atom_t atom_of_json(const struct tree *tree)
{
    SCOPED_BUFFER struct buffer text = {0};
    json_write(tree, &text);
    return atom_new(text.data);
}

atom_t claim_spec_read(struct faults *faults, const struct tree *spec)
{
    const struct tree *devices = field_map(faults, spec, "devices");
    SCOPED(spec_clear) struct claim_spec draft = {0};
    field_check_spelling(faults, devices, WORDS("requests", "constraints", "config"));
    read_rules(faults, field_maps(faults, devices, "requests"),
               field_maps(faults, devices, "constraints"), &draft);
    field_maps(faults, devices, "config");
    return tree_is(devices, TREE_MAP) ? atom_of_json(devices) : atom_new("{}");
}

/* It is a bare list of requests, which no claim's spec can be. */
atom_t claim_spec_of_resources(const struct shim *shim, const resources_t *amounts)
{
    SCOPED_TREE struct tree *requests = tree_add_list(NULL, NULL);
    VEC_EACH (entry, amounts) {
        struct tree *request = tree_add_map(requests, NULL);
        tree_add_text(request, "name", entry->name);
        struct tree *exactly = tree_add_map(request, "exactly");
        tree_add_text(exactly, "deviceClassName",
                      device_class_of_resource(shim, entry->name)->object.name);
        tree_add_int(exactly, "count", (int64_t)MIN(entry->amount / AMOUNT_ONE, INT32_MAX));
    }
    return atom_of_json(requests);
}

PRINTF(2, 3) static void note_first(atom_t *slot, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    if (!*slot)
        *slot = atom_new(text);
}

static void select_devices(struct shim *shim, struct claim_spec *spec, size_t index,
                           const atoms_t *selectors)
{
    struct device_request *request = &spec->rules->requests.items[index];
    atom_t name = spec->classes.items[index];
    const struct device_class *class = device_class_find(shim, name);
    struct error err;
    if (!class || class->object.fault)
        note_first(&spec->obstacle, "DeviceClass %s, which %s", name,
                   class ? "cannot be read" : "does not exist");
    else if (!(request->set =
                   selection_for(shim->devices, &class->facts.selectors, selectors, &err)))
        note_first(&spec->unsupported, "a selector of %s %s: %s",
                   class->set ? "request" : "DeviceClass", class->set ? request->name : name,
                   err.text);
}

/* Returns true if anything has changed. */
static bool follow_devices(const struct shim *shim, struct claim_spec *spec)
{
    const struct device_state *state = shim->devices;
    if (spec->obstacle || spec->unsupported)
        return false;
    struct device_cost cost = {0};
    bool is_cross_node = false, may_have_error = false;
    device_cost_add_rules(shim, spec->rules, &spec->classes, &cost);
    VEC_EACH (request, &spec->rules->requests) {
        is_cross_node |= bitmap_meets(&request->set->members, &state->remote);
        may_have_error |= bitmap_next(&request->set->failed, 0) != SIZE_MAX ||
                          (!request->count && (request->constraints || state->skipped_pools));
        spec->has_alternatives |= request->alternatives > 1;
    }
    bool has_changed = is_cross_node != spec->is_cross_node ||
                       may_have_error != spec->may_have_error ||
                       !device_cost_equal(&cost, &spec->cost);
    device_cost_clear(&spec->cost);
    spec->cost = cost;
    spec->is_cross_node = is_cross_node;
    spec->may_have_error = may_have_error;
    return has_changed;
}

static struct claim_spec *spec_new(atom_t text)
{
    struct tree *tree = json_parse_text(text);
    bool is_extended = tree_is(tree, TREE_LIST);
    SCOPED(faults_clear) struct faults faults = {0};
    struct claim_spec *spec = xmalloc(sizeof *spec);
    *spec = (struct claim_spec){atom_hold(text), tree, .is_deferred = true};
    read_rules(&faults, is_extended ? tree : field_maps(&faults, tree, "requests"),
               is_extended ? NULL : field_maps(&faults, tree, "constraints"), spec);
    spec->rules->is_extended = is_extended;
    if (!tree || faults.errors)
        note_first(&spec->unsupported, "its claim: %s",
                   text_or(faults_first_error(&faults), "it is nested too deeply"));
    return spec;
}

static void evaluate(struct shim *shim, struct claim_spec *spec)
{
    atom_assign(&spec->obstacle, NULL);
    for (size_t i = 0; i < spec->selectors.count; i++) {
        if (spec->rules->requests.items[i].set)
            continue;
        if (shim->devices->cost_in_step > STEP_COST_MAX && spec->selectors.items[i].count) {
            atom_assign(&spec->obstacle, "its selectors to be evaluated");
            return;
        }
        select_devices(shim, spec, i, &spec->selectors.items[i]);
    }
    spec->is_deferred = false;
    follow_devices(shim, spec);
}

const struct claim_spec *claim_spec_for(struct shim *shim, atom_t text)
{
    struct claim_spec *spec = map_get_bytes(&shim->devices->specs, &text, sizeof text);
    if (!spec) {
        spec = spec_new(text);
        map_put_bytes(&shim->devices->specs, &spec->text, sizeof spec->text, spec);
    }
    if (spec->is_deferred)
        evaluate(shim, spec);
    return spec;
}

const struct tree *claim_spec_request(const struct claim_spec *spec, const char *name)
{
    const char *slash = strchr(name, '/');
    SCOPED_TEXT char *first = xstrndup(name, strcspn(name, "/"));
    const struct tree *request = tree_find(tree_get(spec->tree, "requests"), "name", first);
    return slash ? tree_find(tree_get(request, "firstAvailable"), "name", slash + 1)
                 : tree_get(request, "exactly");
}

bool claim_specs_review(struct shim *shim)
{
    bool has_changed = false;
    MAP_EACH (spec, &shim->devices->specs, struct claim_spec)
        has_changed |= follow_devices(shim, spec);
    return has_changed;
}

void claim_specs_sweep(struct device_state *state, bool all)
{
    SCOPED_VEC VEC(struct claim_spec *) unused = {0};
    MAP_EACH (spec, &state->specs, struct claim_spec) {
        if (all ||
            (spec->rules->references == 1 && !(spec->is_deferred && state->deferred_users.count)))
            VEC_PUSH(&unused, spec);
    }
    VEC_EACH (each, &unused) {
        struct claim_spec *spec = *each;
        map_remove_bytes(&state->specs, &spec->text, sizeof spec->text);
        spec_clear(spec);
        free(spec);
    }
    state->specs_kept = state->specs.count;
}
