#include "kernels/sm90/planner/codes.h"

enum {
    CODES_PER_CHUNK = 2 * SM90_ALIGN_BYTES
};

static bool is_power_of_two(int64_t number)
{
    return (number & (number - 1)) == 0;
}

/* A step of wgmma must lie within one group, and a shift must find that group. */
static bool has_regular_groups(const struct coding *coding, const struct format_traits *format)
{
    const struct coding_terms *terms = &coding->terms;
    if (coding->planes[PLANE_G_IDX].type)
        return false;
    return format->codes == CODES_E2M1 || terms->block_cols >= terms->cols ||
           (terms->block_cols >= SM90_SPAN && is_power_of_two(terms->block_cols));
}

/* TMA wants aligned lines and no negative stride. Where the codes of several rows share a line, it
 * cannot leave rows out. */
static bool has_loadable_rows(const struct problem *problem, const struct format_traits *format)
{
    const struct coding_terms *terms = &problem->b_coding->terms;
    const int64_t first = terms->start / terms->cols % terms->rows;
    const int64_t step = problem->b.col_stride / terms->cols;
    if (terms->start % terms->cols % SM90_CODED_DEPTH != 0 || problem->b.group_stride < 0)
        return false;
    return format->is_transposed ? step == 1 && first % CODES_PER_CHUNK == 0 : step > 0;
}

/* The kernel has 32 unsigned bits for the bytes from one group's scale or zero point to the next.
 */
static bool has_near_groups(const struct coding *coding, enum plane plane)
{
    const struct matrix *all = &coding->planes[plane];
    const bool has_k_first = format_traits(coding->terms.format)->is_transposed;
    const uint64_t stride = (uint64_t)(has_k_first ? all->row_stride : all->col_stride);
    return !all->type || stride <= UINT32_MAX / element_size(all->type);
}

bool sm90_reads_codes(const struct problem *problem)
{
    const struct coding *coding = problem->b_coding;
    const struct format_traits *format = format_traits(coding->terms.format);
    return coding->terms.rows > 0 && coding->terms.cols > 0 && !coding->is_transposed &&
           problem->ragged != RAGGED_K && has_regular_groups(coding, format) &&
           has_loadable_rows(problem, format) && has_near_groups(coding, PLANE_SCALES) &&
           has_near_groups(coding, PLANE_ZEROS);
}

static enum sm90_decoder choose_decoder(const struct annex_coding *coding)
{
    const enum element type = coding->planes[PLANE_DATA].type;
    if (coding->codes == CODES_BYTE)
        return type == ELEMENT_E4M3 ? SM90_E4M3 : type == ELEMENT_E5M2 ? SM90_E5M2 : SM90_INT8;
    if (coding->codes == CODES_E2M1)
        return coding->planes[PLANE_SCALES].type == ELEMENT_E8M0 ? SM90_MXFP4 : SM90_NVFP4;
    return coding->packs_rows ? SM90_AWQ : coding->has_k_first ? SM90_GPTQ : SM90_UINT4;
}

/* Whether `type` holds every scale exactly, and the kernel has a loop that makes use of that. */
static bool is_narrow(const struct annex_coding *coding, enum element type)
{
    const enum element scales = coding->planes[PLANE_SCALES].type;
    if (coding->codes == CODES_E2M1)
        return scales == ELEMENT_E8M0 && type == ELEMENT_BF16;
    return coding->codes != CODES_BYTE && scales == type;
}

struct sm90_codes sm90_describe_codes(const struct annex_coding *coding, enum element type)
{
    const bool is_one_group = coding->group_count == 1;
    return (struct sm90_codes){
        .decoder = (uint8_t)choose_decoder(coding),
        .group_shift = (uint8_t)(is_one_group ? 31 : __builtin_ctz((unsigned)coding->block_cols)),
        .is_narrow = is_narrow(coding, type)};
}
