/* base/doc/compress.h: compresses large text for a ConfigMap's binaryData. base/doc/encoding.h
 * decodes it. */
#pragma once

/* Returns the text gzipped and then base64-encoded. The caller frees it. */
char *compress_to_base64(const char *text);
