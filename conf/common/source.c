#include "conf/common/source.h"

#include "base/doc/encoding.h"
#include "base/doc/json.h"
#include "base/doc/yaml.h"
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

static char *key_of(const struct tree *configmap, enum dialect dialect, const char *suffix)
{
    const char *group = tree_text(tree_get(tree_get(configmap, "data"), "service.policyGroup"));
    if (dialect != DIALECT_YUNIKORN)
        return xasprintf("%s%s", dialect == DIALECT_NATIVE ? "monoq.conf" : "policy.yaml", suffix);
    return xasprintf("%s.yaml%s", text_or(group, "queues"), suffix);
}

static const struct tree *entry_of(const struct tree *configmap, enum dialect dialect,
                                   bool *gzipped)
{
    SCOPED_TEXT char *key = key_of(configmap, dialect, "");
    SCOPED_TEXT char *gzip_key = key_of(configmap, dialect, ".gz");
    const struct tree *entry = tree_get(tree_get(configmap, "binaryData"), gzip_key);
    *gzipped = entry != NULL;
    if (entry)
        return entry;
    /* Many programs keep a policy.yaml, so that key counts only if it mentions a
     * DeschedulerPolicy. */
    entry = tree_get(tree_get(configmap, "data"), key);
    return dialect != DIALECT_DESCHEDULER ||
                   strstr(text_or(tree_text(entry), ""), "DeschedulerPolicy")
               ? entry
               : NULL;
}

bool conf_configmap_has(const struct tree *configmap, enum dialect dialect)
{
    return entry_of(configmap, dialect, &(bool){false}) != NULL;
}

void conf_add_configmap(conf_sources_t *sources, const struct tree *configmap, enum dialect dialect,
                        struct faults *faults)
{
    bool gzipped = false;
    const struct tree *entry = entry_of(configmap, dialect, &gzipped);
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
    SCOPED_TEXT char *inner =
        outer ? xasprintf("%s:%u: %s", outer, entry->line, entry->key)
              : xasprintf("ConfigMap %s: %s", text_or(tree_text_at(configmap, "metadata.name"), ""),
                          entry->key);
    faults->file = shares_lines ? outer : inner;
    size_t first_line = shares_lines ? entry->line + 1 : 1;
    text += text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    if (dialect == DIALECT_NATIVE)
        conf_add_native(sources, text, first_line, faults);
    else
        conf_add(sources, faults->file, dialect, yaml_read_one(text, first_line, faults),
                 ORIGIN_FILE);
    faults->file = outer;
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
