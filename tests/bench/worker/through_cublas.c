/* gemmd-bench-cublas: a client with a CUDA context, weights and pinned buffers of its own. A
 * request is a copy in, a cuBLASLt call and a copy out, on its slot's stream.
 *
 * With the argument "mps" it insists on running under MPS, and otherwise on not. */
#include <string.h>

#include "tests/bench/gpu/matmul.h"
#include "tests/bench/worker/values.h"
#include "tests/bench/worker/worker.h"

static struct slot {
    struct matmul_context context;
    struct gpu_buffer a, d;
} slots[LOAD_MOST_DEPTH];

static struct gpu_buffer weights[LOAD_WEIGHTS];
static struct matmul matmul;

static void open_slots(int count)
{
    for (struct slot *slot = slots; slot < slots + count; slot++) {
        if (slot->context.handle)
            continue;
        cudaStream_t stream;
        GPU(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        slot->context = matmul_context_open(stream);
    }
}

static void plan(const struct load *load)
{
    open_slots(load->depth);
    for (int i = 0; i < load->depth; i++) {
        gpu_reserve(&slots[i].a, load_a_size(load));
        gpu_reserve(&slots[i].d, load_d_size(load));
    }
    for (int weight = 0; weight < load_weights(load); weight++)
        gpu_reserve(&weights[weight], load_b_size(load));

    struct problem problem = {.alpha = 1};
    problem.a = (struct matrix){NULL, ELEMENT_BF16, 1, load->m, load->k, 0, load->k, 1};
    problem.b = (struct matrix){NULL, ELEMENT_BF16, 1, load->k, load->n, 0, 1, load->k};
    problem.d = (struct matrix){NULL, ELEMENT_BF16, 1, load->m, load->n, 0, load->n, 1};
    if (!matmul_init(&matmul, &slots[0].context, &problem))
        die("cuBLASLt has no algorithm for %dx%dx%d", (int)load->m, (int)load->n, (int)load->k);
}

static void forget_plan(void)
{
    matmul_fini(&matmul);
}

static void *allocate_pinned(size_t size_bytes)
{
    void *memory;
    GPU(cudaMallocHost(&memory, size_bytes));
    return memory;
}

static void release_pinned(void *memory)
{
    if (memory)
        GPU(cudaFreeHost(memory));
}

static void copy(int slot, void *to, const void *from, size_t size_bytes, enum cudaMemcpyKind kind)
{
    GPU(cudaMemcpyAsync(to, from, size_bytes, kind, slots[slot].context.stream));
}

static void wait_for(const struct station *station, int slot)
{
    (void)station;
    GPU(cudaStreamSynchronize(slots[slot].context.stream));
}

static void place(const struct station *station)
{
    const struct load *load = &station->load;
    if (load->placement == ALL_ON_HOST)
        return;
    if (load->placement == ALL_RESIDENT)
        copy(0, slots[0].a.data, station->a[0], load_a_size(load), cudaMemcpyHostToDevice);
    uint16_t *b = allocate_pinned(load_b_size(load));
    for (int weight = 0; weight < load_weights(load); weight++) {
        values_fill_b(load, weight, b);
        copy(0, weights[weight].data, b, load_b_size(load), cudaMemcpyHostToDevice);
        wait_for(station, 0);
    }
    release_pinned(b);
}

static void submit(const struct station *station, int index, int weight)
{
    const struct load *load = &station->load;
    const struct slot *slot = &slots[index];
    const bool travels = load->placement != ALL_RESIDENT;
    if (travels)
        copy(index, slot->a.data, station->a[index], load_a_size(load), cudaMemcpyHostToDevice);
    if (station->b)
        copy(index, weights[0].data, station->b, load_b_size(load), cudaMemcpyHostToDevice);
    matmul_enqueue(&matmul, &slot->context, slot->a.data, weights[weight].data, NULL, slot->d.data);
    if (travels)
        copy(index, station->d[index], slot->d.data, load_d_size(load), cudaMemcpyDeviceToHost);
}

static void fetch(const struct station *station)
{
    copy(0, station->d[0], slots[0].d.data, load_d_size(&station->load), cudaMemcpyDeviceToHost);
    wait_for(station, 0);
}

int main(int argc, char **argv)
{
    static const struct backend through_cublas = {
        .computes = true,
        .open = plan,
        .allocate = allocate_pinned,
        .release = release_pinned,
        .place = place,
        .submit = submit,
        .wait = wait_for,
        .fetch = fetch,
        .close = forget_plan,
    };
    const bool wants_mps = argc > 1 && strcmp(argv[1], "mps") == 0;
    int has_mps;
    open_slots(1);
    GPU(cudaDeviceGetAttribute(&has_mps, cudaDevAttrMpsEnabled, 0));
    if (wants_mps != (has_mps != 0))
        die("this client is %sunder MPS", has_mps ? "" : "not ");
    worker_serve(&through_cublas);
    return 0;
}
