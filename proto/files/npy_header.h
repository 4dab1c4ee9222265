/* The header of a .npy file. */
#ifndef PROTO_FILES_NPY_HEADER_H
#define PROTO_FILES_NPY_HEADER_H

#include "proto/problem/checkpoint.h"

struct npy_header {
    char descr[16]; /* Such as "<f4". */
    bool fortran_order;
    struct shape shape;
    uint64_t data_bytes;
};

/* Fills all but the shape's type and the size. `text` has a NUL after its `length`. */
enum status npy_header_parse(const char *text, size_t length, struct npy_header *header,
                             struct error *error);

#endif
