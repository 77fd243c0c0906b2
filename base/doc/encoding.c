#include "base/doc/encoding.h"

#include <limits.h>
#include <openssl/evp.h>
#include <string.h>
#include <zlib.h>

char *base64_encode(const char *text)
{
    size_t size = strlen(text);
    char *encoded = xmalloc((size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)text, (int)size);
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
    enum { GZIP_HEADER = 16 };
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
