#include "base/k8s/pod_features.h"

#include "base/text.h"

/* Whether `test` holds for an item of any container's list with this key. */
static bool any_container_has(struct faults *faults, const struct tree *spec, const char *key,
                              bool (*test)(struct faults *faults, const struct tree *item))
{
    for (const char *const *group = WORDS("containers", "initContainers"); *group; group++) {
        TREE_EACH (container, tree_get(spec, *group)) {
            TREE_EACH (item, field_maps(faults, container, key)) {
                if (test(faults, item))
                    return true;
            }
        }
    }
    return false;
}

static bool is_restart_of_all(struct faults *faults, const struct tree *rule)
{
    return text_equal(field_text(faults, rule, "action"), "RestartAllContainers");
}

static bool restarts_all(struct faults *faults, const struct tree *spec)
{
    return any_container_has(faults, spec, "restartPolicyRules", is_restart_of_all);
}

static void add_restart_of_all(struct tree *spec, struct tree *container)
{
    tree_set_text(container, "restartPolicy",
                  text_or(tree_text(tree_get(spec, "restartPolicy")), "Always"));
    struct tree *rule = tree_add_map(tree_ensure(container, "restartPolicyRules", TREE_LIST), NULL);
    tree_add_text(rule, "action", "RestartAllContainers");
    struct tree *codes = tree_add_map(rule, "exitCodes");
    tree_add_text(codes, "operator", "In");
    tree_add_int(tree_add_list(codes, "values"), NULL, 1);
}

static bool has_own_users_on_host_network(struct faults *faults, const struct tree *spec)
{
    return !field_bool(faults, spec, "hostUsers", true) &&
           field_bool(faults, spec, "hostNetwork", false);
}

static void add_own_users_on_host_network(struct tree *spec, struct tree *container UNUSED)
{
    tree_unset(spec, "hostUsers");
    tree_unset(spec, "hostNetwork");
    tree_add_bool(spec, "hostUsers", false);
    tree_add_bool(spec, "hostNetwork", true);
}

static bool has_bind_options(struct faults *faults, const struct tree *mount)
{
    return tree_first(field_list(faults, mount, "bindMountOptions")) != NULL;
}

static bool mounts_with_options(struct faults *faults, const struct tree *spec)
{
    return any_container_has(faults, spec, "volumeMounts", has_bind_options);
}

static void add_mount_with_options(struct tree *spec, struct tree *container)
{
    struct tree *volume = tree_add_map(tree_ensure(spec, "volumes", TREE_LIST), NULL),
                *mount = tree_add_map(tree_ensure(container, "volumeMounts", TREE_LIST), NULL);
    tree_add_text(volume, "name", "scratch");
    tree_add_map(volume, "emptyDir");
    tree_add_text(mount, "name", "scratch");
    tree_add_text(mount, "mountPath", "/scratch");
    tree_add_text(tree_add_list(mount, "bindMountOptions"), NULL, "noexec");
}

/* Kubernetes' other features matter only for updates, or for pods with resource claims. */
static const struct feature {
    const char *name;
    bool (*is_implied)(struct faults *faults, const struct tree *spec);
    void (*imply)(struct tree *spec, struct tree *container);
} known[] = {
    {"RestartAllContainersOnContainerExits", restarts_all, add_restart_of_all},
    {"UserNamespacesHostNetworkSupport", has_own_users_on_host_network,
     add_own_users_on_host_network},
    {"VolumeBindMountOptions", mounts_with_options, add_mount_with_options},
};

void pod_read_features(struct faults *faults, const struct tree *spec, atoms_t *features)
{
    for (size_t i = 0; i < ARRAY_COUNT(known); i++) {
        if (known[i].is_implied(faults, spec))
            atoms_add(features, known[i].name);
    }
}

void pod_write_features(const atoms_t *features, struct tree *spec)
{
    VEC_EACH (name, features) {
        for (size_t i = 0; i < ARRAY_COUNT(known); i++) {
            if (text_equal(known[i].name, *name))
                known[i].imply(spec, tree_first(tree_get(spec, "containers")));
        }
    }
}
