/* base/os/file.h: finds users' files and reads them as text. */
#pragma once

#include "base/atom.h"
#include "base/error.h"

/* Reads a file, or standard input for "-", as UTF-8 without a byte order mark; UTF-16 is
 * converted. The caller frees it. The error does not name the file. */
char *file_read_text(const char *path, size_t size_max, struct error *err);

/* Adds `path` or, for a folder, the .yaml, .yml, .json and .conf files in and below it, by name.
 * Hidden entries are skipped, so a mounted ConfigMap's files are found once. */
bool file_list(const char *path, atoms_t *files, struct error *err);
