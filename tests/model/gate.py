"""What `tidegate replay` must write for a pipeline and its input."""

from dataclasses import dataclass
from math import inf

from .logs import Line, is_trigger, read_sources
from .needs import Need
from .spelling import UNITS, duration, field, key_text, time_text
from .tables import Feature


@dataclass
class Trigger:
    name: str
    settings: dict
    id: str
    record: Line
    needs: dict

    @property
    def deadline(self):
        return self.record.arrival + duration(self.settings.get("timeout", "10s"))

    def waits(self, end_of_sources):
        return {name: need.end_of_wait(self.deadline, end_of_sources) for name, need in self.needs.items()}

    def released_at(self, waits):
        return max((now for now, _ in waits.values()), default=self.record.arrival)

    def decision(self, end_of_sources):
        waits = self.waits(end_of_sources)
        answers = {name: need.answer(*waits[name]) for name, need in self.needs.items()}
        return {
            "trigger": self.name,
            "id": self.id,
            "partition": self.record.partition,
            "position": self.record.position,
            "time": time_text(self.record.time),
            "degraded": any(map(is_degraded, answers.values())),
            "waited_ms": (self.released_at(waits) - self.record.arrival) // UNITS["ms"],
            "event": self.record.event,
            "features": answers,
        }


def is_degraded(answer):
    return answer["wait"] == "timeout" or answer["status"] not in ("found", "missing")


def expire_after(settings, source):
    if "expire_after" in settings:
        return duration(settings["expire_after"])
    return duration(source.settings.get("out_of_order", "never")) + UNITS["h"]


def find_triggers(name, settings, source, features):
    dedup = duration(settings["dedup"]) if "dedup" in settings else -1
    for partition in source.partitions:
        earlier = []
        greatest = -inf
        for record in (line for line in partition if line.kind == "record"):
            expired = greatest - record.time > expire_after(settings, source)
            greatest = max(greatest, record.time)
            if not is_trigger(record, settings):
                continue
            place = f"{record.partition}:{record.position}"
            id_ = key_text(field(record.event, settings["id"])) if "id" in settings else place
            repeated = any(other == id_ and abs(time - record.time) <= dedup for other, time in earlier)
            earlier.append((id_, record.time))
            if not repeated:
                needs = {
                    label: Need(need, features[need.get("feature", label)], record, expired)
                    for label, need in settings["needs"].items()
                }
                yield Trigger(name, settings, id_, record, needs)


def features_of(pipeline, sources):
    return {name: Feature(each, sources[each["source"]]) for name, each in pipeline["features"].items()}


def triggers_of(pipeline, sources):
    """The triggers, and the instant at which the sources end."""
    features = features_of(pipeline, sources)
    triggers = [
        trigger
        for name, settings in pipeline.get("triggers", {}).items()
        for trigger in find_triggers(name, settings, sources[settings["source"]], features)
    ]
    # The sources end once all has arrived and every trigger with a deadline is out.
    end_of_sources = max(
        [line.arrival for source in sources.values() for line in source.lines]
        + [trigger.released_at(trigger.waits(inf)) for trigger in triggers if trigger.deadline < inf]
    )
    return triggers, end_of_sources


def replay(pipeline, files):
    """The records of each output. A reject has no `reason`, since its wording is free."""
    sources = read_sources(pipeline, files)
    triggers, end_of_sources = triggers_of(pipeline, sources)
    outputs = {"decisions": [], "diverted": [], "late": [], "rejects": []}
    for trigger in triggers:
        decision = trigger.decision(end_of_sources)
        diverted = decision["degraded"] and trigger.settings.get("on_degraded") == "divert"
        outputs["diverted" if diverted else "decisions"].append(decision)
    for source in sources.values():
        features = [each for each in features_of(pipeline, sources).values() if each.source is source]
        for line in source.lines:
            place = {"source": source.name, "partition": line.partition, "position": line.position}
            is_row = line.kind == "record" and not line.is_resent
            if line.kind == "reject" or (is_row and any(feature.is_flawed(line) for feature in features)):
                outputs["rejects"].append(place | {"raw": line.raw} | ({"used": True} if is_row else {}))
            if line.kind == "record" and line.time < line.watermark:
                times = {"time": time_text(line.time), "watermark": time_text(line.watermark)}
                outputs["late"].append(place | times | {"event": line.event})
    return outputs
