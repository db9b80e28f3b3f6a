"""The other sides of the Handbook's job: `handbook_jobs.py JOB INPUTS FILE`. Each prints its CPU time.

They are processes of their own, since the benchmark's peak memory counts towards its children's.
"""

import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

DAYS = (1, 7, 30)
DELAY = 7


def generate(folder: str, payments: str) -> None:
    """Half a year of payments by 5,000 customers, each of whom uses about 80 of 10,000 terminals."""
    dice, count = np.random.default_rng(1), int(payments)
    customers = dice.choice(5000, count, p=(rates := dice.uniform(0, 4, 5000)) / rates.sum())
    seconds = dice.integers(0, 183, count) * 86_400 + dice.normal(43_200, 20_000, count).astype(int) % 86_400
    table = pl.DataFrame(
        {
            "TX_DATETIME": (1_522_540_800 + np.sort(seconds)) * 10**6,
            "CUSTOMER_ID": customers,
            "TERMINAL_ID": (2 * customers + dice.integers(0, 80, count)) % 10_000,
            "TX_AMOUNT": np.abs(dice.uniform(5, 100, 5000)[customers] * dice.normal(1, 0.5, count)).round(2),
            "TX_FRAUD": (dice.random(count) < 0.008).astype(int),
        }
    ).with_columns(pl.col("TX_DATETIME").cast(pl.Datetime("us")))
    table = table.select(pl.int_range(count).alias("TRANSACTION_ID"), pl.all())
    for (month,), rows in table.group_by(pl.col("TX_DATETIME").dt.strftime("%Y-%m")):
        rows.write_parquet(f"{folder}/transactions-{month}.parquet")


def by_polars(inputs: str, output: str) -> None:
    """A window that ends a week earlier is the difference of two that end now, which is the quickest way."""
    at = pl.col("TX_DATETIME")

    def total(name: str, days: int) -> pl.Expr:
        return pl.col(name).rolling_sum_by(at, f"{days}d")

    customer, terminal = {}, {}
    for days in DAYS:
        customer[f"customer__n_{days}d"] = total("one", days).over("CUSTOMER_ID")
        customer[f"spent_{days}"] = total("TX_AMOUNT", days).over("CUSTOMER_ID")
    for days in (0, *DAYS):
        for name in ("one", "TX_FRAUD"):
            terminal[f"{name}_{days}"] = total(name, days + DELAY).over("TERMINAL_ID")
    features: dict[str, pl.Expr] = {}
    for days in DAYS:
        count = pl.col(f"one_{days}") - pl.col("one_0")
        features |= {
            f"customer__mean_{days}d": pl.col(f"spent_{days}") / pl.col(f"customer__n_{days}d"),
            f"terminal__n_{days}d": count,
            f"terminal__risk_{days}d": pl.when(count > 0).then(
                (pl.col(f"TX_FRAUD_{days}") - pl.col("TX_FRAUD_0")) / count
            ),
        }
    (
        pl.scan_parquet(f"{inputs}/transactions-*.parquet")
        .with_columns(one=pl.lit(1, pl.Int32))
        .with_columns(**customer, **terminal)
        .with_columns(**features, derived__weekend=at.dt.weekday() >= 6, derived__night=at.dt.hour() <= 6)
        .drop("one", *terminal, *(f"spent_{days}" for days in DAYS))
        .collect()
        .write_parquet(output, compression="snappy")
    )


def by_duckdb(inputs: str, output: str) -> None:
    def window(key: str, days: int, delay: int) -> str:
        first = f"INTERVAL '{(days + delay) * 86_400 * 10**6 - 1} microseconds' PRECEDING"
        last = f"INTERVAL '{delay} days' PRECEDING" if delay else "CURRENT ROW"
        return f"OVER (PARTITION BY {key} ORDER BY TX_DATETIME RANGE BETWEEN {first} AND {last})"

    features = (
        f"count(*) {window(key, days, delay)} AS {name}__n_{days}d, "
        f"avg({field}) {window(key, days, delay)} AS {name}__{mean}_{days}d"
        for name, key, field, mean, delay in (
            ("customer", "CUSTOMER_ID", "TX_AMOUNT", "mean", 0),
            ("terminal", "TERMINAL_ID", "TX_FRAUD", "risk", DELAY),
        )
        for days in DAYS
    )
    duckdb.connect(config={"threads": 2, "preserve_insertion_order": False}).execute(
        f"COPY (SELECT *, {', '.join(features)}, isodow(TX_DATETIME) >= 6 AS derived__weekend, "
        "hour(TX_DATETIME) <= 6 AS derived__night FROM read_parquet($inputs)) TO $output (FORMAT parquet)",
        {"inputs": f"{inputs}/transactions-*.parquet", "output": output},
    )


def features_in(file: str) -> pl.DataFrame:
    table = pl.read_parquet(file).rename({"event__TRANSACTION_ID": "TRANSACTION_ID"}, strict=False)
    table = table.sort("TRANSACTION_ID").select(pl.col("^(TRANSACTION_ID|(customer|terminal|derived)__.*)$"))
    return table.select(sorted(table.columns)).cast(pl.Float64).fill_null(-1)


def check(first: str, other: str) -> None:
    expected, found = features_in(first), features_in(other)
    if expected.columns != found.columns or not np.allclose(expected.to_numpy(), found.to_numpy(), atol=1e-6):
        sys.exit("the features differ")


def floor(inputs: str, decisions: str) -> None:
    """Reads the input and writes a finished result, with nothing between."""
    import pyarrow.parquet as parquet

    result = parquet.read_table(decisions)
    plain = [field.name for field in result.schema if not str(field.type).startswith(("double", "timestamp"))]
    began = time.process_time()
    parquet.read_table(sorted(Path(inputs).glob("transactions-*.parquet")))
    parquet.write_table(result, decisions + ".copy", use_dictionary=plain)
    print("cpu", time.process_time() - began)


if __name__ == "__main__":
    jobs = {"generate": generate, "polars": by_polars, "duckdb": by_duckdb, "check": check, "floor": floor}
    start = time.process_time()
    jobs[sys.argv[1]](*sys.argv[2:])
    print("cpu", time.process_time() - start)
