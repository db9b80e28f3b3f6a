"""The registry of scripts/services, Confluent's serializers on it, and a gateway in front of it."""

import json
import socket
import uuid

import pytest
from certificates import Authority
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from driver import DEADLINE_SECONDS
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from loopback_http import LoopbackServer, QuietHandler, send

HOST, PORT, PATH = "127.0.0.1", 18081, "/apis/ccompat/v6"
URL = f"http://{HOST}:{PORT}{PATH}"


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def proto_message(name, inner="", /, **fields):
    """A DescriptorProto as text. A field is a scalar type or `.package.Name`, and then further settings."""
    lines = []
    for number, (field, description) in enumerate(fields.items(), 1):
        kind, _, more = description.partition(" ")
        kind = f'type_name: "{kind}"' if kind.startswith(".") else f"type: TYPE_{kind.upper()}"
        lines.append(f'field {{ name: "{field}" number: {number} {kind} {more} }}')
    return f'{{ name: "{name}" {" ".join(lines)} {inner} }}'


def proto_file(*messages, imports=()):
    """The descriptor of a file in the package `shop`, as protoc would give it to a producer."""
    pool = descriptor_pool.DescriptorPool()

    def add(file):
        for dependency in file.dependencies:
            add(dependency)
        pool.AddSerializedFile(file.serialized_pb)

    for file in imports:
        add(file)
    text = f'name: "{uuid.uuid4().hex}.proto" package: "shop" syntax: "proto3"'
    text += "".join(f' dependency: "{file.name}"' for file in imports)
    text += "".join(f" message_type {message}" for message in messages)
    return pool.AddSerializedFile(
        text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString()
    )


def proto_class(file, name):
    return message_factory.GetMessageClass(file.pool.FindMessageTypeByName(f"shop.{name}"))


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


class Registry:
    """Each serializer registers its schema under a subject of its own, and turns a dict into a message."""

    def __init__(self):
        try:
            socket.create_connection((HOST, PORT)).close()
        except OSError:
            pytest.skip("there is no schema registry: run scripts/services start")
        self._client = SchemaRegistryClient({"url": URL, "timeout": DEADLINE_SECONDS})

    @staticmethod
    def _bound(serializer, convert=dict):
        context = SerializationContext(uuid.uuid4().hex, MessageField.VALUE)
        return lambda value: serializer(convert(value), context)

    @staticmethod
    def _options():
        # The default strategy asks the registry for associations, which only Confluent's has.
        return {"subject.name.strategy.type": "TOPIC"}

    def avro(self, schema, references=()):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        return self._bound(AvroSerializer(self._client, schema, conf=self._options()), lambda value: value)

    def json(self, schema=None):
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Any"} | (schema or {})
        return self._bound(JSONSerializer(json.dumps(schema), self._client, conf=self._options()))

    def protobuf(self, file, name):
        kind = proto_class(file, name)
        return self._bound(
            ProtobufSerializer(kind, self._client, self._options()), lambda value: kind(**value)
        )

    def register(self, text, kind, references=(), name=""):
        """The schema's id, and a reference to it by this name."""
        subject = f"{uuid.uuid4().hex} {name}"
        schema_id = self._client.register_schema(subject, Schema(text, kind, list(references)))
        return schema_id, SchemaReference(name, subject, 1)


class Gateway(LoopbackServer):
    """Passes requests on to the registry. With a folder, it speaks TLS and leaves `ca.pem` there.

    While `outage` is a status it answers with that, and while it is 0 it hangs up. It demands
    `authorization`, if that is set.
    """

    def __init__(self, folder=None):
        self.outage = self.authorization = None
        self.refusals = 0
        gateway = self

        class Handler(QuietHandler):
            def do_GET(self):
                status, body = gateway._answer(self.path, self.headers)
                if status:
                    self.reply(status, body)

        super().__init__(Handler, Authority(folder).issue("registry") if folder else None)
        self.url = self.origin + PATH

    def _answer(self, path, headers):
        status = self.outage if self.authorization in (None, headers["Authorization"]) else 401
        if status is None:
            return send(f"{HOST}:{PORT}", "GET", path, {"Accept": headers["Accept"]})
        self.refusals += 1
        return status, b""
