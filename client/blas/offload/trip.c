/* The inputs go up in pieces, the daemon multiplies, and the product comes down in pieces. A worker
 * talks to the daemon, one errand at a time. The calling thread meanwhile fills or empties the
 * other tray, or checks the range of the operands. So the program's memory is touched only while
 * that thread is in the call.
 *
 * After a failure no more errands are sent, but for the one that releases the berth. */
#include "client/blas/offload/trip.h"

#include <stdlib.h>
#include <sys/param.h>

#include "client/blas/offload/bands.h"
#include "client/blas/offload/workers.h"
#include "client/blas/product/range.h"

/* On the heap, since a signal handler may jump out of the call while a worker has it. */
struct trip {
    struct errand errand;
    void (*task)(struct trip *trip); /* NULL while no errand is out. */
    const struct courier *courier;
    struct cargo cargo;
    struct berth berth;
    struct piece piece;
    enum reach reach;
    enum status status;
    struct error error;
};

/* The index'th piece of a part of the tensor, on its tray. */
static struct piece piece_of(const struct trip *trip, struct span part, size_t index)
{
    const size_t first = part.first + index * TRAY_BYTES;
    return (struct piece){{first, MIN(first + TRAY_BYTES, part.end)},
                          trip->berth.trays.data + index % TRAYS * TRAY_BYTES};
}

static size_t count_pieces(struct span part)
{
    return howmany(part.end - part.first, TRAY_BYTES);
}

/* ---- On a worker */

static void find_reach(struct trip *trip)
{
    trip->status = trip->courier->find_reach(&trip->reach, &trip->error);
}

static void open_berth(struct trip *trip)
{
    trip->status = trip->courier->open(&trip->cargo, &trip->berth, &trip->error);
}

static void write_piece(struct trip *trip)
{
    trip->status = trip->courier->write(&trip->berth, trip->piece, &trip->error);
}

static void read_piece(struct trip *trip)
{
    trip->status = trip->courier->read(&trip->berth, trip->piece, &trip->error);
}

/* Writes the last piece, multiplies and reads the first, since each errand costs two wakings. */
static void turn_round(struct trip *trip)
{
    write_piece(trip);
    if (!trip->status)
        trip->status = trip->courier->multiply(&trip->berth, &trip->cargo, &trip->error);
    trip->piece = piece_of(trip, trip->cargo.product, 0);
    if (!trip->status)
        read_piece(trip);
}

static void release_berth(struct trip *trip)
{
    trip->courier->release(&trip->berth, trip->status);
}

static void run_task(struct errand *errand)
{
    struct trip *trip = container_of(errand, struct trip, errand);
    trip->task(trip);
}

/* ---- On the calling thread */

static void begin(struct trip *trip, void (*task)(struct trip *))
{
    trip->task = task;
    workers_send(&trip->errand);
}

/* Waits for the errand that is out, if one is. Gives whether all has gone well. */
static bool settle(struct trip *trip)
{
    if (trip->task)
        workers_wait(&trip->errand);
    trip->task = NULL;
    return !trip->status;
}

/* It leaves the product under way. */
static void send_inputs(struct trip *trip)
{
    const struct span inputs = {0, trip->cargo.b.end};
    const size_t count = count_pieces(inputs);
    for (size_t i = 0; i < count; i++) {
        const struct piece piece = piece_of(trip, inputs, i);
        cargo_pack(&trip->cargo, piece, bands_run);
        if (!settle(trip))
            return;
        trip->piece = piece;
        begin(trip, i + 1 < count ? write_piece : turn_round);
    }
}

static bool fetch_product(struct trip *trip, const struct sheet *to, double _Complex alpha,
                          double _Complex beta)
{
    const struct span product = trip->cargo.product;
    const size_t count = count_pieces(product);
    for (size_t i = 0; i < count && settle(trip); i++) {
        struct piece piece = trip->piece;
        if (i + 1 < count) {
            trip->piece = piece_of(trip, product, i + 1);
            begin(trip, read_piece);
        }
        piece.span.first -= product.first;
        piece.span.end -= product.first;
        sheet_blend(to, piece, alpha, beta, bands_run);
    }
    return settle(trip);
}

/* After a failure the local BLAS needs the old C, so one that is read changes only when the whole
 * product is here. */
static bool deliver(struct trip *trip)
{
    const struct gemm *gemm = &trip->cargo.gemm;
    const struct sheet c = sheet_of_c(gemm);
    if (gemm->beta == 0 || count_pieces(trip->cargo.product) == 1)
        return fetch_product(trip, &c, gemm->alpha, gemm->beta);
    const size_t size_bytes = sheet_packed_bytes(&c);
    struct sheet second = c;
    second.pitch_bytes = c.row_bytes;
    if (!(second.data = malloc(size_bytes))) {
        trip->status = failure(&trip->error, STATUS_NO_MEMORY,
                               "there is no memory for a second C, of %zu bytes", size_bytes);
        return false;
    }
    const bool has_arrived = fetch_product(trip, &second, 1, 0);
    if (has_arrived)
        sheet_blend(&c, (struct piece){{0, size_bytes}, second.data}, gemm->alpha, gemm->beta,
                    bands_run);
    free(second.data);
    return has_arrived;
}

/* It has started on `task`. NULL without memory. */
static struct trip *trip_create(struct trip model, void (*task)(struct trip *), struct error *error)
{
    struct trip *trip = malloc(sizeof *trip);
    if (!trip) {
        error_format(error, STATUS_NO_MEMORY, "the program is out of memory");
        return NULL;
    }
    *trip = model;
    trip->errand.run = run_task;
    begin(trip, task);
    return trip;
}

static enum status trip_destroy(struct trip *trip, struct error *error)
{
    const enum status status = settle(trip) ? STATUS_OK : trip->status;
    *error = trip->error;
    free(trip);
    return status;
}

enum status trip_find_reach(const struct courier *courier, enum reach *reach, struct error *error)
{
    struct trip *trip = trip_create((struct trip){.courier = courier}, find_reach, error);
    if (!trip)
        return error->status;
    settle(trip);
    *reach = trip->reach;
    return trip_destroy(trip, error);
}

enum status trip_multiply(const struct courier *courier, const struct gemm *gemm,
                          bool *is_delivered, struct error *error)
{
    *is_delivered = false;
    struct trip *trip =
        trip_create((struct trip){.courier = courier, .cargo = cargo_of(gemm)}, open_berth, error);
    if (!trip)
        return error->status;
    if (settle(trip)) {
        send_inputs(trip);
        const bool is_in_range = range_is_safe(&trip->cargo.gemm, bands_run);
        *is_delivered = settle(trip) && is_in_range && deliver(trip);
    }
    begin(trip, release_berth);
    return trip_destroy(trip, error);
}
