/* web/assets.h: the files that are built into the program, by scripts/embed-assets. */
#pragma once

struct asset {
    const char *path, *text;
};

/* The array ends with a zeroed asset. */
extern const struct asset assets[];
