#include "list-input.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allocation.h"
#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "messages.h"

/* Bounds input_fill() on endless blank lines, which take no memory. */
#define READS_PER_FILL_MAX 32

#define MARK_BYTES (sizeof(BYTE_ORDER_MARK) - 1)

void input_clear(Input *input) {
    buffer_clear(&input->raw);
    buffer_clear(&input->line);
    buffer_clear(&input->data);
    if (input->decoder)
        iconv_close(input->decoder);
}

static size_t get_buffered_size(const Input *input) {
    return input->data.size - input->start;
}

static void drop_front(Buffer *buffer, size_t size) {
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size);
}

/* Each of the files in `cat a b` may start with a byte order mark and end with Ctrl-Z. */
static Item strip_file_markers(Input *input, Item line) {
    while (line.size > 0 && line.text[line.size - 1] == *CONTROL_Z)
        line.size--;
    for (;;) {
        bool has_mark = line.size >= MARK_BYTES && memcmp(line.text, BYTE_ORDER_MARK, MARK_BYTES) == 0;
        size_t length = has_mark ? MARK_BYTES : line.size > 0 && *line.text == *CONTROL_Z;
        if (length == 0)
            return line;
        input->has_non_unix_format |= has_mark;
        line = (Item){line.text + length, line.size - length};
    }
}

/* A spreadsheet writes an empty row as its separators. */
static bool is_blank_line(const Input *input, Item line) {
    for (size_t i = 0; i < line.size; i++)
        if (!line.text[i] || !strchr(input->has_non_unix_format ? " \t\f\v,;" : " \t\f\v", line.text[i]))
            return false;
    return true;
}

static bool is_quoted_cell(Item line) {
    if (line.size < 2 || line.text[0] != '"')
        return false;
    size_t i = 1;
    while (i < line.size - 1 && (line.text[i] != '"' || line.text[i + 1] == '"'))
        i += line.text[i] == '"' ? 2 : 1;
    return i == line.size - 1 && line.text[i] == '"';
}

static const char *check_line(const Input *input, Item line) {
    if (!input->is_csv && input->line_count == 0 && line.size == strlen("sep=,") &&
        memcmp(line.text, "sep=", 4) == 0 && !isalnum((unsigned char)line.text[4]))
        return "is a spreadsheet's sep= line, not an item. Remove it, or for map use --csv";
    if (!input->has_non_unix_format)
        return NULL;
    if (memmem(line.text, line.size, BYTE_ORDER_MARK, MARK_BYTES) || memchr(line.text, *CONTROL_Z, line.size))
        return "has a byte order mark or Ctrl-Z inside it: files were joined, and one lacks its final "
               "newline";
    if (!input->is_csv && is_quoted_cell(line))
        return "is in double quotes, as a spreadsheet writes a cell. Remove them, or to keep them convert "
               "the list with dos2unix; for map, --csv reads quoted cells";
    return NULL;
}

static void finish_line(Input *input, bool is_terminated) {
    Item line = strip_file_markers(input, (Item){input->line.data, TAKE(input->line.size, 0)});
    input->error_message = check_line(input, line);
    if (input->error_message)
        return;
    input->line_count++;
    bool is_blank = input->is_csv ? line.size == 0 : is_blank_line(input, line);
    if (!is_blank && input->first_padded_line == 0 &&
        (isblank((unsigned char)line.text[line.size - 1]) || is_quoted_cell(line)))
        input->first_padded_line = input->line_count;
    if (!is_blank)
        check_oom(buffer_append(&input->data, line.text, line.size));
    if (is_terminated && (!is_blank || input->keeps_blank_lines))
        check_oom(buffer_append(&input->data, "\n", 1));
}

/* text[size] must be NUL. A CR ends its line at once, since the LF may never come. */
static void split_lines(Input *input, const char *text, size_t size) {
    for (const char *end = text + size; text < end && !input->error_message; text++) {
        if (TAKE(input->follows_cr, false) && *text == '\n')
            continue;
        size_t length = strcspn(text, "\r\n");
        bool has_nul = text + length < end && !text[length];
        check_oom(buffer_append(&input->line, text, length + has_nul));
        text += length;
        if (!*text)
            continue;

        const Buffer *line = &input->line;
        input->follows_cr = *text == '\r';
        input->has_non_unix_format |= input->follows_cr;
        if (input->line_count == 0 &&
            ((line->size > 0 && !line->data[line->size - 1]) || (text + 1 < end && !text[1])))
            input->error_message =
                "has a NUL byte beside its end, as UTF-16 without a byte order mark does. Save the "
                "list as UTF-8; for map, if NUL ends each item, use -0";
        else
            finish_line(input, true);
    }
}

static void read_byte_order_mark(Input *input) {
    const Buffer *raw = &input->raw;
    if (raw->size < 4 && !input->has_ended && (unsigned char)raw->data[0] >= 0xfe)
        return;
    input->is_encoding_known = true;
    if (raw->size < 2 || (memcmp(raw->data, "\xff\xfe", 2) != 0 && memcmp(raw->data, "\xfe\xff", 2) != 0))
        return;
    bool is_utf32 = raw->size >= 4 && !raw->data[2] && !raw->data[3];
    iconv_t decoder = iconv_open("UTF-8", is_utf32 ? "UTF-32" : "UTF-16");
    if ((intptr_t)decoder == -1)
        input->error_message = "is UTF-16, which iconv on this system cannot convert. Save the list as UTF-8";
    else
        input->decoder = decoder;
    input->has_non_unix_format = true;
}

/* An incomplete character remains in `raw`. */
static void transcode_lines(Input *input) {
    size_t remaining_size = input->raw.size, space = 2 * remaining_size;
    _cleanup_free_ char *text = check_alloc(malloc(space + 1));
    char *source = input->raw.data, *end = text;
    bool is_invalid =
        iconv(input->decoder, &source, &remaining_size, &end, &space) == (size_t)-1 && errno != EINVAL;
    *end = '\0';
    split_lines(input, text, (size_t)(end - text));
    drop_front(&input->raw, input->raw.size - remaining_size);
    if (!input->error_message && (is_invalid || (input->has_ended && remaining_size > 0)))
        input->error_message = "is not valid UTF-16, although the input starts with its byte order mark";
}

static void decode_lines(Input *input) {
    if (!input->is_encoding_known)
        read_byte_order_mark(input);
    if (input->decoder)
        transcode_lines(input);
    else if (input->is_encoding_known)
        split_lines(input, input->raw.data, TAKE(input->raw.size, 0));
    if (input->has_ended && !input->error_message && input->line.size > 0)
        finish_line(input, false);
    input->has_ended = input->has_ended && !input->error_message;
}

int input_read(Input *input, size_t size) {
    /* Standard input may be shared with other programs, so it stays blocking. */
    if (poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, 0) <= 0)
        return -EAGAIN;
    if (input->start > get_buffered_size(input))
        drop_front(&input->data, TAKE(input->start, 0));

    Buffer *target = input->delimiter == '\n' ? &input->raw : &input->data;
    check_oom(buffer_reserve(target, size));
    ssize_t n = read(input->fd, target->data + target->size, size);
    if (n < 0)
        return -errno;
    target->size += (size_t)n;
    target->data[target->size] = '\0';
    input->has_ended = n == 0;
    if (input->delimiter == '\n')
        decode_lines(input);
    return 0;
}

bool input_has_capacity(const Input *input) {
    return !input->has_ended && !input->error_message &&
           get_buffered_size(input) + input->line.size < READ_AHEAD_BYTES;
}

int input_fill(Input *input) {
    int r = 0;
    for (int i = 0; r == 0 && i < READS_PER_FILL_MAX && input_has_capacity(input); i++)
        r = input_read(input, READ_AHEAD_BYTES - get_buffered_size(input) - input->line.size);
    return r == -EAGAIN ? 0 : r;
}

int input_report_error(const Input *input) {
    return print_error("Line %" PRIu64 " of the input %s.", input->line_count + 1, input->error_message);
}

bool input_peek(const Input *input, size_t *offset, Item *ret) {
    size_t remaining_size = get_buffered_size(input) - *offset;
    if (remaining_size == 0)
        return false;
    const char *text = input->data.data + input->start + *offset,
               *end = memchr(text, input->delimiter, remaining_size);
    if (!end && (!input->has_ended || input->is_truncated))
        return false;

    *ret = (Item){text, end ? (size_t)(end - text) : remaining_size};
    *offset += end ? ret->size + 1 : remaining_size;
    return true;
}

bool input_has_item(const Input *input) {
    return input_peek(input, &(size_t){0}, &(Item){});
}

Item input_consume(Input *input) {
    size_t offset = 0;
    Item item = {};
    input_peek(input, &offset, &item);
    input->start += offset;
    input->consumed_count++;
    return item;
}

bool input_is_done(const Input *input) {
    return input->has_ended && !input->is_truncated && get_buffered_size(input) == 0;
}

bool input_is_file(const Input *input) {
    struct stat status;
    return fstat(input->fd, &status) == 0 && S_ISREG(status.st_mode);
}
