"""Copies of topics. They are put back with every record at its offset, as saved cursors need."""

import base64
import contextlib
import itertools

from broker import CLIENT
from confluent_kafka import Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import OffsetSpec
from driver import DEADLINE_SECONDS, eventually


def offset_of(broker, topic, partition, which):
    [answer] = broker.admin.list_offsets({TopicPartition(broker.name(topic), partition): which}).values()
    return answer.result().offset


def start_of(broker, topic, partition):
    return offset_of(broker, topic, partition, OffsetSpec.earliest())


def end_of(broker, topic, partition):
    return offset_of(broker, topic, partition, OffsetSpec.latest())


def copy_partition(broker, topic, partition):
    def text(data):
        return data and base64.b64encode(data).decode()

    records = []
    start = start_of(broker, topic, partition)
    settings = {"group.id": broker.name("copier"), "enable.partition.eof": True, "auto.offset.reset": "error"}
    with contextlib.closing(Consumer(CLIENT | settings)) as consumer:
        consumer.assign([TopicPartition(broker.name(topic), partition, start)])
        while not (message := consumer.poll(DEADLINE_SECONDS)).error():
            records.append(
                {
                    "offset": message.offset(),
                    "timestamp": message.timestamp()[1],
                    "key": text(message.key()),
                    "value": text(message.value()),
                }
            )
    assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
    end = end_of(broker, topic, partition)
    trimmed = {"start": start} if start else {}
    return {"topic": topic, "partition": partition, **trimmed, "end": end, "records": records}


def copy_topics(broker):
    return [
        copy_partition(broker, topic, partition)
        for topic, partitions in sorted(broker.topics().items())
        for partition in range(partitions)
    ]


def restore_partition(broker, writer, topic, partition, end, records, start=0):
    """Offsets without a record are taken up as they were: by a transaction's end, and by aborted records."""

    def send(record, producer=None):
        key, value = (record[part] and base64.b64decode(record[part]) for part in ("key", "value"))
        broker.send(
            topic, value, partition=partition, producer=producer, key=key, timestamp=record["timestamp"]
        )

    def transact(records, finish, next_offset):
        writer.begin_transaction()
        for record in records:
            send(record, writer)
        finish(DEADLINE_SECONDS)
        eventually(lambda: end_of(broker, topic, partition) == next_offset, "the transaction's end")

    filler = {"key": None, "value": None, "timestamp": 0}
    offsets = [record["offset"] for record in records] + [end]
    if offsets[0] > 0:
        # A trimmed log may start with the end of a transaction, whose record came before the start.
        plain = max(min(start, offsets[0] - 2), 0)
        broker.send(topic, *[None] * plain, partition=partition)
        transact([filler] * (offsets[0] - plain - 1), writer.abort_transaction, offsets[0])
    for record, next_offset in zip(records, offsets[1:], strict=True):
        gap = next_offset - record["offset"] - 1
        if gap == 1:
            transact([record], writer.commit_transaction, next_offset)
            continue
        send(record)
        if gap > 1:
            transact([filler] * (gap - 1), writer.abort_transaction, next_offset)
    if start:
        [deletion] = broker.admin.delete_records(
            [TopicPartition(broker.name(topic), partition, start)]
        ).values()
        deletion.result()


def restore_topics(broker, partitions):
    writer = broker.transaction()
    writer.abort_transaction(DEADLINE_SECONDS)
    for topic, own in itertools.groupby(partitions, lambda partition: partition["topic"]):
        broker.create(topic, len(list(own)))
    for partition in partitions:
        restore_partition(broker, writer, **partition)
