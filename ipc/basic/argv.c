#include "argv.h"

#include <errno.h>
#include <string.h>

#include "strv.h"

#define SPACES " \t\r\n"
#define UNQUOTED_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

/* `argument` must have a capacity of strlen(*text) + 1 bytes. */
static int read_argument(const char **text, char *argument) {
    const char *p = *text;
    char quote = '\0';

    for (; *p && (quote || !strchr(SPACES, *p)); p++) {
        if (*p == quote) {
            quote = '\0';
        } else if (!quote && (*p == '\'' || *p == '"')) {
            quote = *p;
        } else if (*p == '\\' && (!quote || (quote == '"' && strchr("\"\\$`", p[1])))) {
            if (!*++p)
                return -EINVAL;
            *argument++ = *p;
        } else {
            *argument++ = *p;
        }
    }
    *argument = '\0';
    *text = p;
    return quote ? -EINVAL : 0;
}

int argv_split(const char *text, char ***ret) {
    size_t length = strlen(text);
    _cleanup_free_ char *argument = malloc(length + 1);
    _cleanup_strv_free_ char **argv = calloc(length / 2 + 2, sizeof(char *));
    if (!argument || !argv)
        return -ENOMEM;

    for (size_t count = 0; *(text += strspn(text, SPACES)); count++) {
        int r = read_argument(&text, argument);
        if (r < 0)
            return r;
        argv[count] = strdup(argument);
        if (!argv[count])
            return -ENOMEM;
    }
    *ret = TAKE_PTR(argv);
    return 0;
}

int argv_quote(Buffer *out, const char *argument) {
    if (*argument && !argument[strspn(argument, UNQUOTED_CHARACTERS)])
        return buffer_append(out, argument, strlen(argument));

    int r = buffer_append(out, "'", 1);
    for (; r >= 0 && *argument; argument++)
        r = *argument == '\'' ? buffer_append(out, "'\\''", 4) : buffer_append(out, argument, 1);
    return r < 0 ? r : buffer_append(out, "'", 1);
}

int argv_join(Buffer *out, char *const *argv) {
    int r = buffer_reserve(out, 0);
    STRV_FOREACH(argument, argv) {
        if (r >= 0 && argument != argv)
            r = buffer_append(out, " ", 1);
        if (r >= 0)
            r = argv_quote(out, *argument);
    }
    return r;
}
