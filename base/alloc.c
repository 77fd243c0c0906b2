#include "base/alloc.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void alloc_map_large_blocks(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    /* Otherwise the heap would shrink and grow again with each batch of writes. */
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    /* Otherwise each request's buffers make malloc merge the small blocks that it needs next. */
    mallopt(M_MXFAST, 0);
#endif
}

void alloc_use_huge_pages(void)
{
#if defined M_MMAP_MAX && defined MADV_HUGEPAGE && !defined __SANITIZE_ADDRESS__
    enum { ADDRESSES = 512 << 20 };
    /* A large block that is freed untouched stays the top of the heap, and keeps its madvise. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 2 * ADDRESSES);
    /* Otherwise malloc merges freed blocks in large sweeps, when they have left the CPU cache. */
    mallopt(M_MXFAST, 0);
    char *block = malloc(ADDRESSES);
    if (block)
        madvise(block - (uintptr_t)block % (size_t)getpagesize(), ADDRESSES, MADV_HUGEPAGE);
    free(block);
#endif
}

void *must(void *pointer)
{
    if (!pointer) {
        fputs("monoq: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xmalloc(size_t size)
{
    return must(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *pointer, size_t count, size_t size)
{
    return must(reallocarray(pointer, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t size)
{
    return must(strndup(text, size));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}
