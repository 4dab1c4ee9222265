#include "proto/wire/key.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

enum {
    FILE_BYTES = 4096
};

bool key_is_valid(const char *text)
{
    /* libzmq's decoder reads outside its table for some characters that are not Z85. */
    static const char alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   ".-:+=^!/*?&<>()[]{}@%$#";
    if (strspn(text, alphabet) != KEY_CHARACTERS || text[KEY_CHARACTERS] != '\0')
        return false;
    uint8_t bytes[KEY_BYTES];
    const bool valid = zmq_z85_decode(bytes, text) != NULL;
    explicit_bzero(bytes, sizeof bytes);
    return valid;
}

static enum status read_failure(const char *path, int number, struct error *error)
{
    const enum status status = number == ENOENT   ? STATUS_NOT_FOUND
                               : number == EACCES ? STATUS_DENIED
                                                  : STATUS_INVALID;
    return failure(error, status, "cannot read the key file %s: %s", path, strerror(number));
}

/* Not stdio, whose buffer would keep the secret. */
static enum status read_text(const char *path, char text[FILE_BYTES], struct error *error)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return read_failure(path, errno, error);
    size_t length = 0;
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(read(file, text + length, FILE_BYTES - 1 - length))) > 0)
        length += (size_t)count;
    const int number = errno;
    close(file);
    text[length] = '\0';
    return count < 0 ? read_failure(path, number, error) : STATUS_OK;
}

/* Cuts the next line out of `*text`, without the space around it. */
static char *take_line(char **text)
{
    char *line = strsep(text, "\n");
    line += strspn(line, " \t");
    size_t length = strlen(line);
    while (length > 0 && strchr(" \t\r", line[length - 1]))
        line[--length] = '\0';
    return line;
}

static enum status parse(const char *path, char *text, struct key_pair *pair, struct error *error)
{
    for (int number = 1; text; number++) {
        const char *line = take_line(&text);
        /* '#' is a Z85 digit too, but too large a one to start a key. */
        if (line[0] == '\0' || line[0] == '#')
            continue;
        if (!key_is_valid(line))
            return failure(error, STATUS_INVALID,
                           "%s, line %d: a secret key is %d characters of Z85, as gemmctl keygen "
                           "writes it",
                           path, number, KEY_CHARACTERS);
        if (zmq_curve_public(pair->public_key, line) != 0)
            return failure(error, STATUS_UNSUPPORTED, "this libzmq was built without CURVE");
        memcpy(pair->secret_key, line, sizeof pair->secret_key);
        return STATUS_OK;
    }
    return failure(error, STATUS_INVALID, "the key file %s holds no key", path);
}

enum status key_pair_load(const char *path, struct key_pair *pair, struct error *error)
{
    char text[FILE_BYTES];
    *pair = (struct key_pair){0};
    enum status status = read_text(path, text, error);
    if (!status)
        status = parse(path, text, pair, error);
    explicit_bzero(text, sizeof text);
    return status;
}

void key_pair_fini(struct key_pair *pair)
{
    explicit_bzero(pair, sizeof *pair);
}
