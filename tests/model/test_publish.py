"""Any input mode, published in any output mode, rebuilds the feature in a table or a second pipeline."""

from random import Random

import pytest

from .case import SMALLEST_QUEUES, Case, running, seeds
from .compare import assert_agrees, difference
from .gate import features_of
from .logs import read_sources
from .random_logs import START
from .random_pipelines import maybe, random_feature, random_files, random_source
from .spelling import UNITS, compact, duration, listed, read_time, time_text

SEEDS = 10  # For each pair of modes.
INPUTS = {
    "append": ("append", False),
    "upsert": ("upsert", True),
    "keyed retract": ("retract", True),
    "keyless retract": ("retract", False),
}
# Only `tumble` may publish as `append`, and a keyless changelog cannot feed a window.
PAIRS = [(kind, mode) for kind in INPUTS for mode in ("upsert", "retract", "append")]
PAIRS.remove(("keyless retract", "append"))
LONG_AFTER = (START + 10**7) * UNITS["ms"]

for_every_pair = pytest.mark.parametrize(("kind", "mode"), PAIRS)


def publisher(seed, kind, mode):
    """A pipeline with one published feature and no triggers."""
    rng = Random(f"{seed} {kind} {mode}")
    recorded = rng.random() < 0.3
    while True:
        source = random_source(rng, "a", True, recorded)
        feature = random_feature(rng, "a", source, True)
        fits_input = (source.get("changelog", "append"), "primary_key" in source) == INPUTS[kind]
        names_its_values = feature.get("values") or "aggregates" in feature
        if fits_input and names_its_values and (mode != "append" or "tumble" in feature):
            break
    source.pop("complete_from", None)
    if "m.z" in feature.get("values", []):
        feature["values"] = ["s", "m"]
    feature["publish"] = {"path": "published.jsonl", "changelog": mode}
    if mode == "upsert" and rng.random() < 0.5:
        del feature["publish"]["changelog"]
    return Case({"sources": {"a": source}, "features": {"f": feature}}, random_files(rng, {"a": source}))


def model_of(case):
    return features_of(case.pipeline, read_sources(case.pipeline, case.files))["f"]


def flags_for(seed):
    return [("--threads", "1"), ("--threads", "4"), ("--threads", "4", *SMALLEST_QUEUES)][seed % 3]


def entity_of(change):
    return change.get("slice"), tuple(listed(change["key"]))


def changes_of(records):
    """Leaves out the watermark records, having checked that they and the order can be trusted."""
    reached = {}
    for record in records:
        slice_ = record.get("slice")
        time = read_time(record.get("$watermark") or record["time"])
        if "$watermark" not in record:
            floor = max(reached.get(slice_, 0), reached.get(None, 0))
            assert time >= floor, f"comes after {time_text(floor)}: {compact(record)}"
            yield record
        reached[slice_] = max(time, reached.get(slice_, 0))


def apply_change(table, retracted, change, mode):
    """Refuses whatever a strict reader would, and updates that change nothing."""
    entity, op, shown = entity_of(change), change["op"], compact(change)
    if entity in retracted:
        allowed = ["+U"]
    elif entity not in table:
        allowed = ["+I"]
    else:
        allowed = ["-U" if mode == "retract" else "+U", "-D"]
    assert op in allowed, f"only {allowed} can come here: {shown}"
    if op == "+U":
        assert difference(table[entity], change["values"]), f"changes nothing: {shown}"
    if op[0] == "-" and mode == "retract":
        assert not difference(table[entity], change["values"]), f"retracts what was not there: {shown}"
    if op == "-U":
        retracted.add(entity)
    elif op == "-D":
        del table[entity]
    else:
        retracted.discard(entity)
        table[entity] = change["values"]


def assert_same_table(want, got, time):
    fault = difference(*({str(entity): values for entity, values in each.items()} for each in (want, got)))
    assert not fault, f"the table at {time_text(time)} differs at {fault}"


def assert_rebuilds_table(feature, changes, mode):
    times = [read_time(change["time"]) for change in changes]
    table, retracted = {}, set()
    for now in sorted({*times, *(record.visible_from for record in feature.source.records), LONG_AFTER}):
        for time, change in zip(times, changes, strict=True):
            if time == now:
                apply_change(table, retracted, change, mode)
        assert not retracted, f"a -U has no +U at {time_text(now)}: {retracted}"
        assert_same_table(feature.complete_values(now), table, now)


def assert_each_window_once(feature, changes):
    windows = {feature.horizon(record.time) + 1 + feature.tumble: {} for record in feature.source.records}
    for change in changes:
        window = windows.get(read_time(change["time"]))
        assert window is not None, f"no window with rows ends here: {compact(change)}"
        assert change["op"] == "+I" and entity_of(change) not in window, f"not new: {compact(change)}"
        window[entity_of(change)] = change["values"]
    for end, window in windows.items():
        assert_same_table(feature.complete_values(end), window, end)


def subscriber(rng, feature, mode, published):
    """A pipeline that reads the published lines and asks for entities around the times when they change."""
    settings = feature.settings
    facts = {"path": "facts.jsonl", "time": "time"}
    facts |= {} if mode == "append" else {"changelog": mode, "primary_key": "key"}
    facts |= {"slice": "slice"} if "slice" in feature.source.settings else {}
    names = settings.get("values") or settings["aggregates"]
    copy = {"source": "facts", "key": "key", "values": [f"values.{name}" for name in names]}
    # A window stands until the next one ends, and an empty one is not published.
    copy |= {"ttl": f"{feature.tumble - 1}ns"} if feature.tumble else {}

    reach = duration(settings.get("window") or settings.get("ttl") or settings.get("tumble") or "1s")
    records = feature.source.records
    entities = [entity for entity in map(feature.entity, records) if entity]
    entities.append(("eu" if "slice" in facts else None, ("nobody",) * len(listed(settings["key"]))))
    asks = []
    for record in rng.choices(records, k=40):
        slice_, key = feature.entity(record) or rng.choice(entities)
        time = rng.choice([record.visible_from, record.time + reach]) + rng.choice([-1, 0, 0, 1])
        asks.append({"t": time_text(time), "key": list(key) if len(key) > 1 else key[0], "slice": slice_})
    asks.sort(key=lambda ask: read_time(ask["t"]))
    pipeline = {
        "sources": {"facts": facts, "asks": {"path": "asks.jsonl", "time": "t"}},
        "features": {"f": copy},
        "triggers": {"ask": {"source": "asks", "needs": {"f": {}}} | maybe(rng, 0.5, expire_after=["0s"])},
    }
    return Case(pipeline, {"facts.jsonl": published, "asks.jsonl": [compact(ask) for ask in asks]})


@for_every_pair
def test_published_changes_applied_to_a_table_give_the_models_table_at_every_time(kind, mode):
    published = 0
    for seed in seeds(SEEDS):
        case = publisher(seed, kind, mode)
        feature = model_of(case)
        with running(case, f"TIDEGATE_SEED={seed}", flags_for(seed)) as run:
            assert_agrees(case, run)
            changes = list(changes_of(run.records("feature-f")))
            if feature.tumble:
                assert_each_window_once(feature, changes)
            else:
                assert_rebuilds_table(feature, changes, mode)
        published += len(changes)
    assert published


@for_every_pair
def test_a_second_pipeline_that_reads_the_published_file_answers_as_the_first(kind, mode):
    for seed in seeds(SEEDS):
        first = publisher(seed, kind, mode)
        feature = model_of(first)
        with running(first, f"TIDEGATE_SEED={seed}, first pipeline", flags_for(seed)) as upstream:
            second = subscriber(Random(seed), feature, mode, upstream.lines("feature-f"))
            label = f"TIDEGATE_SEED={seed}, fed by {upstream.out.parent}"
            with running(second, label, flags_for(seed + 1)) as run:
                assert not run.lines("rejects") + run.lines("late")
                assert len(run.lines("decisions")) == len(second.files["asks.jsonl"])
                for decision in run.records("decisions"):
                    at_first = feature.complete_values(read_time(decision["time"]))
                    values = at_first.get(entity_of(decision["event"]))
                    want = values and {
                        f"values.{name}": value for name, value in values.items() if name != "$partial"
                    }
                    fault = difference(want, decision["features"]["f"]["values"])
                    assert not fault, f"{fault}\n{compact(decision)}"
                    assert decision["degraded"] == ("$partial" in (values or {})), compact(decision)
