/* base/doc/compress.h: large text, as a ConfigMap's binaryData holds it. base/doc/encoding.h undoes
 * it. */
#pragma once

/* The text in gzip, and that in base64. The caller frees it. */
char *compress_to_base64(const char *text);
