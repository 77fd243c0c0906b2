/* Fuzzes the readers of single values. What one accepts must read the same once it is written
 * back. */
#include "base/doc/encoding.h"
#include "base/k8s/field_match.h"
#include "base/k8s/quantity.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/kube/protobuf.h"
#include "tests/fuzz/fuzz.h"

static void try_quantity(const char *text)
{
    struct error err;
    amount_t amount = -1, again = -1;
    if (!quantity_parse(text, &amount, &err)) {
        REQUIRE(amount == -1);
        return;
    }
    REQUIRE(amount >= 0 && amount <= AMOUNT_MAX);
    for (int binary = 0; binary < 2; binary++) {
        REQUIRE(quantity_parse(quantity_format(amount, binary).text, &again, &err));
        REQUIRE(again == (amount > INT64_MAX ? amount_round_up(amount) : amount));
    }
    /* A plain decimal is also compared with the C library's reading. */
    char *end = NULL;
    long double milli = strtold(text, &end) * 1000;
    if (!*end && milli < 1e18L)
        REQUIRE(amount >= milli * (1 - 1e-15L) && amount <= milli * (1 + 1e-15L) + 1);
}

static void try_times(const char *text)
{
    struct error err;
    int64_t ms = 0, again = 0;
    if (duration_parse(text, &ms, &err))
        REQUIRE(ms >= 0 && duration_parse(duration_format(ms).text, &again, &err) && again == ms);
    if (timestamp_parse(text, &ms) && ms >= 0 && ms < 2 * SIM_EPOCH_MS)
        REQUIRE(timestamp_parse(timestamp_format_micro(ms).text, &again) && again == ms);
}

static void try_encodings(const char *text, size_t size)
{
    SCOPED_BUFFER struct buffer decoded = {0}, again = {0}, unpacked = {0};
    SCOPED_TEXT char *encoded = base64_encode(text);
    REQUIRE(base64_decode(encoded, &again) && text_equal(buffer_text(&again), text));
    if (base64_decode(text, &decoded) && gzip_decode(&decoded, size, &unpacked))
        REQUIRE(unpacked.size <= size);
}

/* What has got a finalizer can get another. */
static void try_protobuf(const char *text, size_t size)
{
    SCOPED_BUFFER struct buffer object = {0}, once = {0}, twice = {0};
    buffer_append(&object, "k8s", sizeof "k8s");
    buffer_append(&object, text, size);
    if (protobuf_add_finalizer(&object, "1", "a", &once))
        REQUIRE(protobuf_add_finalizer(&once, "2", "b", &twice) && twice.size >= once.size);
}

void fuzz_values(const char *text, size_t size)
{
    try_quantity(text);
    try_times(text);
    try_encodings(text, size);
    try_protobuf(text, size);
}

void fuzz_selector(const char *text, size_t size UNUSED)
{
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(selector_clear) struct selector selector = {0}, again = {0};
    SCOPED_TREE struct tree *map = tree_add_map(NULL, NULL);
    tree_add_text(map, "selector", text);
    field_selector_text(&faults, map, "selector", &selector);
    if (faults.errors || !selector.requirements.count)
        return;
    struct tree *term = tree_add_map(map, "term");
    node_term_write(&selector, term);
    value_node_term(&faults, term, &again);
    SCOPED(labels_clear) labels_t labels = {0};
    const struct requirement *first = &selector.requirements.items[0];
    labels_add(&labels, first->key, first->values.count ? first->values.items[0] : "1");
    REQUIRE(!faults.errors && again.requirements.count == selector.requirements.count);
    REQUIRE(selector_matches(&selector, &labels) == selector_matches(&again, &labels));
}
