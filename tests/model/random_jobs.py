"""Seeded random pipelines that also have `windows`, `upto`, chains, lists, `derive`, rules and `from`."""

from random import Random

from .case import Case
from .random_pipelines import (
    is_bag,
    maybe,
    random_feature,
    random_files,
    random_need,
    random_pipeline,
    random_trigger,
)
from .spelling import listed

WINDOWS = [["1s", "5s"], ["20s", "2s", "1s"], ["2s"]]
ENRICHED = {"rows": "count()", "total": "sum(weight)", "most": "max(weight)", "known": "count(seen_rows)"}


def wait_for_watermark(need):
    for setting in ("until", "tolerance", "match"):
        need.pop(setting, None)


class Job:
    """Grows a plain random pipeline."""

    def __init__(self, rng, changelogs, recorded):
        self.rng, self.changelogs = rng, changelogs
        self.pipeline = random_pipeline(rng, changelogs, recorded)
        self.sources, self.features, self.triggers = map(
            self.pipeline.get, ("sources", "features", "triggers")
        )
        self.logs = dict(self.sources)
        self.roots = {name: name for name in self.logs}
        for trigger in self.triggers.values():
            self._extend(trigger)
        for _ in range(rng.choice([0, 1, 1, 2])):
            self._add_derived_source()
        for feature in self.features.values():
            if "window" in feature and rng.random() < 0.5:
                del feature["window"]
                feature["windows"] = rng.choice(WINDOWS)
        for trigger in self.triggers.values():
            self._add_upto(trigger)
            if "derive" in trigger or rng.random() < 0.6:
                self._add_conclusions(trigger)

    def _need(self, trigger, feature):
        """Adds a feature, and a need of it. Returns their name."""
        name = f"g{len(self.features)}"
        self.features[name] = feature
        trigger["needs"][name] = random_need(self.rng, feature, self.logs[self.roots[feature["source"]]])
        return name

    def _any_feature(self, source=None):
        source = source or self.rng.choice(list(self.logs))
        return random_feature(self.rng, source, self.logs[source], self.changelogs)

    def _extend(self, trigger):
        rng = self.rng
        if rng.random() < 0.6:
            self._need(trigger, self._any_feature(trigger["source"]))
        links = [None]
        for _ in range(rng.choice([0, 1, 1, 2])):
            tables = [name for name, source in self.logs.items() if not is_bag(source)]
            if tables:
                link = self._need(
                    trigger, {"source": rng.choice(tables), "key": "k", "values": ["buyer", "j"]}
                )
                self._key_by(trigger, link, links[-1] and f"${links[-1]}.buyer")
                links.append(link)
        for link in links[1:]:
            name = self._need(trigger, self._any_feature())
            self._key_by(trigger, name, f"${link}.buyer", rng.choice(["j", f"${rng.choice(links[1:])}.j"]))
        if rng.random() < 0.5:
            feature = self._any_feature()
            if "aggregates" not in feature:
                feature.setdefault("values", ["n"])
            name = self._need(trigger, feature | {"key": rng.choice(["k", "k", ["k", "j"]])})
            self._key_by(trigger, name, rng.choice(["peers[]", "parts[].k"]))
        # A chain may be written before the need that it rests on.
        trigger["needs"] = dict(rng.sample(list(trigger["needs"].items()), len(trigger["needs"])))

    def _key_by(self, trigger, name, for_k, for_j="j"):
        need, feature = trigger["needs"][name], self.features[name]
        if for_k:
            need["key"] = [for_j if part == "j" else for_k for part in listed(feature["key"])]
        # What notifies an entity is defined only where a row cannot move to another.
        if "changelog" in self.logs[feature["source"]] and need.get("until") in ("ingested", "either"):
            wait_for_watermark(need)

    def _add_derived_source(self):
        """The trigger that reads it is a new one, so there is no cycle."""
        rng = self.rng
        maker = rng.choice(list(self.triggers))
        origin = self.triggers[maker]["source"]
        self.triggers[maker] |= {"derive": {}} | maybe(rng, 0.3, output=[False])
        source = f"d{len(self.sources)}"
        self.sources[source] = {"from": maker}
        self.roots[source] = origin
        plain = {name: each for name, each in self.features.items() if each["source"] in self.logs}
        reader = random_trigger(rng, self.logs, plain) | maybe(rng, 0.7, source=[origin])
        # Deadlines that fall on one instant pass in no stated order, so these fall on none of the maker's.
        timeouts = [f"{ms + 10 * len(self.triggers)}ms" for ms in (0, 500, 1000, 3000)]
        reader["timeout"] = rng.choice([*timeouts, "never", "never"])
        self.triggers[f"u{len(self.triggers)}"] = reader
        for _ in range(rng.choice([1, 2])):
            feature = {"source": source, "key": rng.choice(["k", ["k", "j"]])}
            if rng.random() < 0.3:
                feature["values"] = ["weight", "n"]
            else:
                reach = rng.choice([{}, {"window": "2s"}, {"window": "20s"}, {"tumble": "2s"}])
                feature |= {"aggregates": ENRICHED} | reach
            need = reader["needs"][self._need(reader, feature)]
            wait_for_watermark(need)
            # Its lag is judged on reading, before or after the decisions of the same instant.
            need.pop("max_lag", None)
        # How far a weaker wait spreads among a derived source's answers depends on the order of decisions.
        for need in self.triggers[maker]["needs"].values():
            wait_for_watermark(need)
        for settings in self.logs.values():
            settings.pop("idle_after", None)

    def _add_upto(self, trigger):
        for name, need in trigger["needs"].items():
            is_own = self.roots[self.features[need.get("feature", name)]["source"]] == trigger["source"]
            if is_own and need.get("until") not in ("ingested", "either") and self.rng.random() < 0.6:
                need.pop("shift", None)
                need["upto"] = self.rng.choice(["instant", "self", "self", "previous", "previous"])

    def _counts(self, trigger):
        """The values of its answers that are small integers or null."""
        for name, need in trigger["needs"].items():
            feature = self.features[need.get("feature", name)]
            if not any("[]" in part for part in listed(need.get("key", []))):
                suffix = f"_{feature['windows'][0]}" if "windows" in feature else ""
                counts = [
                    each for each in ("rows", "tagged", "most") if each in feature.get("aggregates", {})
                ]
                yield from (f"${name}.{each}{suffix}" for each in counts)
                yield from (
                    f"${name}.{each}" for each in ("n", "weight") if each in feature.get("values", [])
                )

    def _add_conclusions(self, trigger):
        rng = self.rng
        count, need = rng.choice([*self._counts(trigger)] or ["n"]), rng.choice(list(trigger["needs"]))
        trigger["derive"] = {"weight": "coalesce($seen_rows, 7) * 2 + 1", "seen_rows": count}
        rules = [
            {"name": "many", "when": "$seen_rows >= 2", "then": "decline"},
            {"name": "heavy", "when": "$weight >= 9", "then": "review"},
            {"name": "absent", "when": f"status(${need}) = 'missing'", "then": "ask"},
            {"name": "blind", "when": "$degraded", "then": "review"},
        ]
        rules = [rule | maybe(rng, 0.25, shadow=[True]) for rule in rng.sample(rules, rng.randint(0, 4))]
        if rules:
            trigger |= {"rules": rules} | maybe(rng, 0.7, otherwise=["allow"])


def random_job(seed, changelogs, recorded):
    rng = Random(f"job {seed} {changelogs} {recorded}")
    job = Job(rng, changelogs, recorded)
    return Case(job.pipeline, random_files(rng, job.logs, for_job=True))
