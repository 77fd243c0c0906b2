/* base/cel/lexer.h: cuts an expression into tokens. After an error there is only the end. */
#pragma once

#include "base/cel/program.h"

enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_SYMBOL, TOKEN_LITERAL };

struct lexer {
    const char *source;
    blocks_t *texts; /* Gets the strings of literals. */
    struct error *err;
    bool has_failed;

    enum token_kind kind;
    const char *start; /* The current token. */
    size_t size;
    struct value literal; /* The int 2^63, which needs a minus sign, is INT64_MIN. */
};

/* Set the first three fields and `start`, and call this for the first token too. */
void lexer_advance(struct lexer *lexer);
/* Whether the token is this name or symbol. */
bool lexer_is(const struct lexer *lexer, const char *text);
/* The same, but passes the token if it is. */
bool lexer_take(struct lexer *lexer, const char *text);
/* Only the first error is kept. A syntax error also says where the token is. */
void lexer_fail(struct lexer *lexer, const char *format, ...) PRINTF(2, 3);
void lexer_fail_syntax(struct lexer *lexer, const char *what);
