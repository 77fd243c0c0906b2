#include "shim/kube/protobuf.h"

/* The envelope is this, with its NUL, and then fields that each have a length. */
static const char magic[] = "k8s";
enum { ENVELOPE_OBJECT = 2, OBJECT_METADATA = 1, METADATA_VERSION = 6, METADATA_FINALIZERS = 14 };
enum { WITH_LENGTH = 2 };

static bool read_number(const struct buffer *in, size_t *at, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; *at < in->size && shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)in->data[(*at)++];
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static void add_number(struct buffer *out, uint64_t number)
{
    do {
        unsigned char byte = (number & 0x7f) | (number > 0x7f ? 0x80 : 0);
        BUFFER_VALUE(out, byte);
    } while (number >>= 7);
}

static void add_field(struct buffer *out, uint64_t field, const char *bytes, size_t size)
{
    add_number(out, field << 3 | WITH_LENGTH);
    add_number(out, size);
    buffer_append(out, bytes, size);
}

/* A field that comes twice is merged, so the metadata need not be taken apart. */
static void add_metadata(struct buffer *object, const char *version, const char *finalizer)
{
    SCOPED_BUFFER struct buffer metadata = {0};
    add_field(&metadata, METADATA_VERSION, version, strlen(version));
    add_field(&metadata, METADATA_FINALIZERS, finalizer, strlen(finalizer));
    add_field(object, OBJECT_METADATA, metadata.data, metadata.size);
}

bool protobuf_add_finalizer(const struct buffer *object, const char *version, const char *finalizer,
                            struct buffer *out)
{
    if (object->size < sizeof magic || memcmp(object->data, magic, sizeof magic) != 0)
        return false;
    buffer_append(out, magic, sizeof magic);
    uint64_t tag = 0, size = 0;
    for (size_t at = sizeof magic; at < object->size; at += size) {
        if (!read_number(object, &at, &tag) || (tag & 7) != WITH_LENGTH ||
            !read_number(object, &at, &size) || size > object->size - at)
            return false;
        SCOPED_BUFFER struct buffer value = {0};
        buffer_append(&value, object->data + at, size);
        if (tag >> 3 == ENVELOPE_OBJECT)
            add_metadata(&value, version, finalizer);
        add_field(out, tag >> 3, value.data, value.size);
    }
    return true;
}
