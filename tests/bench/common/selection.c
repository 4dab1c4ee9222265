#include "tests/bench/common/selection.h"

#include <string.h>

bool selection_add(const char *word, const char *const names[], size_t count, bool chosen[])
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names[i], word) == 0) {
            chosen[i] = true;
            return true;
        }
    }
    bool found = false;
    for (size_t i = 0; i < count; i++)
        if (strncmp(names[i], word, strlen(word)) == 0)
            chosen[i] = found = true;
    return found;
}
