"""Copies of topics that can be put back with every record at its offset, as saved cursors need."""

import base64
import contextlib
import itertools

from broker import CLIENT
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import OffsetSpec
from driver import DEADLINE_SECONDS, eventually


def offset(broker, topic, partition, which):
    [answer] = broker.admin.list_offsets({TopicPartition(broker.name(topic), partition): which}).values()
    return answer.result().offset


def copy_partition(broker, topic, partition):
    def text(data):
        return data and base64.b64encode(data).decode()

    records = []
    settings = {
        "group.id": broker.name("copier"),
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",
    }
    first = offset(broker, topic, partition, OffsetSpec.earliest())
    with contextlib.closing(Consumer(CLIENT | settings)) as consumer:
        consumer.assign([TopicPartition(broker.name(topic), partition, first)])
        while not (message := consumer.poll(DEADLINE_SECONDS)).error():
            records.append(
                {
                    "offset": message.offset(),
                    "timestamp": message.timestamp()[1],
                    "key": text(message.key()),
                    "value": text(message.value()),
                }
            )
    end = offset(broker, topic, partition, OffsetSpec.latest())
    return {"topic": topic, "partition": partition, "first": first, "end": end, "records": records}


def copy_topics(broker):
    return [
        copy_partition(broker, topic, partition)
        for topic, partitions in sorted(broker.topics().items())
        for partition in range(partitions)
    ]


def restore_partition(broker, writer, topic, partition, first, end, records):
    """Offsets without a record are taken up as they were: by a transaction's end, and by aborted records."""

    def send(record, producer=None):
        key, value = (record[part] and base64.b64decode(record[part]) for part in ("key", "value"))
        broker.send(
            topic, value, partition=partition, producer=producer, key=key, timestamp=record["timestamp"]
        )

    filler = {"key": None, "value": None, "timestamp": 0}
    trimmed = [filler | {"offset": place} for place in range(first)]
    for record, following in itertools.pairwise([*trimmed, *records, {"offset": end}]):
        gap = following["offset"] - record["offset"] - 1
        if gap != 1:
            send(record)
        if gap == 0:
            continue
        writer.begin_transaction()
        for one in [record] if gap == 1 else [filler] * (gap - 1):
            send(one, writer)
        (writer.commit_transaction if gap == 1 else writer.abort_transaction)(DEADLINE_SECONDS)
        eventually(
            lambda wanted=following["offset"]: (
                offset(broker, topic, partition, OffsetSpec.latest()) == wanted
            ),
            "the transaction's end",
        )
    broker.delete_before(topic, first, partition)


def restore_topics(broker, partitions):
    writer = broker.transaction()
    writer.abort_transaction(DEADLINE_SECONDS)
    for topic, own in itertools.groupby(partitions, lambda partition: partition["topic"]):
        broker.create(topic, len(list(own)), {"retention.ms": "-1"})
    for partition in partitions:
        restore_partition(broker, writer, **partition)
