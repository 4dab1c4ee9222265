#include "tests/fuzz/support.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/base/name.h"

static struct output output_in_memory(void)
{
    const struct output output = {.fd = memfd_create("fuzz", 0)};
    assert(output.fd >= 0);
    return output;
}

static struct input input_of(const struct output *output)
{
    assert(!output->write_errno);
    return (struct input){output->fd, (uint64_t)lseek(output->fd, 0, SEEK_CUR), 0};
}

static void assert_printable(const struct error *error)
{
    const size_t length = strlen(error->message);
    const size_t whole = length < sizeof error->message - 1 ? length : length - 4;
    assert(length > 0);
    for (size_t at = 0, step; at < whole; at += step) {
        step = name_character_length(error->message + at, length - at);
        assert(step > 0);
    }
}

static void assert_equal(const struct checkpoint *left, const struct checkpoint *right)
{
    assert(left->count == right->count);
    for (size_t i = 0; i < left->count; i++) {
        const struct array *a = &left->arrays[i], *b = &right->arrays[i];
        assert(strcmp(a->name, b->name) == 0);
        assert(a->shape.type == b->shape.type && a->shape.rank == b->shape.rank);
        assert(memcmp(a->shape.sides, b->shape.sides, a->shape.rank * sizeof(int64_t)) == 0);
        assert(memcmp(left->data + a->offset_bytes, right->data + b->offset_bytes, a->size_bytes) ==
               0);
    }
}

static void assert_round_trip(const struct format *format, const struct checkpoint *first)
{
    struct output output = output_in_memory();
    if (format->write(&output, first)) {
        const struct input input = input_of(&output);
        struct checkpoint second = {0};
        struct error error;
        const enum status status =
            (format->read_back ? format->read_back : format->read)(&input, &second, &error);
        assert(status == STATUS_OK);
        assert_equal(first, &second);
        checkpoint_fini(&second);
    }
    output_discard(&output);
}

void format_try(const struct format *format, const uint8_t *data, size_t size)
{
    struct output output = output_in_memory();
    output_write(&output, data, size);
    const struct input input = input_of(&output);
    struct checkpoint checkpoint = {0};
    struct error error = {0};
    const enum status status = format->read(&input, &checkpoint, &error);
    if (status) {
        assert(status == error.status &&
               (status == STATUS_INVALID || status == STATUS_UNSUPPORTED));
        assert_printable(&error);
    } else {
        assert_round_trip(format, &checkpoint);
    }
    checkpoint_fini(&checkpoint);
    output_discard(&output);
}
