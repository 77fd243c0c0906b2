#include "shim/kube/curl_buffers.h"

#include <curl/curl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"

/* libcurl asks for 16 KiB, or a byte more. There are enough for all writes and watches. */
enum { SIZE_MIN = 16 << 10, BUFFER_SIZE = 20 << 10, BUFFERS = 256 };

/* libcurl's one other thread looks up names, and never asks for a block of this size. */
static _Alignas(4096) char buffers[BUFFERS][BUFFER_SIZE];
static bool is_taken[BUFFERS];

static bool is_buffer(const void *block)
{
    return (uintptr_t)block - (uintptr_t)buffers < sizeof buffers;
}

static void *allocate(size_t size)
{
    bool *free_one = size == SIZE_MIN || size == SIZE_MIN + 1 ? memchr(is_taken, 0, BUFFERS) : NULL;
    if (!free_one)
        return malloc(size);
    *free_one = true;
    return buffers[free_one - is_taken];
}

static void release(void *block)
{
    if (is_buffer(block))
        is_taken[((uintptr_t)block - (uintptr_t)buffers) / BUFFER_SIZE] = false;
    else
        free(block);
}

static void *resize(void *block, size_t size)
{
    if (!is_buffer(block))
        return realloc(block, size);
    void *moved = memcpy(xmalloc(size), block, MIN(size, BUFFER_SIZE));
    release(block);
    return moved;
}

void curl_buffers_install(void)
{
    madvise(buffers, sizeof buffers, MADV_NOHUGEPAGE);
    CURLcode result =
        curl_global_init_mem(CURL_GLOBAL_DEFAULT, allocate, release, resize, strdup, calloc);
    must(result == CURLE_OK ? buffers : NULL);
}
