#include "client/cli/files/sink.h"

#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/files/convert.h"
#include "client/cli/text/text.h"
#include "proto/files/npy.h"
#include "proto/files/safetensors.h"

enum format {
    FORMAT_NPY,
    FORMAT_SAFETENSORS,
    FORMAT_TEXT
};

struct sink {
    const char *path;
    struct checkpoint *content;
    enum format format;
    char delimiter;
    struct output output;
};

/* Static, for the signal handler. */
static struct sink sinks[] = {{.output.fd = -1}, {.output.fd = -1}};
static size_t sink_count;

void sinks_discard(void)
{
    for (size_t i = 0; i < sizeof sinks / sizeof *sinks; i++)
        output_discard(&sinks[i].output);
}

static void end_by_signal(int number)
{
    sinks_discard();
    raise(number);
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    const struct sigaction action = {.sa_handler = end_by_signal, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) /* As by nohup. */
            sigaction(numbers[i], &action, NULL);
    }
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static enum status choose_format(struct sink *sink, struct error *error)
{
    static const struct {
        const char *suffix;
        enum format format;
        char delimiter;
    } known[] = {
        {".npy", FORMAT_NPY, 0},    {".safetensors", FORMAT_SAFETENSORS, 0},
        {".csv", FORMAT_TEXT, ','}, {".tsv", FORMAT_TEXT, '\t'},
        {".txt", FORMAT_TEXT, ' '},
    };
    const char *suffix =
        is_standard_output(sink->path) ? ".txt" : strrchr(basename(sink->path), '.');
    if (!suffix)
        suffix = sink->content->count == 1 ? ".npy" : ".safetensors";
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strcasecmp(suffix, known[i].suffix) == 0) {
            sink->format = known[i].format;
            sink->delimiter = known[i].delimiter;
            return STATUS_OK;
        }
    return failure(error, STATUS_INVALID, "end the name in .npy, .safetensors, .csv, .tsv or .txt");
}

static enum status check_fit(const struct sink *sink, struct error *error)
{
    const struct checkpoint *content = sink->content;
    if (sink->path[0] == '@')
        return failure(error, STATUS_INVALID,
                       "the output is a file; 'gemmctl put' can then store it");
    if (sink->format == FORMAT_SAFETENSORS)
        return STATUS_OK;
    if (content->count != 1)
        return failure(error, STATUS_INVALID,
                       "this format holds one tensor, and the set has %zu; write .safetensors, or "
                       "pick one with SET:TENSOR",
                       content->count);
    const struct shape *shape = &content->arrays->shape;
    if (sink->format == FORMAT_TEXT && shape->rank > 2)
        return failure(error, STATUS_INVALID,
                       "text holds 2 dimensions, not %d; write .npy or .safetensors", shape->rank);
    if (element_kind(shape->type) == ELEMENT_OPAQUE &&
        (sink->format == FORMAT_TEXT || !npy_has_type(shape->type)))
        return failure(error, STATUS_INVALID, "this format cannot hold %s; write .safetensors",
                       element_name(shape->type));
    return STATUS_OK;
}

/* A file that does not exist yet has no real path, but the unfinished one beside it has. */
static bool is_same_place(const struct output *a, const struct output *b)
{
    char first[PATH_MAX], second[PATH_MAX];
    if (!realpath(a->unfinished, first) || !realpath(b->unfinished, second))
        return false;
    *strrchr(first, '/') = *strrchr(second, '/') = '\0';
    return strcmp(first, second) == 0 && strcmp(basename(a->path), basename(b->path)) == 0;
}

enum status sink_open(const char *path, struct checkpoint *content, struct error *error)
{
    assert(sink_count < sizeof sinks / sizeof *sinks);
    struct sink *sink = &sinks[sink_count++];
    sink->path = path;
    sink->content = content;
    if (choose_format(sink, error) || check_fit(sink, error))
        return input_blame(path, error);
    if (is_standard_output(path)) {
        sink->output.fd = dup(STDOUT_FILENO);
        return STATUS_OK;
    }
    catch_signals();
    if (output_open(&sink->output, path, 0666, error))
        return input_blame(path, error);
    if (sink != sinks && is_same_place(&sink->output, &sinks->output))
        return failure(error, STATUS_INVALID, "%s is named for two outputs", input_quotable(path));
    return STATUS_OK;
}

static enum status write_content(struct sink *sink, struct error *error)
{
    struct checkpoint *content = sink->content;
    if (sink->format == FORMAT_NPY && !npy_has_type(content->arrays->shape.type) &&
        convert_checkpoint(content, ELEMENT_F32, sink->path, error))
        return error->status;
    if (sink->format == FORMAT_NPY)
        npy_write(&sink->output, &content->arrays->shape, content->data, content->size_bytes);
    else if (sink->format == FORMAT_TEXT)
        text_write(&sink->output, &content->arrays->shape, content->data, sink->delimiter);
    else if (safetensors_save(&sink->output, content, error))
        return input_blame(sink->path, error);
    /* Committing one that has failed reports that, before any is in place. */
    if (sink->output.write_errno && output_commit(&sink->output, false, error))
        return input_blame(sink->path, error);
    return STATUS_OK;
}

enum status sinks_commit(struct error *error)
{
    for (size_t i = 0; i < sink_count; i++)
        if (write_content(&sinks[i], error))
            return error->status;
    for (size_t i = 0; i < sink_count; i++)
        if (output_commit(&sinks[i].output, false, error))
            return input_blame(sinks[i].path, error);
    return STATUS_OK;
}
