"""What a cluster of three costs: beside one node, when idle, and with many slices."""

import argparse
import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from commands import Commands, Result, positive
from kafka import SERVERS, broker, own_librdkafka, topic
from measure import TIDEGATE, Command, Process
from workloads import tool

from cluster import TASKS, Cluster, launch, prepare, usage

TURNS_A_SECOND = 10
USERS = 20_000


@contextlib.contextmanager
def three_nodes(scratch: Path, tasks: int = TASKS, slices: int = 0) -> Iterator[Cluster]:
    with launch(scratch, 3, USERS, tasks, slices) as cluster:
        warm_up(cluster)
        yield cluster


@contextlib.contextmanager
def floor_nodes(scratch: Path) -> Iterator[tuple[Cluster, list[Process]]]:
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(prepare(scratch, USERS))
        cluster.checks_answers = False
        inbox, changes = (stack.enter_context(topic(TASKS)) for _ in range(2))
        topics = [cluster.users, cluster.payments, cluster.folder.name, inbox, changes]

        def start(node: str) -> Process:
            command: Command = [tool("shuffle"), SERVERS, node, "3", str(TASKS), *topics]
            return stack.enter_context(Process(command, scratch / f"log-{node}", own_librdkafka()))

        nodes = [start(node) for node in "012"]
        warm_up(cluster)
        yield cluster, nodes


def warm_up(cluster: Cluster) -> None:
    cluster.add_users(USERS)
    cluster.pay(USERS)
    cluster.await_decisions()


def sum_of(cluster: Cluster, name: str) -> Callable[[], float]:
    nodes = cluster.nodes()
    return lambda: sum(usage(node)[name] for node in (nodes if name == "cpu" else cluster.nodes()))


def growth_under_load(cluster: Cluster, rate: int, seconds: int, read: Callable[[], float]) -> float:
    """For each second. Half of the events are users, and half payments."""
    before, began = read(), time.perf_counter()
    for turn in range(seconds * TURNS_A_SECOND):
        time.sleep(max(0.0, began + turn / TURNS_A_SECOND - time.perf_counter()))
        cluster.add_users(rate // TURNS_A_SECOND // 2)
        cluster.pay(rate // TURNS_A_SECOND // 2)
    grown = (read() - before) / (time.perf_counter() - began)
    cluster.await_decisions()
    return grown


def idle_share(cluster: Cluster, seconds: int) -> float:
    """That of the busiest node, once it has settled."""
    nodes = cluster.nodes()
    time.sleep(seconds / 2)
    before = [usage(node)["cpu"] for node in nodes]
    time.sleep(seconds)
    return max(usage(node)["cpu"] - cpu for node, cpu in zip(nodes, before, strict=True)) / seconds


def cost(given: argparse.Namespace, scratch: Path) -> list[Result]:
    def micros(cluster: Cluster, read: Callable[[], float]) -> float:
        loads = [growth_under_load(cluster, given.rate, given.seconds, read) for _ in range(given.runs)]
        return 1e6 * median(loads) / int(given.rate)

    with broker():
        with prepare(scratch, USERS) as single:
            run: Command = [TIDEGATE, "run", single.pipeline, "--threads", "2", "--state", single.folder]
            with Process([*run, "--checkpoint-every", "1s"], scratch / "log") as process:
                warm_up(single)
                one = micros(single, process.cpu_seconds)
        with three_nodes(scratch) as cluster:
            three, idle = micros(cluster, sum_of(cluster, "cpu")), idle_share(cluster, given.seconds)
        with floor_nodes(scratch) as (cluster, nodes):
            floor = micros(cluster, lambda: sum(node.cpu_seconds() for node in nodes))
        with three_nodes(scratch, tasks=48) as cluster:
            wide = idle_share(cluster, given.seconds)
    return [
        Result(
            f"A cluster of three, at {given.rate:,} events/s",
            "at most 1.5 times one node's CPU time",
            f"{three / one:.1f} times: {three:.1f} µs an event against {one:.1f} µs; "
            f"the floor is {floor:.1f} µs",
            three <= 1.5 * one,
        ),
        Result(
            "",
            "idle, under 3% of a core for each node",
            f"{idle:.1%} with {TASKS} tasks, {wide:.1%} with 48",
            max(idle, wide) < 0.03,
        ),
    ]


def slices(given: argparse.Namespace, scratch: Path) -> list[Result]:
    rates = []
    with broker():
        for count in (50, 5000):
            with three_nodes(scratch, slices=count) as cluster:
                read = sum_of(cluster, "change_bytes")
                rates.append(
                    median(growth_under_load(cluster, 400, given.seconds, read) for _ in range(given.runs))
                )
    few, many = (rate / 1000 for rate in rates)
    measured = f"{many:,.0f} kB/s with 5,000 slices, {few:,.0f} kB/s with 50"
    return [
        Result(
            "Its state changes, at 400 events/s",
            "follow the events, not the slices",
            measured,
            many <= 2 * few,
        )
    ]


def register(commands: Commands) -> None:
    costs = commands.add("cluster-cost", "the CPU time of three nodes, loaded and idle", cost, runs=1)
    costs.add_argument("--rate", type=positive, default=10_000, help="events a second")
    sliced = commands.add("cluster-slices", "the state changes of three nodes, by slices", slices, runs=1)
    for command in (costs, sliced):
        command.add_argument("--seconds", type=positive, default=10, help="of each measurement")
