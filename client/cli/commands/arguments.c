#include "client/cli/commands/arguments.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/numeral.h"

enum value {
    VALUE_NONE,
    VALUE_TEXT,
    VALUE_REAL,
    VALUE_SECONDS,
    VALUE_COUNT,
    VALUE_SIDES,
    VALUE_TYPE,
    VALUE_WORD,
};

struct word {
    const char *text;
    int meaning;
};

static const struct word activations[] = {{"none", GEMMD_NO_ACTIVATION},
                                          {"relu", GEMMD_RELU},
                                          {"gelu", GEMMD_GELU},
                                          {"gelu_tanh", GEMMD_GELU_TANH},
                                          {"silu", GEMMD_SILU},
                                          {"quick_gelu", GEMMD_QUICK_GELU},
                                          {0}};
static const struct word formats[] = {
    {"fp8", GEMMD_FORMAT_FP8},         {"int8", GEMMD_FORMAT_INT8},
    {"mxfp4", GEMMD_FORMAT_MXFP4},     {"nvfp4", GEMMD_FORMAT_NVFP4},
    {"int4", GEMMD_FORMAT_INT4},       {"gptq", GEMMD_FORMAT_GPTQ},
    {"gptq_v2", GEMMD_FORMAT_GPTQ_V2}, {"awq", GEMMD_FORMAT_AWQ},
    {"none", GEMMD_NO_FORMAT},         {0}};
static const struct word ragged_sides[] = {{"m", GEMMD_RAGGED_M}, {"k", GEMMD_RAGGED_K}, {0}};
static const struct word delimiters[] = {{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'},
                                         {"space", ' '}, {"pipe", '|'},      {0}};
static const struct word decimals[] = {{"point", '.'}, {"comma", ','}, {0}};

// clang-format off
static const struct definition {
    const char *name, *value_name, *help;
    enum value value;
    char letter;
    const struct word *words;
} table[FLAG_END] = {
    [FLAG_OUTPUT] = {"output", "FILE", "where to write", VALUE_TEXT, .letter = 'o'},
    [FLAG_DTYPE] = {"dtype", "TYPE", "convert to f16, bf16, f32, f64, e4m3, e5m2 or int8", .value = VALUE_TYPE},
    [FLAG_OUT_DTYPE] = {"out-dtype", "TYPE", "the type of D", .value = VALUE_TYPE},
    [FLAG_TRANSPOSE_A] = {"transpose-a", "", .help = "A is stored as k x m"},
    [FLAG_TRANSPOSE_B] = {"transpose-b", "", .help = "B is stored as n x k, as PyTorch's weights are"},
    [FLAG_ALPHA] = {"alpha", "X", "multiply the product by X", .value = VALUE_REAL},
    [FLAG_ADD] = {"add", "C", "add the matrix C", VALUE_TEXT, .letter = 'c'},
    [FLAG_BETA] = {"beta", "X", "multiply C by X (default 1)", .value = VALUE_REAL},
    [FLAG_BIAS] = {"bias", "VECTOR", "add one value to each column", .value = VALUE_TEXT},
    [FLAG_SCALE_A] = {"scale-a", "VECTOR", "one scale, or one for each row of A", .value = VALUE_TEXT},
    [FLAG_SCALE_B] = {"scale-b", "VECTOR", "one scale, or one for each column of B", .value = VALUE_TEXT},
    [FLAG_ACTIVATION] = {"activation", "NAME", "one of", VALUE_WORD, .words = activations},
    [FLAG_TF32] = {"tf32", "", .help = "let f32 inputs be cut to tf32, for speed"},
    [FLAG_FORMAT] = {"format", "NAME", "B's:", VALUE_WORD, .words = formats},
    [FLAG_BLOCK] = {"block", "ROWSxCOLS", "the values of a quantised B that share a scale, such as 1x96", .value = VALUE_SIDES},
    [FLAG_RAGGED] = {"ragged", "SIDE", "what --sizes cuts (default m):", VALUE_WORD, .words = ragged_sides},
    [FLAG_SIZES] = {"sizes", "VECTOR", "the group sizes of a ragged product", .value = VALUE_TEXT},
    [FLAG_K] = {"k", "N", "how many to find for each query", VALUE_COUNT, .letter = 'k'},
    [FLAG_VALUES] = {"values", "FILE", "where to write their scores", .value = VALUE_TEXT},
    [FLAG_SMALLEST] = {"smallest", "", .help = "the best scores are the smallest"},
    [FLAG_PUBLISH] = {"publish", "", .help = "let every tenant read the set"},
    [FLAG_IF_ABSENT] = {"if-absent", "", .help = "keep a set that already has the name"},
    [FLAG_JSON] = {"json", "", .help = "print everything, as JSON"},
    [FLAG_INTERVAL] = {"interval", "SECONDS", "between samples (default 1)", .value = VALUE_SECONDS},
    [FLAG_COUNT] = {"count", "N", "stop after N tables; 0 never stops", VALUE_COUNT, .letter = 'n'},
    [FLAG_DELIMITER] = {"delimiter", "[FILE=]NAME", "one of", VALUE_WORD, .words = delimiters},
    [FLAG_DECIMAL] = {"decimal", "[FILE=]MARK", "one of", VALUE_WORD, .words = decimals},
    [FLAG_SKIP_LINES] = {"skip-lines", "[FILE=]N", "drop the first N lines", .value = VALUE_COUNT},
    [FLAG_SKIP_COLUMNS] = {"skip-columns", "[FILE=]N", "drop the first N columns", .value = VALUE_COUNT},
    [FLAG_ENDPOINT] = {"endpoint", "ENDPOINT", "ipc://PATH or tcp://HOST:PORT (GEMMD_ENDPOINT)", VALUE_TEXT, .letter = 'e'},
    [FLAG_KEY_FILE] = {"key-file", "FILE", "this client's secret key (GEMMD_KEY_FILE)", .value = VALUE_TEXT},
    [FLAG_SERVER_KEY] = {"server-key", "KEY", "the daemon's public key (GEMMD_SERVER_KEY)", .value = VALUE_TEXT},
    [FLAG_TIMEOUT] = {"timeout", "SECONDS", "how long the daemon may be silent (GEMMD_TIMEOUT)", .value = VALUE_SECONDS},
    [FLAG_DEVICE] = {"device", "INDEX", "which of its devices (default: the least loaded)", .value = VALUE_COUNT},
    [FLAG_HELP] = {"help", "", "print the help", .letter = 'h'},
    [FLAG_VERSION] = {"version", "", .help = "print the release"},
};
// clang-format on

enum {
    FIRST_CODE = 256, /* Of getopt's, past the letters. */
    LIST_BYTES = 160,
    LONGEST_SECONDS = 1000000,
};

const char *flag_name(enum flag flag)
{
    return table[flag].name;
}

/* The words that a flag takes, with a space before each. */
static const char *list_words(const struct definition *definition, char list[LIST_BYTES])
{
    char *end = stpcpy(list, "");
    for (const struct word *word = definition->words; word && word->text; word++)
        end += sprintf(end, "%s %s", end > list ? "," : "", word->text);
    return list;
}

void flags_print_help(uint64_t flags)
{
    for (enum flag flag = 0; flag < FLAG_END; flag++) {
        const struct definition *definition = &table[flag];
        char letter[] = {'-', definition->letter, ',', '\0'}, list[LIST_BYTES];
        if (flags & FLAG(flag))
            printf("  %3s --%s %-*s %s%s\n", definition->letter ? letter : "", definition->name,
                   22 - (int)strlen(definition->name), definition->value_name, definition->help,
                   list_words(definition, list));
    }
}

static bool parse_word(const struct word *words, struct setting *setting)
{
    for (const struct word *word = words; word->text; word++) {
        const char character[] = {(char)word->meaning, '\0'};
        if (strcmp(setting->text, word->text) == 0 ||
            (word->meaning >= '\t' && strcmp(setting->text, character) == 0)) {
            setting->number = word->meaning;
            return true;
        }
    }
    return false;
}

static bool parse_sides(const char *text, int64_t *rows, int64_t *cols)
{
    char *end;
    *rows = strtoll(text, &end, 10);
    if (*end != 'x')
        return false;
    *cols = strtoll(end + 1, &end, 10);
    return !*end && *rows > 0 && *cols > 0;
}

/* NULL, or what the value should have been. */
static const char *parse_value(const struct definition *definition, struct setting *setting)
{
    const bool parsed = numeral_is_all(numeral_real(setting->text, &setting->number));
    const double number = setting->number;
    const bool real = parsed && isfinite(number);
    switch (definition->value) {
    case VALUE_REAL:
        return real ? NULL : "a number";
    case VALUE_SECONDS:
        return real && number >= 0.001 && number <= LONGEST_SECONDS ? NULL
                                                                    : "seconds, from 0.001 to 1e6";
    case VALUE_COUNT:
        return real && number >= 0 && number <= INT_MAX && number == floor(number)
                   ? NULL
                   : "a whole number";
    case VALUE_SIDES:
        return parse_sides(setting->text, &(int64_t){0}, &(int64_t){0}) ? NULL
                                                                        : "two sides, such as 1x96";
    case VALUE_TYPE:
        setting->number = element_parse(setting->text);
        return setting->number != ELEMENT_NONE
                   ? NULL
                   : "a type: f16, bf16, f32, f64, e4m3, e5m2, int8, int32...";
    case VALUE_WORD:
        return parse_word(definition->words, setting) ? NULL : "one of";
    case VALUE_TEXT:
        return setting->text[0] ? NULL : "a value";
    default:
        return NULL;
    }
}

static const struct setting *find(const struct arguments *arguments, enum flag flag,
                                  const char *file)
{
    for (size_t i = 0; i < arguments->setting_count; i++) {
        const struct setting *setting = &arguments->settings[i];
        if (setting->flag == flag &&
            (file && setting->file ? strcmp(file, setting->file) == 0 : file == setting->file))
            return setting;
    }
    return NULL;
}

static enum status add_setting(struct arguments *arguments, enum flag flag, char *text,
                               struct error *error)
{
    struct setting setting = {.flag = flag, .text = text ? text : ""};
    char *equals = text && (FLAG(flag) & TEXT_FLAGS) ? strrchr(text, '=') : NULL;
    if (equals) {
        *equals = '\0';
        setting = (struct setting){.flag = flag, .file = text, .text = equals + 1};
    }
    char list[LIST_BYTES];
    const char *expected = parse_value(&table[flag], &setting);
    if (expected)
        return failure(error, STATUS_INVALID, "--%s is '%s', but it takes %s%s", table[flag].name,
                       input_quotable(setting.text), expected, list_words(&table[flag], list));
    if (find(arguments, flag, setting.file))
        return failure(error, STATUS_INVALID, "--%s is given twice", table[flag].name);
    if (arguments->setting_count == sizeof arguments->settings / sizeof setting)
        return failure(error, STATUS_INVALID, "too many options");
    arguments->settings[arguments->setting_count++] = setting;
    return STATUS_OK;
}

static enum flag flag_of(int code)
{
    enum flag flag = 0;
    while (flag < FLAG_END && code != FIRST_CODE + (int)flag && code != table[flag].letter)
        flag++;
    return flag;
}

enum status arguments_parse(struct arguments *arguments, int count, char **words,
                            struct error *error)
{
    struct option options[FLAG_END + 1] = {0};
    char letters[2 * FLAG_END] = ":", *end = letters + 1;
    for (enum flag flag = 0; flag < FLAG_END; flag++) {
        const bool valued = table[flag].value != VALUE_NONE;
        options[flag] = (struct option){table[flag].name, valued, NULL, FIRST_CODE + (int)flag};
        if (table[flag].letter)
            end += sprintf(end, "%c%s", table[flag].letter, valued ? ":" : "");
    }
    *arguments = (struct arguments){0};
    for (int code; (code = getopt_long(count, words, letters, options, NULL)) != -1;) {
        if (code == '?' && optopt > 0 && optopt < FIRST_CODE)
            return failure(error, STATUS_INVALID, "-%c is not an option", optopt);
        if (flag_of(code) == FLAG_END)
            return failure(error, STATUS_INVALID, "%s %s", input_quotable(words[optind - 1]),
                           code == ':' ? "needs a value" : "is not an option");
        if (add_setting(arguments, flag_of(code), optarg, error))
            return STATUS_INVALID;
    }
    arguments->operands = words + optind;
    arguments->operand_count = count - optind;
    return STATUS_OK;
}

const char *arguments_text(const struct arguments *arguments, enum flag flag)
{
    const struct setting *setting = find(arguments, flag, NULL);
    return setting ? setting->text : NULL;
}

double arguments_number(const struct arguments *arguments, enum flag flag, double fallback)
{
    const struct setting *setting = find(arguments, flag, NULL);
    return setting ? setting->number : fallback;
}

void arguments_block(const struct arguments *arguments, int64_t *rows, int64_t *cols)
{
    const char *text = arguments_text(arguments, FLAG_BLOCK);
    if (text)
        parse_sides(text, rows, cols);
}

static int text_option(const struct arguments *arguments, enum flag flag, const char *file)
{
    const struct setting *setting = find(arguments, flag, file);
    return (int)(setting ? setting->number : arguments_number(arguments, flag, TEXT_DETECT));
}

struct text_options arguments_text_options(const struct arguments *arguments, const char *file)
{
    return (struct text_options){
        .file = input_quotable(file),
        .delimiter = text_option(arguments, FLAG_DELIMITER, file),
        .decimal = text_option(arguments, FLAG_DECIMAL, file),
        .skip_lines = text_option(arguments, FLAG_SKIP_LINES, file),
        .skip_columns = text_option(arguments, FLAG_SKIP_COLUMNS, file),
    };
}
