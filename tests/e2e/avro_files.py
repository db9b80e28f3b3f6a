"""Makes Avro container files, whole or a part at a time."""

import io
import json
import zlib

import fastavro
import pyarrow as pa

SYNC = b"0123456789abcdef"


def encoded(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def long(number):
    return encoded("long", number)


def header(schema, codec="null"):
    text = schema if isinstance(schema, str) else json.dumps(schema)
    metadata = {"avro.schema": text.encode(), "avro.codec": codec.encode()}
    return b"Obj\1" + encoded({"type": "map", "values": "bytes"}, metadata) + SYNC


def block(count, data):
    return long(count) + long(len(data)) + data + SYNC


def packed(codec, data):
    """For these two codecs fastavro needs further packages, and pyarrow has the same libraries."""
    if codec == "snappy":
        return pa.compress(data, "snappy", asbytes=True) + zlib.crc32(data).to_bytes(4)
    return pa.compress(data, "zstd", asbytes=True)


def container(schema, records, codec="null"):
    out = io.BytesIO()
    is_own = codec in ("null", "deflate")
    fastavro.writer(out, schema, records, codec=codec if is_own else "null", sync_marker=SYNC)
    if is_own:
        return out.getvalue()
    out.seek(0)
    blocks = (block(b.num_records, packed(codec, b.bytes_.getvalue())) for b in fastavro.block_reader(out))
    return header(schema, codec) + b"".join(blocks)
