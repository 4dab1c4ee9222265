#include "client/cli/sink.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/source.h"
#include "proto/files/npy.h"
#include "proto/files/safetensors.h"

enum format {
    FORMAT_NPY,
    FORMAT_SAFETENSORS,
    FORMAT_TEXT
};

/* Static, for the signal handler. */
static struct {
    const char *path;
    enum format format;
    char delimiter;
    struct output output;
} sink = {.output.fd = -1};

void sink_discard(void)
{
    output_discard(&sink.output);
}

static void end_by_signal(int number)
{
    sink_discard();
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

static enum status choose_format(const struct checkpoint *content, struct error *error)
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
    const char *suffix = is_standard_output(sink.path) ? ".txt" : strrchr(basename(sink.path), '.');
    if (!suffix)
        suffix = content->count == 1 ? ".npy" : ".safetensors";
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strcasecmp(suffix, known[i].suffix) == 0) {
            sink.format = known[i].format;
            sink.delimiter = known[i].delimiter;
            return STATUS_OK;
        }
    return failure(error, STATUS_INVALID, "end the name in .npy, .safetensors, .csv, .tsv or .txt");
}

static enum status check_fit(const struct checkpoint *content, struct error *error)
{
    if (sink.path[0] == '@')
        return failure(error, STATUS_INVALID,
                       "the output is a file; 'gemmctl put' can then store it");
    if (sink.format != FORMAT_SAFETENSORS && content->count != 1)
        return failure(error, STATUS_INVALID,
                       "this format holds one tensor, and the set has %zu; write .safetensors, or "
                       "pick one with SET:TENSOR",
                       content->count);
    if (sink.format == FORMAT_TEXT && content->arrays->shape.rank > 2)
        return failure(error, STATUS_INVALID,
                       "text holds 2 dimensions, not %d; write .npy or .safetensors",
                       content->arrays->shape.rank);
    return STATUS_OK;
}

enum status sink_open(const char *path, const struct checkpoint *content, struct error *error)
{
    sink.path = path;
    if (choose_format(content, error) || check_fit(content, error))
        return input_blame(path, error);
    if (is_standard_output(path)) {
        sink.output.fd = dup(STDOUT_FILENO);
        return STATUS_OK;
    }
    catch_signals();
    return output_open(&sink.output, path, 0666, error) ? input_blame(path, error) : STATUS_OK;
}

static enum status write_npy(struct checkpoint *content, struct error *error)
{
    if (!npy_has_type(content->arrays->shape.type) && source_convert(content, ELEMENT_F32, error))
        return error->status;
    npy_write(&sink.output, &content->arrays->shape, content->data, content->size_bytes);
    return STATUS_OK;
}

enum status sink_commit(struct checkpoint *content, struct error *error)
{
    enum status status = STATUS_OK;
    if (sink.format == FORMAT_NPY)
        status = write_npy(content, error);
    else if (sink.format == FORMAT_SAFETENSORS)
        status = safetensors_save(&sink.output, content, error);
    else
        text_write(&sink.output, &content->arrays->shape, content->data, sink.delimiter);
    if (status || output_commit(&sink.output, false, error))
        return input_blame(sink.path, error);
    return STATUS_OK;
}
