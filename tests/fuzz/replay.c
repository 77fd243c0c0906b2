/* Runs inputs through their targets without libFuzzer: replay FOLDER/TARGET/FILE... */
#include <libgen.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

enum { SECONDS_MAX = 120 };

static int first_free_descriptor(void)
{
    int fd = dup(STDERR_FILENO);
    REQUIRE(fd >= 0);
    close(fd);
    return fd;
}

static void replay(const char *path)
{
    SCOPED_TEXT char *folder = xstrdup(path);
    SCOPED_BUFFER struct buffer input = {0};
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    char chunk[4096];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, file)) > 0;)
        buffer_append(&input, chunk, size);
    fclose(file);
    alarm(SECONDS_MAX); /* Some findings were endless loops. */
    int unused = first_free_descriptor();
    target_run(target_find(basename(dirname(folder))), buffer_text(&input), input.size);
    REQUIRE(first_free_descriptor() == unused);
}

int main(int count, char **paths)
{
    REQUIRE(count > 1 && freopen("/dev/null", "w", stdout));
    for (int i = 1; i < count; i++) {
        fprintf(stderr, "replaying %s\n", paths[i]);
        replay(paths[i]);
    }
    return 0;
}
