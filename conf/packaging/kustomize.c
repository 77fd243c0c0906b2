#include "base/doc/yaml.h"
#include "base/k8s/field.h"
#include "base/os/file.h"
#include "base/text.h"
#include "conf/packaging/packaging.h"

static bool has_its_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return words_find(WORDS("kustomization.yaml", "kustomization.yml", "Kustomization"),
                      slash ? slash + 1 : path) >= 0;
}

bool kustomization_is(const struct tree *document, const char *path)
{
    const char *api_version = tree_text(tree_get(document, "apiVersion")),
               *kind = tree_text(tree_get(document, "kind"));
    if (api_version)
        return text_starts(api_version, "kustomize.config.k8s.io/");
    if (kind || !tree_is(document, TREE_MAP))
        return text_equal(kind, "Kustomization");
    const struct tree *resources = tree_get(document, "resources");
    return has_its_name(path) || (tree_is(resources, TREE_LIST) && tree_text(resources->first));
}

/* `name` may be KEY=FILE, or a patch that is written inline and so names no file. */
static void note_file(struct map *files, const char *kustomization, const char *name)
{
    if (!name)
        return;
    const char *slash = strrchr(kustomization, '/'), *equals = strchr(name, '=');
    SCOPED_TEXT char *path = xasprintf("%.*s%s", slash ? (int)(slash + 1 - kustomization) : 0,
                                       kustomization, equals ? equals + 1 : name);
    char *real = realpath(path, NULL);
    if (real && !map_get(files, real))
        map_put(files, real, real);
    else
        free(real);
}

static void note_files(struct kustomized_files *files, const char *path,
                       const struct tree *document)
{
    for (const char *const *key =
             WORDS("patches", "patchesStrategicMerge", "patchesJson6902", "replacements",
                   "configurations", "transformers", "generators", "validators", "crds");
         *key; key++) {
        TREE_EACH (item, tree_get(document, *key))
            note_file(&files->patches, path,
                      text_or(tree_text(item), tree_text(tree_get(item, "path"))));
    }
    note_file(&files->patches, path, tree_text_at(document, "openapi.path"));
    for (const char *const *key = WORDS("configMapGenerator", "secretGenerator", "helmCharts");
         *key; key++) {
        TREE_EACH (item, tree_get(document, *key)) {
            note_file(&files->data, path, tree_text(tree_get(item, "valuesFile")));
            TREE_EACH (file,
                       tree_get(item, tree_get(item, "files") ? "files" : "additionalValuesFiles"))
                note_file(&files->data, path, tree_text(file));
        }
    }
}

void kustomized_files_find(struct kustomized_files *files, const atoms_t *paths)
{
    VEC_EACH (path, paths) {
        SCOPED(faults_clear) struct faults reported_later = {0};
        SCOPED_TEXT char *text =
            has_its_name(*path) ? file_read_text(*path, CONF_SIZE_MAX, &(struct error){0}) : NULL;
        SCOPED_TREE struct tree *document = text ? yaml_read_one(text, 1, &reported_later) : NULL;
        note_files(files, *path, document);
    }
}

bool kustomized_files_have(const struct map *files, const char *path)
{
    SCOPED_TEXT char *real = files->count ? realpath(path, NULL) : NULL;
    return real && map_get(files, real);
}

void kustomized_files_clear(struct kustomized_files *files)
{
    struct map *maps[] = {&files->patches, &files->data};
    for (size_t i = 0; i < ARRAY_COUNT(maps); i++) {
        MAP_EACH (path, maps[i], char)
            free(path);
        map_clear(maps[i]);
    }
}

void kustomization_read(conf_sources_t *sources, const struct tree *document, struct faults *faults)
{
    TREE_EACH (chart, tree_get(document, "helmCharts")) {
        if (tree_get(chart, "valuesInline"))
            helm_add_values(sources, tree_get(chart, "valuesInline"),
                            tree_text(tree_get(chart, "name")), faults);
    }
    SCOPED_BUFFER struct buffer unapplied = {0};
    TREE_EACH (entry, document) {
        bool is_harmless =
            words_find(WORDS("apiVersion", "kind", "metadata", "resources", "bases", "images",
                             "generatorOptions", "sortOptions", "buildMetadata"),
                       entry->key) >= 0;
        if (!is_harmless && (entry->first || !text_is_empty(tree_text(entry))))
            buffer_printf(&unapplied, "%s%.64s", unapplied.size ? ", " : "", entry->key);
    }
    TREE_EACH (resource, tree_get(document, "resources")) {
        const char *name = text_or(tree_text(resource), "");
        if (strstr(name, "://") || text_starts(name, "github.com/") || text_starts(name, "../"))
            buffer_printf(&unapplied, "%s%.100s", unapplied.size ? ", " : "", name);
    }
    if (unapplied.size)
        fault_warn(
            faults, document,
            "monoq reads the files that it is given as they are, without "
            "this kustomization's %s; to have all that, run kustomize build and give it the output",
            unapplied.data);
}
