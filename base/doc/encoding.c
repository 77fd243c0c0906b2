#include "base/doc/encoding.h"

#include <limits.h>
#include <openssl/evp.h>
#include <string.h>
#include <zlib.h>

enum { GZIP_HEADER = 16 }; /* Added to zlib's window bits. */

static char *encode_bytes(const void *bytes, size_t size)
{
    char *encoded = xmalloc((size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)encoded, bytes, (int)size);
    return encoded;
}

char *base64_encode(const char *text)
{
    return encode_bytes(text, strlen(text));
}

char *compress_to_base64(const char *text)
{
    enum { MEMORY_LEVEL = 8, CONFIG_MAP_SIZE = 1 << 20 };
    z_stream stream = {.next_in = (Bytef *)text, .avail_in = (uInt)strlen(text)};
    /* Only a text that would not fit as it is needs to be packed tightly. */
    int level = stream.avail_in > CONFIG_MAP_SIZE ? Z_DEFAULT_COMPRESSION : Z_BEST_SPEED;
    int result = deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS + GZIP_HEADER, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    must(result == Z_OK ? &stream : NULL);
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    Bytef *packed = stream.next_out = xmalloc(stream.avail_out);
    deflate(&stream, Z_FINISH);
    char *encoded = encode_bytes(packed, stream.total_out);
    deflateEnd(&stream);
    free(packed);
    return encoded;
}

bool base64_decode(const char *text, struct buffer *out)
{
    size_t size = strlen(text);
    SCOPED_TEXT char *bytes = xmalloc(size + 3);
    EVP_ENCODE_CTX *context = must(EVP_ENCODE_CTX_new());
    EVP_DecodeInit(context);
    int body = 0, tail = 0;
    bool ok = size < INT_MAX &&
              EVP_DecodeUpdate(context, (unsigned char *)bytes, &body, (const unsigned char *)text,
                               (int)size) >= 0 &&
              EVP_DecodeFinal(context, (unsigned char *)bytes + body, &tail) >= 0;
    EVP_ENCODE_CTX_free(context);
    if (ok)
        buffer_append(out, bytes, (size_t)body + (size_t)tail);
    return ok;
}

bool gzip_decode(const struct buffer *data, size_t size_max, struct buffer *out)
{
    z_stream stream = {.next_in = (Bytef *)data->data, .avail_in = (uInt)data->size};
    int result = inflateInit2(&stream, MAX_WBITS + GZIP_HEADER);
    while (result == Z_OK && stream.total_out <= size_max) {
        Bytef chunk[1 << 14];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        result = inflate(&stream, Z_NO_FLUSH);
        buffer_append(out, chunk, sizeof chunk - stream.avail_out);
    }
    bool ok = result == Z_STREAM_END && stream.total_out <= size_max;
    inflateEnd(&stream);
    return ok;
}
