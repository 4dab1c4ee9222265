#include "kernels/sm90/dispatch/tile_check.h"

#include "kernels/sm90/kernel/start.h"

/* The matrix is smaller than the box, so that the check covers the zeros past its edges. */
enum {
    COLS = SM90_PANEL - 3,
    DEPTH = SM90_PANEL - 5,
    LINE = SM90_LINE_BYTES / sizeof(uint16_t),
    CHUNK = SM90_ALIGN_BYTES / sizeof(uint16_t)
};

static uint16_t label(int col, int k)
{
    return (uint16_t)(1 + col * LINE + k);
}

/* The table's host side holds the matrix, and after it what shared memory held. */
static int load_box(struct workspace *workspace, struct map_encoder *encoder,
                    const struct table *table)
{
    for (int i = 0; i < SM90_PANEL * LINE; i++)
        ((uint16_t *)table->host)[i] = label(i / LINE, i % LINE);
    const struct sm90_task entry = {
        .task = {.b = {table->device, 0, 1, LINE}, .b_type = ELEMENT_BF16, .n = COLS, .k = DEPTH},
        .b_boxes = {.lines = SM90_PANEL, .flat = true}};
    uint8_t map[SM90_MAP_BYTES];
    int result = map_b(encoder, &entry, map);
    if (!result)
        result = upload_start(workspace->on, table->device, table->host, SM90_PANEL_BYTES);
    if (!result)
        result = sm90_dump_box(map, table->host + SM90_PANEL_BYTES, workspace->on.stream);
    return result ? result : (int)cudaStreamSynchronize(workspace->on.stream);
}

enum status tile_check(struct workspace *workspace, struct map_encoder *encoder,
                       struct error *error)
{
    struct table *table;
    int result = workspace_take_table(workspace, (size_t)2 * SM90_PANEL_BYTES, &table);
    if (!result)
        result = load_box(workspace, encoder, table);
    if (result)
        return failure(error, STATUS_DEVICE_LOST, "cannot load a tile: %s",
                       cudaGetErrorString(result));

    const uint16_t *box = (const uint16_t *)(table->host + SM90_PANEL_BYTES);
    for (int col = 0; col < SM90_PANEL; col++) {
        for (int k = 0; k < LINE; k++) {
            /* wgmma's 128-byte swizzle: the 16-byte chunk, XOR the line within its eight. */
            const int at = col * LINE + (k / CHUNK ^ col % 8) * CHUNK + k % CHUNK;
            const uint16_t expected = col < COLS && k < DEPTH ? label(col, k) : 0;
            if (box[at] != expected)
                return failure(error, STATUS_DEVICE_LOST,
                               "wgmma would read %u for k %d of column %d, where TMA was given %u",
                               box[at], k, col, expected);
        }
    }
    return STATUS_OK;
}
