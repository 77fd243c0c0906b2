#include "base/error.h"

#include "base/text.h"

void error_format(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    /* Format into a new string, since an argument may be the previous message. */
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    size_t size = text_fit(text, sizeof err->text - 1);
    memcpy(err->text, text, size);
    err->text[size] = '\0';
}
