"""A need whose key is a value of another answer, or that is looked up for each element of a list."""

from .needs import Need, is_degraded
from .spelling import field, listed, read_time

# Each from the best to the worst.
WAITS = ["complete", "ingested", "caught_up", "idle", "none", "lagging", "timeout"]
STATUSES = ["found", "partial", "stale", "expired"]


def rests_on(settings):
    """The names of the needs that its key is taken from."""
    return [part[1:].split(".")[0] for part in listed(settings.get("key", [])) if part.startswith("$")]


def value_of(answers, reference):
    """What `$NEED.VALUE` stands for."""
    need, name = reference[1:].split(".", 1)
    return (answers[need]["values"] or {}).get(name)


def weakest_wait(answers):
    """The `wait` of an answer that rests on these, and its `watermark` if it has one."""
    wait = max((each["wait"] for each in answers), key=WAITS.index, default="none")
    marks = [each["watermark"] for each in answers if each["wait"] == wait and "watermark" in each]
    return {"wait": wait} | (
        {"watermark": min(marks, key=lambda text: read_time(text) or 0)} if marks else {}
    )


class Lookup:
    """Any need of one trigger, given the answers that it rests on and the instant of the last of those."""

    def __init__(self, settings, feature, trigger, upstream, asked_at):
        self.settings, self.feature, self.trigger = settings, feature, trigger
        self.answers, self.upstream, self.asked_at = upstream, list(upstream.values()), asked_at
        self.parts = listed(settings.get("key", feature.settings["key"]))

    def outcome(self, end_of_sources):
        """The instant at which it is answered, and the answer."""
        path = next((part.split("[]")[0] for part in self.parts if "[]" in part), None)
        elements = field(self.trigger.record.event, path) if path and not self.trigger.expired else None
        is_list = elements is not None
        needs = [self._need(element, is_list) for element in (elements if is_list else [None])]
        waits = [need.end_of_wait(self.trigger.deadline, end_of_sources, self.asked_at) for need in needs]
        answers = [need.answer(*wait) for need, wait in zip(needs, waits, strict=True)]
        answer = (
            self._joined(answers) if is_list else {k: v for k, v in answers[0].items() if k != "watermark"}
        )
        if answer["status"] in ("found", "missing") and any(map(is_degraded, self.upstream)):
            answer["status"] = "partial"
        # A null key is not looked up, so it has no wait of its own.
        asked = [each for each, need in zip(answers, needs, strict=True) if need.key is not None]
        return max((now for now, _ in waits), default=self.asked_at), answer | weakest_wait(
            asked + self.upstream
        )

    def _part(self, part, element):
        if part.startswith("$"):
            return value_of(self.answers, part)
        if "[]" not in part:
            return field(self.trigger.record.event, part)
        inner = part.split("[]")[1]
        return field(element, inner[1:]) if inner else element

    def _need(self, element, is_list):
        key = [self._part(part, element) for part in self.parts]
        settings = self.settings | ({"default": None} if is_list else {})
        return Need(settings, self.feature, self.trigger.record, self.trigger.expired, key)

    def _joined(self, answers):
        statuses = [each["status"] for each in answers if each["status"] != "missing"]
        names = self.feature.aggregates or self.feature.settings["values"]
        return {
            "status": max(statuses, key=STATUSES.index, default="found"),
            "as_of": max(filter(None, (each["as_of"] for each in answers)), key=read_time, default=None),
            "values": {name: [(each["values"] or {}).get(name) for each in answers] for name in names},
        }
