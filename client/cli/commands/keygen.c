#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "client/cli/commands/commands.h"
#include "proto/wire/key.h"

/* The comment lets its owner find the public key again. */
static bool write_key(int fd, const struct key_pair *pair)
{
    char text[256];
    const int length =
        snprintf(text, sizeof text, "# A secret key for gemmd. Its public key is\n# %s\n%s\n",
                 pair->public_key, pair->secret_key);
    const bool written = descriptor_write(fd, text, (size_t)length) && fsync(fd) == 0;
    explicit_bzero(text, sizeof text);
    return written;
}

static enum status save_key(const char *path, const struct key_pair *pair, struct error *error)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        return failure(error, STATUS_INVALID, "it exists, and a key is never overwritten");
    const int cause = fd >= 0 && write_key(fd, pair) ? 0 : errno;
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && cause)
        unlink(path);
    return cause ? failure(error, STATUS_STORAGE, "cannot write: %s", strerror(cause)) : STATUS_OK;
}

enum status command_keygen(const struct arguments *arguments, gemmd *connection,
                           struct error *error)
{
    (void)connection;
    const char *path = arguments->operand_count > 1 ? arguments->operands[1] : "gemmd.key";
    struct key_pair pair;
    if (zmq_curve_keypair(pair.public_key, pair.secret_key) != 0)
        return failure(error, STATUS_UNSUPPORTED, "cannot make a key: %s", zmq_strerror(errno));
    const enum status status = save_key(path, &pair, error);
    explicit_bzero(pair.secret_key, sizeof pair.secret_key);
    if (status)
        return input_blame(path, error);
    fprintf(stderr, "gemmctl: the secret key is in %s; the public key is\n", input_quotable(path));
    puts(pair.public_key);
    return STATUS_OK;
}
