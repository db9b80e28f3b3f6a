#!/usr/bin/env python3
"""Writes two seeded weeks of a fleet's fuel purchases, with five planted frauds, and copies the pipeline."""

import argparse
import json
import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 3, 2, tzinfo=UTC)
END = START + timedelta(days=14)
TRUCKS = 20
# In their order along the road, each less than 300 km from the next.
STATIONS = {
    "rotterdam": (51.92, 4.48),
    "osnabrueck": (52.28, 8.05),
    "hanover": (52.37, 9.73),
    "magdeburg": (52.13, 11.63),
    "berlin": (52.52, 13.40),
    "poznan": (52.41, 16.93),
    "lodz": (51.76, 19.46),
    "warsaw": (52.23, 21.01),
}
RESALE_EUR = {"coffee": 0, "sandwich": 0, "engine-oil": 15, "cigarettes": 8, "gift-card": 100}


@dataclass
class Purchase:
    at: datetime
    card: int
    station: str
    litres: float = 0
    pin: str = "ok"
    shop: list[str] = field(default_factory=list)


def tank_litres(truck: int) -> int:
    return (400, 600, 900)[truck % 3]


def honest_purchases(rng: random.Random, card: int) -> Iterator[Purchase]:
    road = list(STATIONS)
    place, at = rng.randrange(len(road)), START
    while (at := at + timedelta(seconds=rng.randrange(6 * 3600, 20 * 3600))) < END - timedelta(hours=6):
        place = min(max(place + rng.choice([-1, 1]), 0), len(road) - 1)
        if rng.random() < 0.05:
            yield Purchase(at - timedelta(seconds=20), card, road[place], pin="wrong")
        shop = rng.choices(list(RESALE_EUR), weights=[20, 10, 2, 4, 0.3], k=rng.randrange(3))
        yield Purchase(at, card, road[place], tank_litres(card) * rng.uniform(0.3, 0.9), shop=shop)


def plant_frauds(honest: list[list[Purchase]]) -> Iterator[Purchase]:
    """Changes some of each card's purchases, and yields further ones."""
    # A thief has card 3, and guesses its PIN at the fourth try.
    stop = honest[3][8]
    for minute, pin in enumerate(["wrong", "wrong", "wrong", "ok"], 30):
        yield Purchase(stop.at + timedelta(minutes=minute), 3, stop.station, 380 if pin == "ok" else 0, pin)
    # A copy of card 7 is used at the far end of the road.
    stop = honest[7][12]
    yield Purchase(
        stop.at + timedelta(minutes=40), 7, "warsaw" if STATIONS[stop.station][1] < 13 else "rotterdam", 500
    )
    # The driver of truck 11 fills a second truck as well.
    honest[11][15].litres = 1.8 * tank_litres(11)
    # Card 14 buys gift cards, a few at a time.
    stop = honest[14][18]
    for minute in (15, 70, 130):
        yield Purchase(stop.at + timedelta(minutes=minute), 14, stop.station, shop=["gift-card"] * 2)
    # The driver of truck 18 fills a few cans on the side. No rule catches that yet.
    for number, tankfuls in ((6, 1.12), (13, 1.2), (20, 1.31)):
        honest[18][number].litres = tankfuls * tank_litres(18)


def time_text(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%SZ}"


def purchase_records(rng: random.Random) -> Iterator[dict[str, object]]:
    def reported_at(purchase: Purchase) -> datetime:
        is_offline = rng.random() < 0.03
        return purchase.at + timedelta(seconds=rng.randrange(3000 if is_offline else 15))

    honest = [list(honest_purchases(rng, card)) for card in range(TRUCKS)]
    purchases = [*plant_frauds(honest), *(purchase for of_card in honest for purchase in of_card)]
    for number, purchase in enumerate(sorted(purchases, key=reported_at), 1):
        yield {
            "id": f"p-{number}",
            "at": time_text(purchase.at),
            "card": f"card-{purchase.card}",
            "station": purchase.station,
            "pin": purchase.pin,
            "millilitres": round(purchase.litres * 100) * 10,
            "shop": [{"code": code} for code in purchase.shop],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    since: dict[str, object] = {"since": "2026-01-01T00:00:00Z"}
    logs = {
        "purchases": list(purchase_records(random.Random(arguments.seed))),
        "cards": [since | {"card": f"card-{n}", "truck": f"truck-{n}"} for n in range(TRUCKS)],
        "trucks": [since | {"truck": f"truck-{n}", "tank_litres": tank_litres(n)} for n in range(TRUCKS)],
        "stations": [
            since | {"station": name, "lat": lat, "lon": lon} for name, (lat, lon) in STATIONS.items()
        ],
        "products": [since | {"code": code, "resale_eur": eur} for code, eur in RESALE_EUR.items()],
    }
    # In the second week, card 0 moves to a larger truck.
    logs["cards"].append(
        {"since": time_text(START + timedelta(days=7)), "card": "card-0", "truck": "truck-2"}
    )
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, records in logs.items():
        # The last line promises that nothing earlier will follow, so `run` can decide every purchase.
        lines = [json.dumps(record) + "\n" for record in [*records, {"$watermark": time_text(END)}]]
        (arguments.folder / f"{name}.jsonl").write_text("".join(lines))
    if not (arguments.folder / "pipeline.toml").exists():
        shutil.copy(Path(__file__).with_name("pipeline.toml"), arguments.folder)


if __name__ == "__main__":
    main()
