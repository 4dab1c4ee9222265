/* The safetensors header of a set's file. Every later release must read what this one writes.
 *
 * Its metadata has gemmd.format, gemmd.name ("TENANT/SET"), gemmd.published ("true" or "false") and
 * gemmd.checksum. The format is "1", or "2" when an annex may follow the tensors. The checksum is
 * XXH3-128, in hexadecimal, of "1", the next two values and then each tensor, in the order of their
 * names: name, dtype, rank, sides, data. Texts end in a NUL, and numbers are 64-bit little-endian.
 */
#ifndef DAEMON_STORE_LABEL_H
#define DAEMON_STORE_LABEL_H

#include "daemon/core/content/content.h"
#include "proto/base/name.h"
#include "proto/files/safetensors.h"

/* How every header starts, after its length. The format's digit comes next. */
#define LABEL_START "{\"" SAFETENSORS_RESERVED "\":{\"gemmd.format\":\""

struct label {
    struct set_name name;
    bool published, has_annex;
    char checksum[33];
};

/* Reads all of the content, to give it its digest and the label its checksum. */
enum status label_digest(struct label *label, struct content *content, struct error *error);

/* For digest_save. */
uint64_t label_stamp(const struct label *label);

/* What the header of an index takes; or at most, for one that awaits its listing. */
enum status label_measure(const struct label *label, const struct checkpoint *index,
                          uint64_t *size_bytes, struct error *error);

/* The header, padded to `size_bytes`. */
enum status label_write(const struct label *label, const struct checkpoint *index,
                        uint64_t size_bytes, struct safetensors_header *header,
                        struct error *error);

/* STATUS_INVALID means damage, and STATUS_UNSUPPORTED a newer format. */
enum status label_read(const struct safetensors *file, struct label *label, struct error *error);

#endif
