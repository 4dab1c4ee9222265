#include "client/cli/commands/weight.h"

#include <stdlib.h>
#include <string.h>

#include "client/cli/calls/library.h"
#include "proto/problem/number.h"

#define ONLY(NAME) (1U << FORMAT_##NAME)

/* How the names of a weight's tensors end, in the order of its planes. */
static const struct convention {
    unsigned formats;
    const char *endings[PLANE_COUNT], *shape_ending;
} conventions[] = {
    {ONLY(FP8), .endings = {"weight", "weight_scale_inv"}},
    {ONLY(FP8), .endings = {"weight", "scale"}},
    {ONLY(FP8) | ONLY(INT8) | ONLY(MXFP4) | ONLY(NVFP4),
     .endings = {"weight", "weight_scale", "weight_zero_point", NULL, "weight_scale_2"}},
    {ONLY(INT4) | ONLY(MXFP4) | ONLY(NVFP4),
     {"weight_packed", "weight_scale", "weight_zero_point", "weight_g_idx", NULL,
      "weight_global_scale"},
     "weight_shape"},
    {ONLY(MXFP4), .endings = {"blocks", "scales"}},
    {ONLY(GPTQ) | ONLY(GPTQ_V2) | ONLY(AWQ), .endings = {"qweight", "scales", "qzeros", "g_idx"}},
};

struct search {
    struct weight *weight;
    const struct neighbours *neighbours;
    const struct convention *convention;
    const char *name;
    int stem_length;
};

/* Leaves it zeroed if there is none. */
static enum status open_beside(const struct search *search, const char *ending,
                               struct operand *operand, struct error *error)
{
    char *name;
    if (!ending)
        return STATUS_OK;
    if (asprintf(&name, "%.*s%s", search->stem_length, search->name, ending) < 0)
        return failure(error, STATUS_NO_MEMORY, "no memory");
    const enum status status = search->neighbours->open(search->neighbours, name, operand, error);
    free(name);
    operand->name = NULL;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

static enum status load_sides(const struct search *search, const struct operand *shape,
                              struct error *error)
{
    const enum element type = shape->shape.type;
    int64_t read[2];
    if (shape->shape.rank != 1 || shape->shape.sides[0] != 2 ||
        element_kind(type) != ELEMENT_SIGNED)
        return failure(error, STATUS_INVALID, "its %s is not two integers",
                       search->convention->shape_ending);
    if (shape->tensor &&
        library_check(gemmd_tensor_read(search->neighbours->connection, shape->tensor, 0, read,
                                        2 * element_size(type), NULL),
                      error))
        return error->status;
    const char *sides = shape->tensor ? (const char *)read : (const char *)shape->content.data;
    search->weight->quantized.rows = (int32_t)number_load(type, sides);
    search->weight->quantized.cols = (int32_t)number_load(type, sides + element_size(type));
    return STATUS_OK;
}

static enum status open_the_rest(const struct search *search, struct error *error)
{
    struct operand shape = {0};
    for (enum plane plane = PLANE_ZEROS; plane < PLANE_COUNT; plane++)
        if (open_beside(search, search->convention->endings[plane], &search->weight->planes[plane],
                        error))
            return error->status;
    const bool failed = open_beside(search, search->convention->shape_ending, &shape, error) ||
                        (shape.shape.type && load_sides(search, &shape, error));
    operand_fini(&shape);
    return failed ? error->status : STATUS_OK;
}

/* ---- Shapes */

/* Packed fp4 is read as bytes, and gpt-oss gives each group of a row an axis of its own. */
static struct shape as_codes(struct shape shape, const char *name)
{
    if (shape.type == ELEMENT_E2M1 && shape.rank > 0 && shape.sides[shape.rank - 1] % 2 == 0) {
        shape.type = ELEMENT_UINT8;
        shape.sides[shape.rank - 1] /= 2;
    }
    if (strcmp(name, "blocks") == 0 && shape.rank > 2) {
        shape.sides[shape.rank - 2] *= shape.sides[shape.rank - 1];
        shape.rank--;
    }
    return shape;
}

/* With the axes of size 1 that checkpoints leave out. */
static enum status view_plane(const struct weight *weight, enum plane plane, gemmd_view *view,
                              struct error *error)
{
    struct operand operand = weight->planes[plane];
    struct shape *shape = &operand.shape;
    if (shape->rank > 3)
        return failure(error, STATUS_INVALID, "%s has %d dimensions", plane_name(plane),
                       shape->rank);
    if (plane == PLANE_G_IDX && shape->rank == 2)
        *shape = (struct shape){shape->type, 3, {shape->sides[0], 1, shape->sides[1]}};
    while (plane != PLANE_G_IDX && shape->rank < weight->planes[PLANE_DATA].shape.rank)
        shape->sides[shape->rank++] = 1;
    *view = operand_view(&operand);
    return STATUS_OK;
}

static enum status view_planes(struct weight *weight, struct error *error)
{
#define X(NAME, field) view_plane(weight, PLANE_##NAME, &weight->quantized.field, error) ||
    return PLANES(X) false ? error->status : STATUS_OK;
#undef X
}

/* ---- Formats */

/* Those that have such a type in that plane. */
static unsigned keep_formats(unsigned formats, enum plane plane, enum element type)
{
    for (enum format format = FORMAT_NONE + 1; format < FORMAT_COUNT; format++)
        if (!(format_traits(format)->types[plane] >> type & 1))
            formats &= ~(1U << format);
    return formats;
}

/* Leaves one, or both kinds of GPTQ, which differ only in their values. */
static unsigned narrow_formats(const gemmd_quantized *weight, unsigned formats)
{
    const unsigned by_scales =
        keep_formats(formats, PLANE_SCALES, (enum element)weight->scales.type);
    if (formats & ONLY(AWQ) && formats != ONLY(AWQ))
        return weight->data.cols == weight->scales.cols ? formats & ~ONLY(AWQ) : ONLY(AWQ);
    return by_scales ? by_scales : formats & -formats;
}

static enum status settle(struct weight *weight, unsigned formats, struct error *error)
{
    const gemmd_view *view = &weight->view;
    formats = narrow_formats(&weight->quantized, formats);
    weight->quantized.format = (gemmd_format)__builtin_ctz(formats);
    if (library_check(gemmd_quantized_view(&weight->quantized, &weight->view), error))
        return failure(error, error->status, "%s; --format and --block say how it is stored",
                       error->message);
    weight->shape = view->groups ? (struct shape){0, 3, {view->groups, view->rows, view->cols}}
                                 : (struct shape){0, 2, {view->rows, view->cols}};
    if (formats & (formats - 1))
        return failure(
            error, STATUS_INVALID,
            "give --format gptq, or gptq_v2 if that is the checkpoint_format in config.json");
    return STATUS_OK;
}

static enum status try_convention(struct search *search, const struct operand *data,
                                  struct error *error)
{
    struct weight *weight = search->weight;
    const char *const *endings = search->convention->endings;
    const int asked = (int)arguments_number(search->neighbours->arguments, FLAG_FORMAT, -1);
    const struct shape codes = as_codes(data->shape, endings[PLANE_DATA]);
    const unsigned formats = keep_formats(search->convention->formats, PLANE_DATA, codes.type) &
                             (asked < 0 ? ~0U : 1U << asked);
    search->stem_length = (int)strlen(search->name) - (int)strlen(endings[PLANE_DATA]);
    if (!formats || codes.rank < 2 || search->stem_length < 0 ||
        strcmp(search->name + search->stem_length, endings[PLANE_DATA]) != 0)
        return STATUS_OK;
    if (open_beside(search, endings[PLANE_SCALES], &weight->planes[PLANE_SCALES], error))
        return error->status;
    if (!(weight->is_quantized = weight->planes[PLANE_SCALES].shape.type != ELEMENT_NONE))
        return STATUS_OK;
    weight->planes[PLANE_DATA] = *data;
    weight->planes[PLANE_DATA].shape = codes;
    if (open_the_rest(search, error) || view_planes(weight, error))
        return error->status;
    return settle(weight, formats, error);
}

enum status weight_recognise(struct weight *weight, const struct operand *data,
                             const struct neighbours *neighbours, struct error *error)
{
    struct search search = {weight, neighbours, conventions, data->name, 0};
    *weight = (struct weight){.quantized = GEMMD_QUANTIZED_INIT};
    arguments_block(neighbours->arguments, &weight->quantized.block_rows,
                    &weight->quantized.block_cols);
    for (; search.convention < conventions + sizeof conventions / sizeof *conventions &&
           !weight->is_quantized;
         search.convention++)
        if (try_convention(&search, data, error))
            return error->status;
    return STATUS_OK;
}

void weight_fini(struct weight *weight)
{
    for (enum plane plane = PLANE_SCALES; plane < PLANE_COUNT; plane++)
        operand_fini(&weight->planes[plane]);
}
