/* One set as a safetensors file. Every later release must read what this one writes.
 *
 * Its metadata has gemmd.format ("1"), gemmd.name ("TENANT/SET"), gemmd.published ("true" or
 * "false") and gemmd.checksum. The checksum is XXH3-128, in hexadecimal, of those three values and
 * then of each tensor, in the order of their names: name, dtype, rank, sides, data. Texts end in a
 * NUL, and numbers are 64-bit little-endian. */
#ifndef DAEMON_STORE_SET_FILE_H
#define DAEMON_STORE_SET_FILE_H

#include "proto/files/safetensors.h"
#include "proto/name.h"

#define SET_FILE_SUFFIX ".safetensors"

/* TENANT@SET-HASH.safetensors, where SET is cut short and reduced to plain ASCII, and HASH tells
 * apart the names that then look alike. */
void set_file_name(const struct set_name *name, char file_name[NAME_MAX + 1]);

/* For safetensors_write. */
enum status set_file_header_create(const struct set_name *name, bool published,
                                   const struct checkpoint *content,
                                   struct safetensors_header *header, struct error *error);

struct stored_set {
    struct set_name name;
    bool published;
    struct checkpoint content;
};

/* STATUS_INVALID means damage, and STATUS_UNSUPPORTED a newer format. Only success leaves content
 * to be ended. */
enum status set_file_read(const char *path, struct stored_set *set, struct error *error);

#endif
