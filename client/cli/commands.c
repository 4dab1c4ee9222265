#include "client/cli/commands.h"

const struct command commands[] = {
    {
        .name = "ping",
        .operands = "",
        .summary = "check that the daemon answers, and say what it runs on",
        .details =
            "Example:\n"
            "  gemmctl ping --endpoint tcp://HOST:PORT --key-file me.key --server-key \"$KEY\"\n",
        .flags = CONNECTION_FLAGS,
        .run = command_ping,
    },
    {
        .name = "matmul",
        .operands = "A B -o D",
        .summary = "multiply two matrices",
        .details =
            "D = activation(alpha * (A B) * scales + beta * C + bias)\n\n"
            "A matrix is a .npy file, delimited text, FILE.safetensors[:TENSOR], or @NAME for a\n"
            "tensor in the daemon. A VECTOR is any of those, or numbers such as 3,0,5. D's name\n"
            "gives its format: .npy, .safetensors, .csv, .tsv, .txt, or - to print it.\n\n"
            "Examples:\n"
            "  gemmctl matmul a.csv b.csv -o -\n"
            "  gemmctl matmul x.npy w.npy --dtype bf16 --out-dtype f32 -o y.npy\n"
            "  gemmctl matmul x.npy @bert:fc.weight --transpose-b --bias @bert:fc.bias -o y.npy\n"
            "  gemmctl matmul tokens.npy @experts --sizes 3,0,5 -o y.npy\n"
            "  gemmctl matmul tokens.npy dy.npy --transpose-a --ragged k --sizes 3,0,5 -o dw.npy\n",
        .least_operands = 2,
        .most_operands = 2,
        .flags = FLAGS(FLAG_OUTPUT, FLAG_SIZES) | TEXT_FLAGS | CONNECTION_FLAGS,
        .required_flags = FLAG(FLAG_OUTPUT),
        .run = command_matmul,
    },
    {
        .name = "put",
        .operands = "SET FILE",
        .summary = "store a matrix or a checkpoint in the daemon, replacing SET whole",
        .details =
            "FILE is a .npy file, delimited text, FILE.safetensors[:TENSOR], the index of a\n"
            "sharded checkpoint, or a folder with a checkpoint.\n\n"
            "Examples:\n"
            "  gemmctl put fc1 weights.npy\n"
            "  gemmctl put --publish --dtype bf16 bert models/bert/\n",
        .least_operands = 2,
        .most_operands = 2,
        .flags =
            FLAG(FLAG_DTYPE) | FLAGS(FLAG_PUBLISH, FLAG_IF_ABSENT) | TEXT_FLAGS | CONNECTION_FLAGS,
        .run = command_put,
    },
    {
        .name = "get",
        .operands = "NAME -o FILE",
        .summary = "fetch a set, or one tensor of it",
        .details =
            "NAME is [TENANT/]SET[:TENSOR]. FILE's name gives its format: .npy, .safetensors,\n"
            ".csv, .tsv, .txt, or - to print it. Several tensors need .safetensors.\n\n"
            "Examples:\n"
            "  gemmctl get bert -o bert.safetensors\n"
            "  gemmctl get system/bert:fc.weight -o w.npy\n",
        .least_operands = 1,
        .most_operands = 1,
        .flags = FLAG(FLAG_OUTPUT) | CONNECTION_FLAGS,
        .required_flags = FLAG(FLAG_OUTPUT),
        .run = command_get,
    },
    {
        .name = "ls",
        .operands = "[SET]",
        .summary = "list the sets that you may read, or the tensors of one",
        .details = "Example:\n  gemmctl ls system/bert\n",
        .most_operands = 1,
        .flags = CONNECTION_FLAGS,
        .run = command_ls,
    },
    {
        .name = "rm",
        .operands = "SET",
        .summary = "remove a set; programs that have it open keep it",
        .details = "Example:\n  gemmctl rm fc1\n",
        .least_operands = 1,
        .most_operands = 1,
        .flags = CONNECTION_FLAGS,
        .run = command_rm,
    },
    {
        .name = "stats",
        .operands = "",
        .summary = "print the daemon's counters",
        .details = "Example:\n  gemmctl stats --json | jq .launches\n",
        .flags = FLAG(FLAG_JSON) | CONNECTION_FLAGS,
        .run = command_stats,
    },
    {
        .name = "top",
        .operands = "",
        .summary = "watch the load of each device and tenant",
        .details = "On a terminal it runs until Ctrl-C. Elsewhere it prints one table.\n\n"
                   "Example:\n  gemmctl top --interval 5 --count 12 > minute.txt\n",
        .flags = FLAGS(FLAG_INTERVAL, FLAG_COUNT) | CONNECTION_FLAGS,
        .run = command_top,
    },
    {
        .name = "keygen",
        .operands = "[FILE]",
        .summary = "make a key pair for tcp",
        .details =
            "Writes the secret key to FILE (default gemmd.key), which must not exist yet, and\n"
            "prints the public key.\n\n"
            "Example:\n  gemmctl keygen me.key > me.pub\n",
        .most_operands = 1,
        .run = command_keygen,
    },
    {0},
};
