#include "base/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"

enum { FOLDER_DEPTH_MAX = 16 };

static bool read_all(int fd, size_t size_max, struct buffer *out, struct error *err)
{
    struct stat status;
    bool too_large = fstat(fd, &status) == 0 && (size_t)status.st_size > size_max;
    char chunk[1 << 16];
    for (ssize_t size; !too_large && (size = read(fd, chunk, sizeof chunk)) != 0;) {
        if (size < 0 && errno != EINTR)
            return error_set(err, "cannot be read: %s", strerror(errno));
        buffer_append(out, chunk, (size_t)MAX(size, 0));
        too_large = out->size > size_max;
    }
    return !too_large || error_set(err, "is larger than %zu MiB; split it", size_max >> 20);
}

static bool convert_utf16(struct buffer *text, struct error *err)
{
    size_t in_left = text->size, capacity = text->size * 2, out_left = capacity;
    SCOPED_TEXT char *converted = xmalloc(capacity);
    char *in = text->data, *out = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return error_set(err, "is UTF-16, which this system cannot convert; save it as UTF-8");
    bool ok = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    iconv_close(converter);
    buffer_truncate(text, 0);
    buffer_append(text, converted, capacity - out_left);
    return ok || error_set(err, "is not valid UTF-16; save it as UTF-8");
}

char *file_read_text(const char *path, size_t size_max, struct error *err)
{
    int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_format(err, "cannot be opened: %s", strerror(errno));
        return NULL;
    }
    SCOPED_BUFFER struct buffer text = {0};
    bool ok = read_all(fd, size_max, &text, err);
    close(fd);
    if (ok && (text_starts(buffer_text(&text), "\xff\xfe") ||
               text_starts(buffer_text(&text), "\xfe\xff")))
        ok = convert_utf16(&text, err);
    size_t marks_size = 0;
    while (text_starts(buffer_text(&text) + marks_size, "\xef\xbb\xbf"))
        marks_size += 3;
    buffer_consume(&text, marks_size);
    if (ok && strlen(buffer_text(&text)) != text.size)
        ok = error_set(err, "holds NUL bytes, so it is binary or UTF-16 without a byte order mark; "
                            "save it as UTF-8 text");
    return ok ? buffer_take(&text) : NULL;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_input(const char *name)
{
    SCOPED_TEXT char *lower = text_lower(xstrdup(name));
    return text_ends(lower, ".yaml") || text_ends(lower, ".yml") || text_ends(lower, ".json") ||
           text_ends(lower, ".conf");
}

static bool list_folder(const char *folder, int depth, atoms_t *files, struct error *err)
{
    if (depth > FOLDER_DEPTH_MAX)
        return error_set(err, "holds folders more than %d deep; check for a link that loops",
                         FOLDER_DEPTH_MAX);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    bool ok = count >= 0 || error_set(err, "cannot list %s: %s", folder, strerror(errno));
    const char *prefix = text_equal(folder, ".") ? "" : folder;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        SCOPED_TEXT char *path =
            xasprintf("%s%s%s", prefix, !*prefix || text_ends(prefix, "/") ? "" : "/", name);
        if (ok && name[0] != '.' && is_folder(path))
            ok = list_folder(path, depth + 1, files, err);
        else if (name[0] != '.' && is_input(name))
            atoms_add(files, path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool file_list(const char *path, atoms_t *files, struct error *err)
{
    if (is_folder(path))
        return list_folder(path, 0, files, err);
    atoms_add(files, path);
    return true;
}
