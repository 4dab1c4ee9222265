#include "client/cli/commands/commands.h"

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
            "A matrix is a .npy file, delimited text, FILE.safetensors[:TENSOR], FILE.npz[:NAME],\n"
            "or @NAME for a tensor in the daemon. A VECTOR is any of those, or numbers such as\n"
            "3,0,5. D's name gives its format: .npy, .safetensors, .csv, .tsv, .txt, or - to\n"
            "print it.\n\n"
            "Examples:\n"
            "  gemmctl matmul a.csv b.csv -o -\n"
            "  gemmctl matmul x.npy w.npy --dtype bf16 --out-dtype f32 -o y.npy\n"
            "  gemmctl matmul x.npy @bert:fc.weight --transpose-b --bias @bert:fc.bias -o y.npy\n"
            "  gemmctl matmul x.npy @awq:fc.qweight --transpose-b --dtype f16 -o y.npy\n"
            "  gemmctl matmul tokens.npy @experts --sizes 3,0,5 -o y.npy\n"
            "  gemmctl matmul tokens.npy dy.npy --transpose-a --ragged k --sizes 3,0,5 -o dw.npy\n",
        .least_operands = 2,
        .most_operands = 2,
        .flags = FLAGS(FLAG_OUTPUT, FLAG_SIZES) | TEXT_FLAGS | CONNECTION_FLAGS,
        .required_flags = FLAG(FLAG_OUTPUT),
        .run = command_matmul,
    },
    {
        .name = "topk",
        .operands = "QUERIES CORPUS -k N -o IDS",
        .summary = "find each query's best vectors in a corpus",
        .details =
            "Both have a row for each vector, and are named as for matmul: A is the queries,\n"
            "and B the corpus, transposed. A score is alpha * (A B) * scales + bias. IDS gets\n"
            "the numbers of the corpus's rows, from 0, best first. Ties go to the lower one.\n\n"
            "Examples:\n"
            "  gemmctl topk queries.npy corpus.npy -k 5 -o -\n"
            "  gemmctl topk queries.npy @docs --dtype f16 -k 10 -o ids.npy --values scores.npy\n",
        .least_operands = 2,
        .most_operands = 2,
        .flags = FLAGS(FLAG_OUTPUT, FLAG_DTYPE) | FLAG(FLAG_ALPHA) |
                 FLAGS(FLAG_BIAS, FLAG_SCALE_B) | FLAG(FLAG_TF32) | FLAGS(FLAG_K, FLAG_SMALLEST) |
                 TEXT_FLAGS | CONNECTION_FLAGS,
        .required_flags = FLAG(FLAG_OUTPUT) | FLAG(FLAG_K),
        .run = command_topk,
    },
    {
        .name = "put",
        .operands = "SET FILE",
        .summary = "store a matrix or a checkpoint in the daemon, replacing SET whole",
        .details =
            "FILE is a .npy file, delimited text, FILE.safetensors[:TENSOR], FILE.npz[:NAME],\n"
            "the index of a sharded checkpoint, or a model's folder.\n\n"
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
        .name = "append",
        .operands = "NAME FILE",
        .summary = "add rows to a set's tensors, as a new version",
        .details =
            "NAME is [TENANT/]SET, or SET:TENSOR for a FILE with one tensor. FILE is as for\n"
            "put. A set that does not exist is made. With --publish, one that exists must be\n"
            "published already.\n\n"
            "Examples:\n"
            "  gemmctl append corpus monday.npy\n"
            "  gemmctl append --dtype f16 docs:vectors monday.csv\n",
        .least_operands = 2,
        .most_operands = 2,
        .flags = FLAG(FLAG_DTYPE) | FLAG(FLAG_PUBLISH) | TEXT_FLAGS | CONNECTION_FLAGS,
        .run = command_append,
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
        .flags = FLAG(FLAG_JSON) | CONNECTION_FLAGS,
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
        .name = "load",
        .operands = "SET PATH",
        .summary = "have the daemon read a checkpoint, and publish it as system/SET",
        .details =
            "For administrators. PATH is on the daemon's host, and the daemon's user must be\n"
            "able to read it. The set lasts until the daemon stops.\n"
            "\n"
            "Example:\n"
            "  gemmctl load qwen /srv/models/qwen3-30b\n",
        .least_operands = 2,
        .most_operands = 2,
        .flags = CONNECTION_FLAGS,
        .run = command_load,
    },
    {
        .name = "unload",
        .operands = "SET",
        .summary = "remove a set of system; programs that have it open keep it",
        .details = "For administrators.\n"
                   "\n"
                   "Example:\n"
                   "  gemmctl unload qwen\n",
        .least_operands = 1,
        .most_operands = 1,
        .flags = CONNECTION_FLAGS,
        .run = command_unload,
    },
    {
        .name = "warm",
        .operands = "SET",
        .summary = "copy a set to every device now",
        .details = "For the set's tenant, and administrators.\n"
                   "\n"
                   "Example:\n"
                   "  gemmctl warm system/qwen\n",
        .least_operands = 1,
        .most_operands = 1,
        .flags = CONNECTION_FLAGS,
        .run = command_warm,
    },
    {
        .name = "sessions",
        .operands = "",
        .summary = "list the connected clients, and what each holds",
        .details = "Only an administrator sees other tenants.\n"
                   "\n"
                   "Example:\n"
                   "  gemmctl sessions --json\n",
        .flags = FLAG(FLAG_JSON) | CONNECTION_FLAGS,
        .run = command_sessions,
    },
    {
        .name = "end",
        .operands = "SESSION",
        .summary = "end a client's session, and free all that it holds",
        .details = "For administrators. The client may connect again.\n"
                   "\n"
                   "Example:\n"
                   "  gemmctl end 17\n",
        .least_operands = 1,
        .most_operands = 1,
        .flags = CONNECTION_FLAGS,
        .run = command_end,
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
