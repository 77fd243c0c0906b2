#include "shim/report/findings.h"

#include <ctype.h>

#include "base/text.h"

void findings_add(struct findings *findings, enum severity severity, const char *check,
                  struct subject subject, char *cure, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    char *key = xasprintf("%d %s %s %s %s %s", severity, check, subject.kind,
                          text_or(subject.namespace, ""), text_or(subject.name, ""), message);
    if (map_get(&findings->by_key, key)) {
        free(key);
        free(message);
        free(cure);
        return;
    }
    struct finding *finding = xmalloc(sizeof *finding);
    *finding = (struct finding){severity,
                                check,
                                xstrdup(subject.kind),
                                xstrdup(subject.namespace),
                                xstrdup(subject.name),
                                message,
                                cure,
                                key};
    map_put(&findings->by_key, key, finding);
    VEC_PUSH(&findings->all, finding);
}

static bool is_plain(const char *word)
{
    while (isalnum((unsigned char)*word) || (*word && strchr("./:@_-", *word)))
        word++;
    return !*word;
}

/* Control characters become escapes, since the command is shown on a terminal. */
static void add_word(struct buffer *out, const char *word)
{
    if (*word && is_plain(word)) {
        buffer_add(out, word);
        return;
    }
    SCOPED_BUFFER struct buffer printable = {0};
    buffer_add_printable(&printable, word);
    buffer_add(out, "'");
    for (const char *at = buffer_text(&printable); *at; at++)
        buffer_append(out, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    buffer_add(out, "'");
}

static void add_option(struct buffer *out, const char *option, const char *value)
{
    if (!value)
        return;
    buffer_printf(out, "%s ", option);
    add_word(out, value);
    buffer_add(out, " ");
}

char *findings_command(const struct findings *findings, const char *format, ...)
{
    struct buffer out = {0};
    va_list args;
    va_start(args, format);
    for (const char *at = format; *at;) {
        bool is_helm = text_starts(at, "helm ");
        if (is_helm || text_starts(at, "kubectl ") || text_starts(at, "deploy/make-certificate ")) {
            size_t size = strcspn(at, " ") + 1;
            buffer_append(&out, at, size);
            add_option(&out, "--kubeconfig", findings->kubeconfig);
            add_option(&out, is_helm ? "--kube-context" : "--context", findings->context);
            at += size;
        } else if (text_starts(at, "%s")) {
            add_word(&out, va_arg(args, const char *));
            at += 2;
        } else {
            buffer_append(&out, at++, 1);
        }
    }
    va_end(args);
    return buffer_take(&out);
}

char *findings_kubectl(const struct findings *findings, const char *verb, enum kind kind,
                       const char *namespace, const char *name, const char *rest)
{
    const char *api = kinds[kind].api_version;
    int group_size = strchr(api, '/') ? (int)strcspn(api, "/") : 0;
    SCOPED_TEXT char *object =
        xasprintf("%s%s%.*s/%s", kinds[kind].plural, group_size ? "." : "", group_size, api, name);
    SCOPED_TEXT char *start = findings_command(findings, "kubectl ");
    struct buffer out = {0};
    buffer_add(&out, start);
    add_option(&out, "-n", namespace);
    buffer_printf(&out, "%s ", verb);
    add_word(&out, object);
    buffer_add(&out, rest);
    return buffer_take(&out);
}

static int compare_findings(const void *a, const void *b)
{
    return strcmp((*(struct finding *const *)a)->key, (*(struct finding *const *)b)->key);
}

void findings_sort(struct findings *findings)
{
    VEC_SORT(&findings->all, compare_findings);
}

void findings_clear(struct findings *findings)
{
    VEC_EACH (each, &findings->all) {
        struct finding *finding = *each;
        free(finding->kind);
        free(finding->namespace);
        free(finding->name);
        free(finding->message);
        free(finding->cure);
        free(finding->key);
        free(finding);
    }
    VEC_CLEAR(&findings->all);
    map_clear(&findings->by_key);
}
