#include "conf/common/source.h"

#include "base/doc/encoding.h"
#include "base/doc/json.h"
#include "base/doc/yaml.h"
#include "base/k8s/field.h"
#include "base/map.h"
#include "base/text.h"
#include "conf/common/libconfig_tree.h"

void conf_add(conf_sources_t *sources, const char *file, enum dialect dialect,
              struct tree *document, enum origin origin)
{
    if (document)
        VEC_PUSH(sources, {xstrdup(file), dialect, document, origin});
}

void conf_add_native(conf_sources_t *sources, const char *text, size_t first_line,
                     struct faults *faults)
{
    conf_add(sources, faults->file, DIALECT_NATIVE, libconfig_read(text, first_line, faults),
             ORIGIN_FILE);
}

bool conf_is_queues_yaml(const struct tree *document)
{
    TREE_EACH (entry, document) {
        if (strcasecmp(entry->key, "partitions") == 0 || strcasecmp(entry->key, "checksum") == 0)
            return !tree_get(document, "kind");
    }
    return false;
}

static const struct {
    const char *group, *kind;
} documents[DIALECT_COUNT] = {
    [DIALECT_DESCHEDULER] = {"", "DeschedulerPolicy"},
    [DIALECT_KUBE_SCHEDULER] = {"", "KubeSchedulerConfiguration"},
    [DIALECT_KUEUE_SETTINGS] = {"config.kueue.x-k8s.io/", "Configuration"},
};

enum dialect conf_dialect_of(const struct tree *document)
{
    enum dialect dialect = 0;
    while (
        dialect < DIALECT_COUNT &&
        !(documents[dialect].kind &&
          text_equal(tree_text_at(document, "kind"), documents[dialect].kind) &&
          text_starts(text_or(tree_text_at(document, "apiVersion"), ""), documents[dialect].group)))
        dialect++;
    return dialect;
}

bool conf_text_is(const char *text, enum dialect dialect)
{
    return text && strstr(text, documents[dialect].group) && strstr(text, documents[dialect].kind);
}

char *conf_queues_key(const struct tree *data)
{
    return xasprintf("%s.yaml",
                     text_or(tree_text(tree_get(data, "service.policyGroup")), "queues"));
}

static bool is_yunikorn_setting(const struct tree *entry)
{
    return (text_starts(entry->key, "service.") ||
            text_starts(entry->key, "admissionController.")) &&
           !text_ends(entry->key, ".yaml");
}

void conf_add_yunikorn_settings(conf_sources_t *sources, const struct tree *data,
                                struct faults *faults)
{
    SCOPED_TREE struct tree *document = tree_add_map(NULL, NULL);
    struct tree *settings = tree_add_map(document, "yunikornDefaults");
    TREE_EACH (entry, data) {
        if (is_yunikorn_setting(entry))
            tree_add_copy(settings, entry->key, entry);
    }
    if (settings->first)
        conf_add(sources, faults->file, DIALECT_YUNIKORN_SETTINGS,
                 tree_add_copy(NULL, NULL, document), ORIGIN_FILE);
}

/* A script or a manual may mention a kind too. */
static bool may_be_yaml(const struct tree *entry)
{
    const char *suffix = strrchr(entry->key, '.');
    return !suffix || words_find(WORDS(".yaml", ".yml", ".json", ".cfg", ".conf"), suffix) >= 0;
}

static struct tree *find_by_content(const struct tree *data, enum dialect dialect)
{
    TREE_EACH (entry, tree_is(data, TREE_MAP) ? data : NULL) {
        bool is_taken =
            text_equal(entry->key, "monoq.conf") || text_equal(entry->key, "queues.yaml");
        if (!is_taken && may_be_yaml(entry) && conf_text_is(tree_text(entry), dialect))
            return entry;
    }
    return NULL;
}

struct tree *conf_configmap_entry(const struct tree *configmap, enum dialect dialect)
{
    const struct tree *data = tree_get(configmap, "data");
    if (dialect == DIALECT_YUNIKORN_SETTINGS) {
        bool is_yunikorns =
            text_starts(text_or(tree_text_at(configmap, "metadata.name"), ""), "yunikorn-") ||
            conf_configmap_has(configmap, DIALECT_YUNIKORN);
        TREE_EACH (entry, is_yunikorns ? data : NULL) {
            if (is_yunikorn_setting(entry))
                return entry;
        }
        return NULL;
    }
    if (dialect > DIALECT_DESCHEDULER)
        return find_by_content(data, dialect);
    SCOPED_TEXT char *key = dialect == DIALECT_YUNIKORN
                                ? conf_queues_key(data)
                                : xstrdup(dialect == DIALECT_NATIVE ? "monoq.conf" : "policy.yaml");
    SCOPED_TEXT char *gzip_key = xasprintf("%s.gz", key);
    struct tree *entry = tree_get(tree_get(configmap, "binaryData"), gzip_key);
    if (entry)
        return entry;
    /* Many programs keep a policy.yaml, so that key counts only if it mentions a
     * DeschedulerPolicy. */
    entry = tree_get(data, key);
    return dialect != DIALECT_DESCHEDULER || conf_text_is(tree_text(entry), dialect)
               ? entry
               : find_by_content(data, dialect);
}

bool conf_configmap_has(const struct tree *configmap, enum dialect dialect)
{
    return conf_configmap_entry(configmap, dialect) != NULL;
}

static void add_embedded(conf_sources_t *sources, const char *text, size_t first_line,
                         enum dialect dialect, struct faults *faults)
{
    text += text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    if (dialect == DIALECT_NATIVE)
        conf_add_native(sources, text, first_line, faults);
    else
        conf_add(sources, faults->file, dialect, yaml_read_one(text, first_line, faults),
                 ORIGIN_FILE);
}

/* `holder` names the ConfigMap, for one that is in no file. */
static void add_entry(conf_sources_t *sources, const struct tree *entry, const char *holder,
                      enum dialect dialect, struct faults *faults)
{
    bool gzipped = entry && text_equal(entry->parent->key, "binaryData");
    const char *text = tree_text(entry);
    SCOPED_BUFFER struct buffer packed = {0}, unpacked = {0};
    if (entry && !text) {
        fault(faults, entry, "must be text; put a | after the key and indent the file below it");
    } else if (gzipped && base64_decode(text, &packed) &&
               gzip_decode(&packed, CONF_SIZE_MAX, &unpacked)) {
        text = buffer_text(&unpacked);
    } else if (gzipped) {
        fault(faults, entry, "is not gzip data of at most %d MiB; pack the file again",
              CONF_SIZE_MAX >> 20);
        text = NULL;
    }
    if (!text)
        return;
    /* In a literal block, line numbers are those of the outer file. Otherwise they count from the
     * key. */
    const char *outer = faults->file;
    bool shares_lines = outer && entry->is_block && !gzipped;
    SCOPED_TEXT char *inner = outer
                                  ? xasprintf("%s:%u: %s", outer, entry->line, entry->key)
                                  : xasprintf("ConfigMap %s: %s", text_or(holder, ""), entry->key);
    faults->file = shares_lines ? outer : inner;
    add_embedded(sources, text, shares_lines ? entry->line + 1 : 1, dialect, faults);
    faults->file = outer;
}

void conf_add_text(conf_sources_t *sources, const struct tree *entry, enum dialect dialect,
                   struct faults *faults)
{
    add_entry(sources, entry, NULL, dialect, faults);
}

void conf_add_configmap(conf_sources_t *sources, const struct tree *configmap, enum dialect dialect,
                        struct faults *faults)
{
    const struct tree *entry = conf_configmap_entry(configmap, dialect);
    const char *name = tree_text_at(configmap, "metadata.name");
    /* A neighbour's settings in the cluster must never keep the rest from loading. */
    bool is_lenient = !faults->file && dialect >= DIALECT_KUBE_SCHEDULER;
    SCOPED(faults_clear) struct faults own = {0};
    size_t first = sources->count;
    if (entry && dialect == DIALECT_YUNIKORN_SETTINGS)
        conf_add_yunikorn_settings(sources, entry->parent, faults);
    else
        add_entry(sources, entry, name, dialect, is_lenient ? &own : faults);
    faults_add_as_warnings(faults, &own);
    for (size_t i = first; is_lenient && i < sources->count; i++)
        sources->items[i].origin = ORIGIN_CLUSTER;
}

void conf_sources_extend(conf_sources_t *to, const conf_sources_t *from)
{
    VEC_EACH (source, from)
        conf_add(to, source->file, source->dialect, tree_add_copy(NULL, NULL, source->document),
                 source->origin);
}

uint64_t conf_sources_hash(const conf_sources_t *sources)
{
    SCOPED_BUFFER struct buffer text = {0};
    VEC_EACH (source, sources)
        json_write(source->document, &text);
    return hash_bytes(buffer_text(&text), text.size);
}

void conf_sources_clear(conf_sources_t *sources)
{
    VEC_EACH (source, sources) {
        free(source->file);
        tree_free(source->document);
    }
    VEC_CLEAR(sources);
}
