#include "web/paging.h"

#include <ctype.h>

#include "base/text.h"
#include "web/site.h"

static bool read_number(struct call *call, const char *name, size_t most, size_t *number)
{
    const char *text = call_parameter(call, name);
    int64_t value = 0;
    if (text && (!text_to_int(text, &value) || value < 0)) {
        call_fail(call, 400, "%s must be a whole number, 0 or more, not \"%.40s\"", name, text);
        return false;
    }
    *number = text ? MIN((size_t)value, most) : *number;
    return true;
}

/* A name that is pasted often comes with a space. Words that do not fit are cut or left out. */
static void read_words(struct paging *paging, const char *search)
{
    size_t size = 0;
    for (; *search && size < SEARCH_SIZE - 2; search++) {
        if (!isspace((unsigned char)*search))
            paging->words[size++] = *search;
        else if (size && paging->words[size - 1])
            size++;
    }
}

bool paging_begin(struct paging *paging, struct call *call, size_t limit_max)
{
    *paging = (struct paging){call, LIMIT_DEFAULT};
    read_words(paging, text_or(call_parameter(call, "q"), ""));
    if (!read_number(call, "limit", limit_max, &paging->limit) ||
        !read_number(call, "offset", INT32_MAX, &paging->offset))
        return false;
    paging->answer = tree_add_map(NULL, NULL);
    paging->items = tree_add_list(paging->answer, "items");
    return true;
}

bool paging_finds(const struct paging *paging, const char *const *texts, size_t count)
{
    for (const char *word = paging->words; *word; word += strlen(word) + 1) {
        size_t i = 0;
        while (i < count && !(texts[i] && strcasestr(texts[i], word)))
            i++;
        if (i == count)
            return false;
    }
    return true;
}

struct tree *paging_next(struct paging *paging)
{
    size_t at = paging->total++;
    return at >= paging->offset && at < paging->offset + paging->limit
               ? tree_add_map(paging->items, NULL)
               : NULL;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct keyed *)a)->key, ((const struct keyed *)b)->key);
}

static void keep_first(struct paging *paging)
{
    VEC_SORT(&paging->kept, compare_keys);
    paging->kept.count = MIN(paging->kept.count, paging->offset + paging->limit);
}

void paging_offer(struct paging *paging, const char *key, const void *item)
{
    size_t end = paging->offset + paging->limit;
    paging->total++;
    if (!paging->limit || (paging->last_key && strcmp(key, paging->last_key) > 0))
        return;
    VEC_PUSH(&paging->kept, {key, item});
    if (paging->kept.count == 2 * end) {
        keep_first(paging);
        paging->last_key = paging->kept.items[end - 1].key;
    }
}

void paging_write(struct paging *paging,
                  void (*write)(const void *item, struct tree *row, void *context), void *context)
{
    keep_first(paging);
    for (size_t i = paging->offset; i < paging->kept.count; i++)
        write(paging->kept.items[i].item, tree_add_map(paging->items, NULL), context);
    VEC_CLEAR(&paging->kept);
}

void paging_end(struct paging *paging)
{
    tree_add_int(paging->answer, "total", (int64_t)paging->total);
    site_add_bad_config(paging->call, paging->answer);
    call_answer_json(paging->call, paging->answer);
}
