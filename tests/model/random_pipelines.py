"""Seeded random pipelines with their input."""

from random import Random

from .case import Case
from .random_logs import KEY_SETS, START, Log
from .spelling import UNITS, listed, time_text

AGGREGATES = {
    "rows": "count()",
    "tagged": "count(tag)",
    "kinds": "distinct(tag)",
    "amounts": "distinct(v)",
    "nested": "sum(m.z)",
    "first_at": "min(at)",
    "last_at": "max(at)",
    "last_state": "max(j)",
    "least_tag": "min(tag)",
} | {
    f"{function}_{name}": f"{function}({name})" for function in ("sum", "min", "max", "avg") for name in "vx"
}
SIZES = [(4, 12), (6, 40), (20, 30), (20, 60), (40, 60), (90, 100)]  # Seconds and records.
JOB_SIZES = [(4, 12), (6, 24), (12, 18), (20, 30)]
FILTERS = [{"s": "on"}, {"s": ["on", 1]}, {"s": ["on", "off"], "j": "c"}, {"m.z": [1, 2]}]


def maybe(rng, chance, **choices):
    """Gives each setting, by that chance, one of its choices."""
    return {name: rng.choice(options) for name, options in choices.items() if rng.random() < chance}


def random_source(rng, name, changelogs, recorded):
    count = rng.choice([1, 1, 2, 3])
    source = {"path": [f"{name}-{n}.jsonl" for n in range(count)], "time": "t", "time_unit": "ms"}
    source |= maybe(rng, 0.85, out_of_order=["0s", "0s", "1s", "2s", "5s"])
    source |= maybe(rng, 0.3, revision=["rev"], slice=["region"])
    source |= maybe(rng, 0.3, complete_from=[time_text((START + ms) * UNITS["ms"]) for ms in (0, 2000, 8000)])
    if "slice" in source and count > 1:
        source |= maybe(rng, 0.6, slices=[{"eu": [0], "us": [*range(1, count)]}, {"us": [count - 1]}])
    if recorded:
        source["arrival"] = "seen"
        source |= maybe(rng, 0.4, idle_after=["500ms", "1s", "3s"], max_ahead=["2s"])
    if changelogs and rng.random() < 0.8:
        source["changelog"] = rng.choice(["upsert", "retract", "retract"])
        if source["changelog"] == "upsert" or rng.random() < 0.55:
            source["primary_key"] = rng.choice(["k", "k", "item", ["k", "j"]])
        else:
            source.pop("revision", None)
    else:
        source |= maybe(rng, 0.25, dedup=[{"id": "id", "within": within} for within in ("1s", "1h")])
    if not recorded:
        source |= maybe(rng, 0.2, complete_until=[time_text((START + 7_210_000) * UNITS["ms"])])
    return source


def is_bag(source):
    return "changelog" in source and "primary_key" not in source


def random_feature(rng, name, source, changelogs):
    feature = {"source": name, "key": rng.choice(["k", "k", "k", ["k", "j"], "j"])}
    if source.get("primary_key", "item") != "item":
        feature |= maybe(rng, 0.5, key=[source["primary_key"]])
    feature |= maybe(rng, 0.3, where=FILTERS)
    ttl = {"ttl": ["1s", "3s", "10s"]}
    if not is_bag(source) and rng.random() < 0.45:
        feature |= maybe(rng, 0.8, values=[["v"], ["n"], ["n", "x", "absent"], ["m.z", "s", "m"], []])
        return feature | maybe(rng, 0.3, **ttl)
    feature["aggregates"] = dict(rng.sample(list(AGGREGATES.items()), rng.choice([1, 3, 6, len(AGGREGATES)])))
    if is_bag(source):
        return feature
    window, tumble = {"window": ["1s", "2s", "5s", "20s"]}, {"tumble": ["1s", "2s", "3s", "7s"]}
    return feature | maybe(rng, 1, **rng.choice([{}, ttl, window, window] + [tumble] * 3 * changelogs))


def random_sibling(rng, feature, source, changelogs):
    """An aggregate that shares the rows of another: only its window and its aggregates differ."""
    while "aggregates" not in (sibling := random_feature(rng, feature["source"], source, changelogs)):
        pass
    sibling.pop("where", None)
    return sibling | {name: feature[name] for name in ("key", "where") if name in feature}


def random_need(rng, feature, source):
    untils = ["complete", "complete", "complete", "caught_up", "none"]
    # What notifies an entity is defined only where a row cannot move to another.
    if "changelog" not in source or (source.get("primary_key") == feature["key"] and "where" not in feature):
        untils += ["ingested", "either"] * (6 if "changelog" in source else 2)
    need = maybe(rng, 0.85, until=untils)
    need |= maybe(rng, 0.45, shift=["-1ns", "-1ns", "1ns", "1s", "2s", "-1s", "-4s"])
    # A recording's clock would have to run for as long.
    if "arrival" not in source:
        need |= maybe(rng, 0.1, shift=["1h", "2h"])
    need |= maybe(rng, 0.2, key=[["buyer", "j"] if len(listed(feature["key"])) > 1 else "buyer"])
    need |= maybe(rng, 0.4, default=[{"v": -1}, {"rows": 99, "note": ["no", {"data": 0.5}]}])
    if "slice" in source:
        need |= maybe(rng, 0.3, slice=["home"])
    if "aggregates" not in feature:
        need |= maybe(rng, 0.4, max_age=["0s", "1s", "3s"])
    if need.get("until") in ("ingested", "either"):
        need |= maybe(rng, 0.5, tolerance=["1s", "2s", "10s"])
        need |= maybe(rng, 0.35, match=[{"ref": "ref"}, {"ref": "item"}, {"ref": "ref", "j": "j"}])
    if need.get("until") not in ("caught_up", "none"):
        need |= maybe(rng, 0.25, max_lag=["0s", "2s", "5s"], on_timeout=["default", "default", "best"])
    return need


def random_trigger(rng, sources, features):
    trigger = {"source": rng.choice(list(sources)), "needs": {}}
    trigger |= maybe(rng, 0.8, id=["id"], timeout=["0s", "500ms", "1s", "1.5005s", "3s", "never", "never"])
    trigger |= maybe(rng, 0.6, key=["k", "j", ["k", "j"]], expire_after=["0s", "1s", "3s", "6s", "never"])
    trigger |= maybe(rng, 0.25, where=FILTERS, on_degraded=["divert"])
    if "id" in trigger:
        trigger |= maybe(rng, 0.3, dedup=["0s", "1s", "5s"])
    for number in range(rng.choice([1, 2, 2, 3])):
        name = rng.choice(list(features))
        need = random_need(rng, features[name], sources[features[name]["source"]])
        if name in trigger["needs"]:
            trigger["needs"][f"again{number}"] = need | {"feature": name}
        else:
            trigger["needs"][name] = need
    return trigger


def random_lists(rng, keys):
    """Pools for a list of keys and a list of objects, with repeats, nulls and a key that no row has."""
    lists = [rng.choices([*keys, *keys, "nobody", None], k=length) for length in (1, 0, 1, 2, 2, 3, 5)]
    return {"peers": lists, "parts": [[{"k": key} for key in reversed(each)] for each in lists]}


def random_files(rng, sources, for_job=False):
    """A job has many more look-ups for each record, so its logs are shorter. They also hold lists."""
    keys = rng.choice(KEY_SETS)
    pools = random_lists(rng, keys) if for_job else {}
    seconds, records = rng.choice(JOB_SIZES if for_job else SIZES)
    files = {}
    for source in sources.values():
        files |= Log(rng, source, keys, seconds, pools).files(records // len(source["path"]))
    return files


def random_pipeline(rng, changelogs, recorded):
    """With `changelogs`, sources may be upsert or retract streams, and features may tumble."""
    sources = {name: random_source(rng, name, changelogs, recorded) for name in "abc"[: rng.randint(1, 3)]}
    homes = rng.choices(list(sources), k=rng.randint(1, 4))
    features = {f"f{n}": random_feature(rng, name, sources[name], changelogs) for n, name in enumerate(homes)}
    for name, feature in list(features.items()):
        if "aggregates" in feature and rng.random() < 0.5:
            features[f"{name}b"] = random_sibling(rng, feature, sources[feature["source"]], changelogs)
    triggers = {f"t{n}": random_trigger(rng, sources, features) for n in range(rng.choice([1, 1, 2, 3]))}

    needed = {need.get("feature", name) for each in triggers.values() for name, need in each["needs"].items()}
    features = {name: feature for name, feature in features.items() if name in needed}
    used = {each["source"] for each in [*features.values(), *triggers.values()]}
    sources = {name: source for name, source in sources.items() if name in used}
    pipeline = {"sources": sources, "features": features, "triggers": triggers}
    return pipeline | {"outputs": {"diverted": "diverted.jsonl"}}


def random_case(seed, changelogs, recorded):
    rng = Random(f"{seed} {changelogs} {recorded}")
    pipeline = random_pipeline(rng, changelogs, recorded)
    return Case(pipeline, random_files(rng, pipeline["sources"]))
