#include "shim/decode/flavors.h"

#include "base/k8s/field.h"
#include "base/text.h"

char *flavors_format(const labels_t *flavors)
{
    struct buffer text = {0};
    VEC_EACH (entry, flavors)
        buffer_printf(&text, "%s%s=%s", text.size ? "," : "", entry->key, entry->value);
    return buffer_take(&text);
}

void flavors_parse(const char *text, labels_t *flavors)
{
    SCOPED_TEXT char *copy = xstrdup(text);
    for (char *rest = copy, *pair = NULL;
         flavors->count < FIELD_RESOURCES_MAX && (pair = strsep(&rest, ","));) {
        const char *resource = strsep(&pair, "=");
        if (!text_is_empty(pair) && !labels_lookup(flavors, resource))
            labels_add(flavors, resource, pair);
    }
}
