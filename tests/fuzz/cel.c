/* Fuzzes the evaluator of device selectors. Each expression is also negated and joined to a
 * constant, which must change its answer as the language says. */
#include "base/cel/cel.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

static const struct cel_attribute attributes[] = {
    {"gpu.example.com", "model", CEL_STRING, .text = "Big H100"},
    {"resource.kubernetes.io", "pcieRoot", CEL_STRING, .text = "pci0000:10"},
    {"gpu.example.com", "index", CEL_INT, 3},
    {"gpu.example.com", "healthy", CEL_BOOL, 1},
    {"gpu.example.com", "driverVersion", CEL_VERSION, .text = "570.133.20-rc.1+a"},
    {"gpu.example.com", "broken", CEL_VERSION, .text = "1."},
};

static const struct cel_capacity memory = {"gpu.example.com", "memory", AMOUNT_MAX};

/* Returns -1 if the expression is refused, or is near enough to the limit that more may pass it. */
static int answer(const char *before, const char *expression, const char *after)
{
    SCOPED_TEXT char *whole =
        xasprintf("cel.bind(a, device.attributes['gpu.example.com'], "
                  "cel.bind(c, device.capacity['gpu.example.com'], %s(%s\n)%s))",
                  before, expression, after);
    struct cel_device device = {"gpu.example.com",       false, attributes, &memory,
                                ARRAY_COUNT(attributes), 1};
    struct error err = {""};
    struct cel_program *program = cel_compile(whole, &err);
    uint64_t cost = 0;
    int result = program ? (int)cel_evaluate(program, &device, &cost, &err) : -1;
    cel_free(program);
    REQUIRE(cost <= CEL_COST_MAX + 1);
    REQUIRE((result == CEL_TRUE || result == CEL_FALSE) == !*err.text);
    return cost < CEL_COST_MAX / 2 ? result : -1;
}

void fuzz_cel(const char *text, size_t size UNUSED)
{
    cel_free(cel_compile(text, &(struct error){0}));
    int plain = answer("", text, "");
    /* Only a text that cannot close the parentheses around it is one operand. */
    SCOPED_TEXT char *bracketed = xasprintf("[%s\n][0]", text);
    if (plain < 0 || answer("", bracketed, "") < 0)
        return;
    int negated = answer("!", text, ""), absorbed = answer("", text, " || true");
    REQUIRE(negated < 0 || negated == (plain == CEL_FAILED ? CEL_FAILED : !plain));
    REQUIRE(absorbed < 0 || absorbed == CEL_TRUE);
}
