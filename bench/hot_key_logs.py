"""Logs in which one key has every row. Each spans a day, so more rows make every window fuller."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

from workloads import cached

START_US = 1_780_012_800_000_000
DAY_US = 86_400_000_000
LATE_SHARE = 0.01

Log = Callable[[int, random.Random], Iterator[str]]


def line(number: float, rows: int, value: int, more: str = "") -> str:
    """Row `number` of `rows` gives the time."""
    return f'{{"ts":{START_US + int(number * DAY_US / rows)},"merchant":"m-1","v":{value}{more}}}\n'


def in_order(rows: int, dice: random.Random) -> Iterator[str]:
    return (line(number, rows, dice.randrange(rows)) for number in range(rows))


def dated(number: int, dice: random.Random, behind: float) -> float:
    return number - behind if dice.random() < LATE_SHARE else number


def late(rows: int, dice: random.Random) -> Iterator[str]:
    """Late by ten minutes."""
    return (line(dated(number, dice, rows / 144), rows, dice.randrange(rows)) for number in range(rows))


def corrected(rows: int, dice: random.Random) -> Iterator[str]:
    """Late by 50 rows, so that the number of corrections grows as the rows do."""
    return (line(dated(number, dice, 50.5), rows, dice.randrange(rows)) for number in range(rows))


def upserts(rows: int, dice: random.Random) -> Iterator[str]:
    """Four changes for each primary key, of which a tenth are deletes."""
    for number in range(rows):
        more = f',"id":{dice.randrange(rows // 4 + 1)},"op":"{"-D" if dice.random() < 0.1 else "+U"}"'
        yield line(dated(number, dice, 50.5), rows, dice.randrange(rows), more)


def retractions(rows: int, dice: random.Random) -> Iterator[str]:
    """A third of the changes remove a row, and half of the rows have one of ten values."""
    standing: list[int] = []
    for number in range(rows):
        if standing and dice.random() < 1 / 3:
            place = dice.randrange(len(standing))
            standing[place], standing[-1] = standing[-1], standing[place]
            yield line(number, rows, standing.pop(), ',"op":"-D"')
        else:
            standing.append(dice.randrange(dice.choice([10, rows])))
            yield line(number, rows, standing[-1], ',"op":"+I"')


def queue(rows: int, dice: random.Random) -> Iterator[str]:
    """The first half inserts. After it each new row is deleted at once, so the newest lies far back."""
    for number in range(rows):
        deletes = number > rows // 2 and number % 2 == 1
        more = f',"id":{number - deletes},"op":"{"-D" if deletes else "+I"}"'
        yield line(number, rows, dice.randrange(rows), more)


LOGS: tuple[Log, ...] = (in_order, late, corrected, upserts, retractions, queue)


def logs_of(rows: int) -> Path:
    """A folder with a file for each log, named as its function is."""

    def make(folder: Path) -> None:
        for log in LOGS:
            with (folder / f"{log.__name__}.jsonl").open("w") as file:
                file.writelines(log(rows, random.Random(1)))

    return cached(f"hot-key-{rows}", [Path(__file__)], make)
