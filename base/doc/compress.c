#include "base/doc/compress.h"

#include <openssl/evp.h>
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"

char *compress_to_base64(const char *text)
{
    enum { GZIP_HEADER = 16, MEMORY_LEVEL = 8, CONFIG_MAP_SIZE = 1 << 20 };
    z_stream stream = {.next_in = (Bytef *)text, .avail_in = (uInt)strlen(text)};
    /* Only a text that would not fit as it is needs to be packed tightly. */
    int level = stream.avail_in > CONFIG_MAP_SIZE ? Z_DEFAULT_COMPRESSION : Z_BEST_SPEED;
    int result = deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS + GZIP_HEADER, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    must(result == Z_OK ? &stream : NULL);
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    Bytef *packed = stream.next_out = xmalloc(stream.avail_out);
    deflate(&stream, Z_FINISH);
    char *encoded = xmalloc((stream.total_out + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)encoded, packed, (int)stream.total_out);
    deflateEnd(&stream);
    free(packed);
    return encoded;
}
