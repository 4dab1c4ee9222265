/* The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "proto/files/npy_header.h"

#include <string.h>

#include "proto/base/numeral.h"

/* Each take_ function moves past what it accepts, and the spaces before that. */
static bool take(const char **at, const char *word)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool take_string(const char **at, char *text, size_t capacity)
{
    if (!take(at, "'") && !take(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || (size_t)(end - *at) >= capacity)
        return false;
    memcpy(text, *at, (size_t)(end - *at));
    text[end - *at] = '\0';
    *at = end + 1;
    return true;
}

/* Sides past LIMIT_RANK are only counted, for shape_check to refuse. */
static bool take_sides(const char **at, struct shape *shape)
{
    if (!take(at, "("))
        return false;
    for (bool more = true; !take(at, ")"); shape->rank++) {
        uint64_t side;
        const char *end = more ? numeral_whole(*at, 10, &side) : NULL;
        if (!end || side > INT64_MAX)
            return false;
        if (shape->rank < LIMIT_RANK)
            shape->sides[shape->rank] = (int64_t)side;
        *at = end + (*end == 'L'); /* As Python 2 wrote it. */
        more = take(at, ",");
    }
    return true;
}

enum key {
    KEY_DESCR = 1,
    KEY_ORDER = 2,
    KEY_SHAPE = 4,
    KEY_ALL = 7
};

/* The key that it took with its value, or 0. */
static unsigned take_item(const char **at, struct npy_header *header)
{
    char key[16];
    if (!take_string(at, key, sizeof key) || !take(at, ":"))
        return 0;
    if (strcmp(key, "descr") == 0)
        return take_string(at, header->descr, sizeof header->descr) ? KEY_DESCR : 0;
    if (strcmp(key, "shape") == 0)
        return take_sides(at, &header->shape) ? KEY_SHAPE : 0;
    if (strcmp(key, "fortran_order") != 0)
        return 0;
    header->fortran_order = take(at, "True");
    return header->fortran_order || take(at, "False") ? KEY_ORDER : 0;
}

static bool take_dict(const char **at, struct npy_header *header)
{
    unsigned seen = 0;
    if (!take(at, "{"))
        return false;
    for (bool more = true; !take(at, "}"); more = take(at, ",")) {
        const unsigned key = more ? take_item(at, header) : 0;
        if (!key || (seen & key))
            return false;
        seen |= key;
    }
    return seen == KEY_ALL && take(at, "");
}

enum status npy_header_parse(const char *text, size_t length, struct npy_header *header,
                             struct error *error)
{
    const char *at = text;
    *header = (struct npy_header){0};
    if (take_dict(&at, header) && at == text + length)
        return STATUS_OK;
    if (*at == '[' && !header->descr[0])
        return failure(error, STATUS_UNSUPPORTED,
                       "the array has named fields; save a plain array of numbers");
    return failure(error, STATUS_INVALID, "the .npy header is malformed at its byte %td",
                   at - text);
}
