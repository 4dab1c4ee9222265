#include "tests/bench/worker/load.h"

#include <stdlib.h>
#include <string.h>

int load_weights(const struct load *load)
{
    return load->placement == WEIGHTS_SHARED || load->placement == WEIGHTS_PRIVATE ? LOAD_WEIGHTS
                                                                                   : 1;
}

size_t load_a_size(const struct load *load)
{
    return (size_t)(load->m * load->k) * sizeof(uint16_t);
}

size_t load_b_size(const struct load *load)
{
    return (size_t)(load->n * load->k) * sizeof(uint16_t);
}

size_t load_d_size(const struct load *load)
{
    return (size_t)(load->m * load->n) * sizeof(uint16_t);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

void load_send(struct child *worker, const struct load *load)
{
    const struct address *address = &load->address;
    child_say(worker, "load %d %d %d %d %d %d\t%s\t%s\t%s\t%s\n", (int)load->m, (int)load->n,
              (int)load->k, load->placement, load->depth, load->client, or_empty(address->endpoint),
              or_empty(address->key_file), or_empty(address->server_key), or_empty(load->set));
}

static const char *next_text(char **fields)
{
    const char *text = strsep(fields, "\t\n");
    return text && *text ? text : NULL;
}

struct load load_parse(char *fields)
{
    struct load load;
    load.m = strtol(fields, &fields, 10);
    load.n = strtol(fields, &fields, 10);
    load.k = strtol(fields, &fields, 10);
    load.placement = (enum placement)strtol(fields, &fields, 10);
    load.depth = (int)strtol(fields, &fields, 10);
    load.client = (int)strtol(fields, &fields, 10);
    strsep(&fields, "\t");
    load.address.endpoint = next_text(&fields);
    load.address.key_file = next_text(&fields);
    load.address.server_key = next_text(&fields);
    load.set = next_text(&fields);
    return load;
}
