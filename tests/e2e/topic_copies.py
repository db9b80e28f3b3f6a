"""Copies of untrimmed topics. They are put back with every record at its offset, as saved cursors need."""

import base64
import contextlib
import itertools

from broker import CLIENT
from confluent_kafka import Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import OffsetSpec
from driver import DEADLINE_SECONDS, eventually


def end_of(broker, topic, partition):
    [answer] = broker.admin.list_offsets(
        {TopicPartition(broker.name(topic), partition): OffsetSpec.latest()}
    ).values()
    return answer.result().offset


def copy_partition(broker, topic, partition):
    def text(data):
        return data and base64.b64encode(data).decode()

    records = []
    settings = {"group.id": broker.name("copier"), "enable.partition.eof": True, "auto.offset.reset": "error"}
    with contextlib.closing(Consumer(CLIENT | settings)) as consumer:
        consumer.assign([TopicPartition(broker.name(topic), partition, 0)])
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
    return {"topic": topic, "partition": partition, "end": end, "records": records}


def copy_topics(broker):
    return [
        copy_partition(broker, topic, partition)
        for topic, partitions in sorted(broker.topics().items())
        for partition in range(partitions)
    ]


def restore_partition(broker, writer, topic, partition, end, records):
    """Offsets without a record are taken up as they were: by a transaction's end, and by aborted records."""

    def send(record, producer=None):
        key, value = (record[part] and base64.b64decode(record[part]) for part in ("key", "value"))
        broker.send(
            topic, value, partition=partition, producer=producer, key=key, timestamp=record["timestamp"]
        )

    filler = {"key": None, "value": None, "timestamp": 0}
    for record, following in itertools.pairwise([*records, {"offset": end}]):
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
            lambda wanted=following["offset"]: end_of(broker, topic, partition) == wanted,
            "the transaction's end",
        )


def restore_topics(broker, partitions):
    writer = broker.transaction()
    writer.abort_transaction(DEADLINE_SECONDS)
    for topic, own in itertools.groupby(partitions, lambda partition: partition["topic"]):
        broker.create(topic, len(list(own)))
    for partition in partitions:
        restore_partition(broker, writer, **partition)
