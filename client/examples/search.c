/* A search of a resident corpus. For each query the daemon gives the vectors with the largest inner
 * products, and this program checks them against its own scan. */
#include <gemmd.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    VECTORS = 20000,
    WIDTH = 64,
    QUERIES = 4,
    BEST = 10
};

static float corpus[VECTORS][WIDTH];

static void check(gemmd_status status)
{
    if (status != GEMMD_OK) {
        fprintf(stderr, "search: %s\n", gemmd_error());
        exit(1);
    }
}

/* Small whole numbers, so that every score is exact. */
static void fill_corpus(void)
{
    uint32_t state = 1;
    for (int id = 0; id < VECTORS; id++) {
        for (int i = 0; i < WIDTH; i++) {
            state = state * 1664525 + 1013904223;
            corpus[id][i] = (float)(state >> 29) - 4;
        }
    }
}

static gemmd_view put_corpus(gemmd *gpu)
{
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_F32;
    array.rank = 2;
    array.shape = (int64_t[]){VECTORS, WIDTH};
    array.data = corpus;
    check(gemmd_set_put(gpu, "example-corpus", &array, 1, GEMMD_IF_ABSENT, NULL, NULL));

    gemmd_tensor tensor;
    gemmd_view view;
    check(gemmd_tensor_open(gpu, "example-corpus", &tensor));
    check(gemmd_tensor_view(gpu, tensor, &view));
    return view;
}

/* Ties go to the lower id, as in the daemon. */
static int count_right(const float *query, const float *scores, const int64_t *ids)
{
    static int own[VECTORS];
    for (int id = 0; id < VECTORS; id++) {
        own[id] = 0;
        for (int i = 0; i < WIDTH; i++)
            own[id] += (int)(query[i] * corpus[id][i]);
    }
    int count = 0;
    for (int place = 0; place < BEST; place++) {
        int best = 0;
        for (int id = 1; id < VECTORS; id++)
            best = own[id] > own[best] ? id : best;
        count += ids[place] == best && scores[place] == (float)own[best];
        own[best] = INT_MIN;
    }
    return count;
}

int main(void)
{
    static float scores[QUERIES][BEST];
    static int64_t ids[QUERIES][BEST];
    fill_corpus();

    gemmd *gpu;
    check(gemmd_connect(NULL, &gpu));
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = gemmd_matrix(GEMMD_F32, QUERIES, WIDTH, corpus); /* Its first vectors. */
    problem.b = gemmd_transpose(put_corpus(gpu));
    problem.d = gemmd_matrix(GEMMD_F32, QUERIES, BEST, scores);
    const gemmd_view found = gemmd_matrix(GEMMD_INT64, QUERIES, BEST, ids);
    check(gemmd_topk(gpu, &problem, &found, 0, NULL));
    gemmd_close(gpu);

    int count = 0;
    for (int query = 0; query < QUERIES; query++)
        count += count_right(corpus[query], scores[query], ids[query]);
    printf("The best %d of %d vectors, for %d queries: %d of %d are right\n", BEST, VECTORS,
           QUERIES, count, QUERIES * BEST);
    return count != QUERIES * BEST;
}
