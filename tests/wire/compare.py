"""Usage: compare.py SCHEMA REPACK

Writes random envelopes with fields that repeat, come in any order, are padded, have the wrong wire
type or are cut short, and expects REPACK to make of each what Google's parser does.
"""

import collections
import io
import os
import random
import struct
import subprocess
import sys
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

CASES = 8000
VARINT, FIXED64, DELIMITED, GROUP, GROUP_END, FIXED32 = range(6)
NUMBERS = [0, 0, 1, 1, 2, 127, 128, 300, 2**31, 2**32, 2**32 + 1, 2**63, 2**64 - 1, 2**69 + 1]
STRINGS = [b"", b"regions", "größe".encode(), b"\xff", b"\xc0\x80", b"\xed\xa0\x80"]

rng = random.Random(int(os.environ.get("GEMMD_TEST_SEED", "1")))


def rarely():
    return rng.random() < 0.01


def varint(value, most_bytes=10):
    groups = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
    if rng.random() < 0.05:
        groups += [0] * (rng.randint(1, most_bytes + rarely()) - len(groups))
    return bytes(group | 0x80 for group in groups[:-1]) + bytes(groups[-1:])


def tag(number, wire_type):
    return varint(number << 3 | wire_type, 5)


def delimited(number, body):
    return tag(number, DELIMITED) + varint(len(body), 5) + body


def stray_field(number):
    wire_type = rng.choice([VARINT, FIXED64, DELIMITED, GROUP, FIXED32, GROUP_END, 6])
    if wire_type == GROUP:
        return tag(number, GROUP) + stray_field(3) + tag(number + rarely(), GROUP_END)
    return tag(number, wire_type) + bytes({FIXED64: 8, FIXED32: 4}.get(wire_type, 1))


def encode_field(field):
    if field.type == Field.TYPE_MESSAGE:
        return delimited(field.number, encode_message(field.message_type))
    if field.type in (Field.TYPE_STRING, Field.TYPE_BYTES):
        return delimited(field.number, rng.choice(STRINGS))
    if field.type == Field.TYPE_DOUBLE:
        return tag(field.number, FIXED64) + struct.pack("<d", rng.choice([0, 1, -2.5]))
    if field.label == Field.LABEL_REPEATED and rng.random() < 0.5:
        numbers = rng.choices(NUMBERS, k=rng.randrange(4))
        return delimited(field.number, b"".join(map(varint, numbers)))
    return tag(field.number, VARINT) + varint(rng.choice(NUMBERS))


def encode_message(descriptor):
    """Draws on a few of its fields, so that they often come twice."""
    fields = list(descriptor.fields)
    weights = [(1 + 15 * (field.name in ("problem", "requests", "a"))) for field in fields]
    fields = rng.choices(fields, weights, k=3) if fields else []
    parts = [encode_field(rng.choice(fields)) for _ in range(rng.randrange(5) if fields else 0)]
    if rarely():
        number = rng.choice([field.number for field in fields] + [99])
        parts.insert(rng.randint(0, len(parts)), stray_field(number))
    body = b"".join(parts)
    return body[:-1] if rarely() and rarely() else body


def describe(message):
    """Its known fields' values, and whether it has others."""

    def value_of(field, value):
        items = value if field.label == Field.LABEL_REPEATED else [value]
        return [describe(item) if field.message_type else item for item in items]

    fields = {field.name: value_of(field, value) for field, value in message.ListFields()}
    return fields, len(message.UnknownFields()) > 0


def parse(envelope_type, data):
    message = envelope_type()
    try:
        read_bytes = message.ParseFromString(data)  # It stops at a stray end of a group.
    except DecodeError:
        return None
    return describe(message) if read_bytes == len(data) else None


def repack(program, envelopes):
    sent = b"".join(struct.pack("=i", len(data)) + data for data in envelopes)
    answers = io.BytesIO(subprocess.check_output([program], input=sent))
    for _ in envelopes:
        (size,) = struct.unpack("=i", answers.read(4))
        yield None if size < 0 else answers.read(size)


def main(schema, program):
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString(Path(schema).read_bytes()).file[0])
    descriptor = pool.FindMessageTypeByName("gemmd.wire.ClientEnvelope")
    envelope_type = message_factory.MessageFactory(pool).GetPrototype(descriptor)

    envelopes = [encode_message(descriptor) for _ in range(CASES)]
    outcomes = collections.Counter()
    for data, repacked in zip(envelopes, repack(program, envelopes), strict=True):
        expected = parse(envelope_type, data)
        got = None if repacked is None else parse(envelope_type, repacked)
        assert got == expected and (got or repacked is None), f"{data.hex()}\n{got}\n{expected}"
        outcomes["read" if got else "refused"] += 1
    assert outcomes["read"] > CASES / 2 and outcomes["refused"] > CASES / 100, outcomes
    print(dict(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
