#include "base/k8s/resources.h"
#include "base/times.h"
#include "tests/unit/unit.h"

static void quantities_parse_as_the_api_server_does(void)
{
    static const struct {
        const char *text;
        amount_t milli; /* -1 if the text is refused. */
    } rows[] = {
        {"250m", 250},
        {"1Ki", 1024000},
        {"0.1Ki", 102400},
        {"1.5Gi", 1610612736000},
        {".5", 500},
        {"1.", 1000},
        {"+1", 1000},
        {"0001", 1000},
        {"1.5e1", 15000},
        {"1E3", 1000000},
        {"1e-3", 1},
        {"1n", 1},
        {"1500u", 2},
        {"1.0001", 1001},
        {"-0", 0},
        {"Mi", 0},
        {"1E", (amount_t)1000000000000000000 * 1000},
        {"100Ei", AMOUNT_MAX},
        {"1e30", AMOUNT_MAX},
        {"1e999999999999", AMOUNT_MAX},
        {"1e-999999999999", 1},
        {"0e999999999", 0},
        {"9223372036854775807", AMOUNT_MAX},
        {"99999999999999999999999999999999999999999999Ei", AMOUNT_MAX},
        {"1.00000000000000000000000000000000000000001", 1001},
        {"", -1},
        {"1K", -1},
        {"1ki", -1},
        {"1e", -1},
        {"1e3m", -1},
        {"1 Mi", -1},
        {"0x10", -1},
        {"1GB", -1},
        {"-1", -1},
        {"1.2.3", -1},
    };
    EACH_ROW(row, rows)
    {
        amount_t amount = -1;
        struct error err;
        CHECK_ROW(row->text, quantity_parse(row->text, &amount, &err) == (row->milli >= 0) &&
                                 amount == row->milli);
    }
}

static void quantities_print_exactly(void)
{
    static const struct {
        const char *resource, *text, *printed;
    } rows[] = {
        {"cpu", "1.5", "1500m"},
        {"cpu", "2048", "2048"},
        {"cpu", "0", "0"},
        {"memory", "0", "0"},
        {"memory", "1.5Gi", "1536Mi"},
        {"memory", "4G", "4G"},
        {"memory", "1025", "1025"},
        {"hugepages-2Mi", "4096Ki", "4Mi"},
        {"cpu", "1e30", "9223372036854775807"},
    };
    EACH_ROW(row, rows)
    {
        amount_t amount = 0;
        struct error err;
        CHECK(quantity_parse(row->text, &amount, &err));
        CHECK_TEXT(resource_format(row->resource, amount).text, row->printed);
    }
}

static void huge_sums_come_back_to_what_they_were(void)
{
    SCOPED(resources_clear) resources_t total = {0}, huge = {0}, small = {0};
    resources_set(&huge, "memory", AMOUNT_MAX);
    resources_set(&small, "memory", 5000);
    resources_add(&total, &small, 1);
    resources_add(&total, &huge, 4);
    CHECK(total.items[0].amount > AMOUNT_MAX);
    resources_add(&total, &huge, -4);
    CHECK(resources_equal(&total, &small));
    resources_add(&total, &small, -1);
    CHECK(total.count == 0);
}

static void durations_follow_go(void)
{
    static const struct {
        const char *text;
        int64_t ms;
    } rows[] = {
        {"90s", 90000}, {"1h30m", 5400000}, {"1.5h", 5400000},   {"0", 0},    {"250ms", 250},
        {"1.1s", 1100}, {"", -1},           {"5", -1},           {"-5s", -1}, {"1d", -1},
        {"1e3s", -1},   {"5 s", -1},        {"9999999999h", -1},
    };
    EACH_ROW(row, rows)
    {
        int64_t ms = -1;
        struct error err;
        CHECK_ROW(row->text,
                  duration_parse(row->text, &ms, &err) == (row->ms >= 0) && ms == row->ms);
    }
    CHECK_TEXT(duration_format(3661500).text, "1h1m1.5s");
}

static void timestamps_round_trip(void)
{
    int64_t ms = 0;
    CHECK(timestamp_parse("2026-02-03T05:05:06.789+01:00", &ms));
    CHECK_TEXT(timestamp_format_micro(ms).text, "2026-02-03T04:05:06.789000Z");
    CHECK(!timestamp_parse("2026-02-03", &ms));
}

static void users_text_cannot_steer_a_terminal(void)
{
    SCOPED_BUFFER struct buffer text = {0};
    buffer_add_printable(&text, "a\033[2J\nb\xc2\x9b é");
    CHECK_TEXT(text.data, "a\\x1b[2J\\x0ab\\u009b é");
    CHECK(text_fit("aé", 2) == 1);
}

CU_TestInfo text_tests[] = {
    TEST(quantities_parse_as_the_api_server_does),
    TEST(quantities_print_exactly),
    TEST(huge_sums_come_back_to_what_they_were),
    TEST(durations_follow_go),
    TEST(timestamps_round_trip),
    TEST(users_text_cannot_steer_a_terminal),
    CU_TEST_INFO_NULL,
};
