#include "csv-output.h"

#include <csv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "allocation.h"
#include "basic/cleanup.h"
#include "values.h"

/* Whether `text` is a decimal number such as -1, -.5 or -2.5e-3. */
static bool is_negative_number(const char *text) {
    char *end;
    if (*text != '-' || text[strspn(text, "0123456789.eE+-")])
        return false;
    (void)strtod(text, &end);
    return *end == '\0';
}

/* Some spreadsheets trim leading white space. Leading apostrophes are skipped too, so that a reader can
 * always tell the added one from the text's own. */
static bool needs_apostrophe(const char *text) {
    text += strspn(text, "' \n");
    return *text && strchr("=+-@\t\r", *text) && !is_negative_number(text);
}

/* Also quotes the separators that spreadsheets use in other locales, and spaces that a reader may trim. */
static bool needs_quotes(const char *text, size_t length) {
    return length > 0 && (strpbrk(text, ",;\t\"\r\n") || text[0] == ' ' || text[length - 1] == ' ');
}

void print_csv_cell(const char *text, bool is_first) {
    static int is_terminal = -1;
    if (is_terminal < 0)
        is_terminal = isatty(STDOUT_FILENO);

    _cleanup_free_ char *prefixed = NULL, *escaped = NULL;
    if (needs_apostrophe(text)) {
        check_oom(asprintf(&prefixed, "'%s", text));
        text = prefixed;
    }
    if (is_terminal) {
        escaped = escape_text(text);
        text = escaped;
    }

    size_t length = strlen(text);
    if (!is_first)
        putchar(',');
    if (needs_quotes(text, length))
        csv_fwrite(stdout, text, length);
    else
        fputs(text, stdout);
}

void print_csv_row_end(void) {
    fputs("\r\n", stdout);
}
