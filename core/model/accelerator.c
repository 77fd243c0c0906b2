#include "core/model/accelerator.h"

#include "base/text.h"

/* Kinds of device, and the makers and products whose resources name no kind. */
static const char *const accelerators[] = {
    "*gpu*",       "*accelerator*", "tpu",     "npu",       "vnpu",      "xpu",       "ipu",
    "vpu",         "ppu",           "hpu",     "lpu",       "dcu*",      "mlu*",      "vmlu",
    "gcu",         "*fpga*",        "mig",     "neuron*",   "gaudi*",    "ascend*",   "qaic*",
    "spyre*",      "aiu",           "edgetpu", "habana",    "xilinx",    "furiosa",   "rebellions",
    "tenstorrent", "graphcore",     "groq",    "sambanova", "cambricon", "birentech", NULL};
/* These count a part of a device that another resource counts whole, or something else. */
static const char *const others[] = {
    "*mem",     "*memory",    "*cores", "core", "percentage", "ratio",   "tiles",     "*monitoring",
    "priority", "domain",     "imex",   "cpu",  "pods",       "storage", "hugepages", "volumes",
    "net",      "*network*",  "dranet", "nic",  "*rdma*",     "*sriov*", "*roce*",    "efa",
    "ib",       "infiniband", "mlnx*",  "mlx*", "nvswitch",   NULL};
/* NVIDIA names a GPU that is passed to a virtual machine, or renamed, after its model. */
static const char *const models[] = {"tesla", "grid",  "geforce", "rtx*",   "a10*",  "a30",
                                     "a40",   "h100*", "h200*",   "b200*",  "l4",    "l40*",
                                     "t4",    "v100*", "ga10*",   "gh100*", "ad10*", NULL};

/* A star stands for any beginning or ending. */
static bool word_matches(const char *word, const char *pattern)
{
    bool any_start = *pattern == '*', any_end = text_ends(pattern, "*");
    size_t size = strlen(pattern) - any_start - any_end;
    for (const char *at = word; *at && (any_start || at == word); at++) {
        if (strncmp(at, pattern + any_start, size) == 0 && (any_end || !at[size]))
            return true;
    }
    return false;
}

static bool has_word(const char *name, const char *const *patterns)
{
    for (const char *at = name; *at; at += *at != '\0') {
        size_t size = strcspn(at, "./-_");
        SCOPED_TEXT char *word = text_lower(xasprintf("%.*s", (int)size, at));
        for (const char *const *pattern = patterns; *pattern; pattern++) {
            if (word_matches(word, *pattern))
                return true;
        }
        at += size;
    }
    return false;
}

bool resource_is_accelerator(const char *name)
{
    const char *slash = strchr(name, '/');
    if (!slash)
        return has_word(name, accelerators) || !has_word(name, others);
    if (has_word(slash, others))
        return false;
    return has_word(name, accelerators) ||
           (text_starts(name, "nvidia.com/") && has_word(slash, models));
}
