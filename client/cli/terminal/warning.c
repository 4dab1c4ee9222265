#include "client/cli/terminal/warning.h"

#include <stdio.h>

void warning_print(const char *message)
{
    fprintf(stderr, "gemmctl: warning: %s\n", message);
}
