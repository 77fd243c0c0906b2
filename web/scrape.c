#include "web/scrape.h"

#include "base/text.h"

void scrape_begin(struct scrape *scrape, const char *family, const char *type, const char *help)
{
    scrape->family = family;
    buffer_printf(scrape->out, "# HELP monoq_%s %s\n# TYPE monoq_%s %s\n", family, help, family,
                  type);
}

static void add_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            buffer_add(out, "\\");
        buffer_append(out, *text == '\n' ? "n" : text, 1);
    }
}

void scrape_sample(struct scrape *scrape, const char *const *labels, double value)
{
    buffer_printf(scrape->out, "monoq_%s", scrape->family);
    for (const char *const *label = labels; *label; label += 2) {
        buffer_printf(scrape->out, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        add_escaped(scrape->out, text_or(label[1], ""));
        buffer_add(scrape->out, label[2] ? "\"" : "\"}");
    }
    buffer_printf(scrape->out, " %.15g\n", value);
}

void scrape_single(struct scrape *scrape, const char *family, const char *type, const char *help,
                   double value)
{
    scrape_begin(scrape, family, type, help);
    scrape_sample(scrape, NO_LABELS, value);
}

void scrape_age(struct scrape *scrape, const char *path, int64_t since_ms)
{
    int64_t age_ms = since_ms ? MAX(site_now_ms(scrape->site) - since_ms, 0) : 0;
    scrape_sample(scrape, LABELS("queue", path), (double)age_ms / 1000);
}

double scrape_units(amount_t amount)
{
    return amount_to_double(amount) / 1000;
}

/* If there are too many resources, those that no node has are left out, since a tenant can invent
 * any number. */
resources_t scrape_pick_shown(const struct scrape *scrape, const resources_t *amounts)
{
    resources_t shown = {0};
    VEC_EACH (entry, amounts) {
        if (amounts->count <= RESOURCES_SHOWN_MAX || resource_flavor(entry->name) ||
            resources_find(scrape->counts.capacity, entry->name))
            VEC_PUSH(&shown, {atom_hold(entry->name), entry->amount});
    }
    return shown;
}

void scrape_amounts(struct scrape *scrape, const char *path, const resources_t *amounts)
{
    SCOPED(resources_clear) resources_t shown = scrape_pick_shown(scrape, amounts);
    EACH_SHOWN (entry, &shown) {
        SCOPED_TEXT char *kind = resource_kind(entry->name);
        scrape_sample(scrape,
                      LABELS("queue", path, "resource", kind, "flavor",
                             text_or(resource_flavor(entry->name), "")),
                      scrape_units(entry->amount));
    }
}
