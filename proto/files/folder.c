#include "proto/files/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define CONFIG "config.json"
#define WEIGHTS_KEY "transformers_weights"

enum {
    CONFIG_LIMIT_BYTES = 64 << 20
};

/* Links are followed, as a snapshot of the hub holds nothing else. */
static bool has_file(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat info;
    return !input_join(folder, name, path, &(struct error){0}) && stat(path, &info) == 0 &&
           S_ISREG(info.st_mode);
}

/* Python writes Infinity into some configs, which is not JSON. So a config is parsed only if it
 * mentions the key. */
static enum status parse_config(const char *text, char name[PATH_MAX], struct error *error)
{
    if (!strstr(text, "\"" WEIGHTS_KEY "\""))
        return STATUS_OK;
    json_error_t cause;
    json_t *config = json_loads(text, JSON_DECODE_INT_AS_REAL, &cause);
    if (!config)
        return failure(error, STATUS_INVALID, "line %d is not JSON: %s", cause.line,
                       input_quotable(cause.text));
    const char *named = json_string_value(json_object_get(config, WEIGHTS_KEY));
    snprintf(name, PATH_MAX, "%s", named ? named : "");
    json_decref(config);
    return STATUS_OK;
}

/* Leaves `name` empty unless the config names a file. */
static enum status find_in_config(const char *folder, char name[PATH_MAX], struct error *error)
{
    char path[PATH_MAX], *text = NULL;
    struct input input;
    if (!has_file(folder, CONFIG))
        return STATUS_OK;
    if (input_join(folder, CONFIG, path, error) || input_open(&input, path, error))
        return input_blame(CONFIG, error);
    const bool failed = input.size_bytes <= CONFIG_LIMIT_BYTES &&
                        (input_read_text(&input, 0, input.size_bytes, &text, error) ||
                         parse_config(text, name, error));
    free(text);
    input_close(&input);
    return failed ? input_blame(CONFIG, error) : STATUS_OK;
}

/* In the order in which from_pretrained looks. It takes a variant, such as model.fp16.safetensors,
 * only when asked. */
static enum status find_standard(const char *folder, char name[PATH_MAX], struct error *error)
{
    static const char *const names[] = {"model.safetensors", "model.safetensors.index.json",
                                        "pytorch_model.bin", "pytorch_model.bin.index.json"};
    for (size_t i = 0; i < sizeof names / sizeof *names && !name[0]; i++)
        if (has_file(folder, names[i]))
            snprintf(name, PATH_MAX, "%s", names[i]);
    if (name[0] && !strstr(name, ".safetensors"))
        return failure(error, STATUS_UNSUPPORTED,
                       "the model is in %s, as a Python pickle; save it as safetensors, or name "
                       "the file to use",
                       name);
    return STATUS_OK;
}

/* Counts the matches, and gives the name of one. */
static int count_matches(DIR *entries, const char *pattern, char name[PATH_MAX])
{
    int count = 0;
    rewinddir(entries);
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0 && ++count)
            snprintf(name, PATH_MAX, "%s", entry->d_name);
    return count;
}

static enum status find_only(const char *folder, char name[PATH_MAX], struct error *error)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return failure(error, STATUS_STORAGE, "cannot read: %s", strerror(errno));
    const int indexes = count_matches(entries, "*.safetensors.index*.json", name);
    const int files = indexes ? 0 : count_matches(entries, "*.safetensors", name);
    closedir(entries);
    if (indexes + files == 0)
        return failure(error, STATUS_NOT_FOUND, "the folder has no .safetensors file%s",
                       has_file(folder, "refs/main") ? "; name one of its snapshots" : "");
    if (indexes + files > 1)
        return failure(error, STATUS_INVALID, "the folder has %d %s; name the one to use",
                       indexes + files, indexes ? "indexes" : ".safetensors files and no index");
    if (files && fnmatch("*-[0-9]*-of-[0-9]*", name, 0) == 0 &&
        fnmatch("*-of-00001.*", name, 0) != 0)
        return failure(error, STATUS_INVALID, "the folder has the shard %s but no index",
                       input_quotable(name));
    return STATUS_OK;
}

enum status folder_find_weights(const char *folder, warning_function *warn, char path[PATH_MAX],
                                struct error *error)
{
    char name[PATH_MAX] = "";
    if (find_in_config(folder, name, error) || (!name[0] && find_standard(folder, name, error)) ||
        (!name[0] && find_only(folder, name, error)))
        return error->status;
    if (input_join(folder, name, path, error))
        return input_blame(name, error);
    if (has_file(folder, "adapter_config.json"))
        input_warn(warn, folder,
                   "transformers would apply this folder's adapter to its base model, but only %s "
                   "is read",
                   input_quotable(name));
    return STATUS_OK;
}
