#include "kernels/family.h"

#include <assert.h>

const struct family *const families[FAMILY_COUNT] = {
#define X(NAME, name) &name##_family,
    FAMILIES(X)
#undef X
};

static bool offers(const struct gpu_model *gpu, enum family_id id, enum arithmetic arithmetic)
{
    assert(id < FAMILY_COUNT);
    return gpu->families & FAMILY_BIT(id) && families[id]->product_ns[arithmetic] > 0;
}

static bool is_choosy(enum family_id id, enum arithmetic arithmetic)
{
    return (arithmetic_is_coded(arithmetic) || arithmetic_is_gated(arithmetic)) &&
           families[id]->takes;
}

enum family_id family_of(const struct gpu_model *gpu, const struct problem *problem)
{
    const enum arithmetic arithmetic = arithmetic_of(problem);
    for (enum family_id id = 0; id < FAMILY_PORTABLE; id++)
        if (offers(gpu, id, arithmetic) &&
            (!is_choosy(id, arithmetic) || families[id]->takes(problem)))
            return id;
    return FAMILY_PORTABLE;
}

bool family_gets(const struct gpu_model *gpu, enum family_id family, enum arithmetic arithmetic)
{
    for (enum family_id id = 0; id < family; id++)
        if (offers(gpu, id, arithmetic) && !is_choosy(id, arithmetic))
            return false;
    return offers(gpu, family, arithmetic);
}

static int variants_before(enum family_id family)
{
    int count = 0;
    for (enum family_id id = 0; id < FAMILY_COUNT && id < family; id++)
        count += families[id]->variant_count;
    return count;
}

int variant_count(void)
{
    return variants_before(FAMILY_COUNT);
}

const struct variant *variant_at(int number)
{
    assert(number >= 0 && number < variant_count());
    enum family_id id = 0;
    for (; id < FAMILY_PORTABLE && number >= families[id]->variant_count; id++)
        number -= families[id]->variant_count;
    return &families[id]->variants[number];
}

int variant_number(const struct variant *like)
{
    const struct family *family = families[like->family];
    int index = 0;
    while (family->variants[index].arithmetic != like->arithmetic ||
           family->variants[index].shape != like->shape) {
        index++;
        assert(index < family->variant_count);
    }
    return variants_before(like->family) + index;
}
