/* For test_bits.c: hashes of what release 0.1 computes. OpenBLAS is Debian 12's. */
#ifndef TESTS_INTEGRATION_PINNED_BITS_H
#define TESTS_INTEGRATION_PINNED_BITS_H

#include <stdint.h>

enum {
    PINNED_SHAPES = 8
};

static const struct pinned_bits {
    const char *model;
    uint64_t hashes[PINNED_SHAPES];
} pinned_bits[] = {
    {"NVIDIA H200",
     {0xc6db7fec83b83f69, 0x7ee4f8001b266941, 0x42481187a070fb0f, 0x9ee85f3cf5709b4c,
      0xf071cef7c0a2e469, 0x9345b8b23003e61b, 0x722bba25c9d014d3, 0x67d9a145661d3e4f}},
    {"NVIDIA H200, portable",
     {0x84d55537d77f35fc, 0xe5e49acef0ccb195, 0x78962ae79022e584, 0x7c13286805d320f5,
      0x75e4ab2061bf673a, 0xbd3fecf04e7e4464, 0xab9a3faea0cbdb9b, 0xd350fde249897f5f}},
    {"OpenBLAS Haswell",
     {0xf9aeaa83925f4cfe, 0x2495bbb645867da3, 0xf08e4aa61b8a8aff, 0xb615f63a2d061fd3,
      0x1e2196041292f7f9, 0xf397c66662e3bfa6, 0xf0f00ff5628808a3, 0xbdb08fcfd9e3e16a}},
    {"OpenBLAS Prescott",
     {0x91726df60d876b7e, 0x59a29771f23d5a44, 0x5289da8e4706b6c5, 0xe1e0ce6f9cc75972,
      0x2c6f1f3a5ee11b5a, 0x97154ba5f57d1a25, 0x43f2ad05e30e515a, 0x7b0f43b94c72de6e}},
    {"OpenBLAS Zen",
     {0xf9aeaa83925f4cfe, 0x2495bbb645867da3, 0xf08e4aa61b8a8aff, 0xb615f63a2d061fd3,
      0x1e2196041292f7f9, 0xf397c66662e3bfa6, 0xf0f00ff5628808a3, 0xbdb08fcfd9e3e16a}},
};

#endif
