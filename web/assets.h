/* web/assets.h: the files that are built into the program, by scripts/embed-assets. */
#pragma once

struct asset {
    const char *path, *text;
};

/* Ends with a zeroed one. */
extern const struct asset assets[];
