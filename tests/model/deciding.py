"""Derived values and rules, for the few forms of expression that the random pipelines use."""

import operator
import re

from .lookups import value_of
from .spelling import field

OPERATORS = {" >= ": operator.ge, " = ": operator.eq, " + ": operator.add, " * ": operator.mul}


def evaluate(text, decision, derive):
    """Only `coalesce` has two arguments, and those are plain, so an operator is never inside brackets."""

    def inner(part):
        return evaluate(part, decision, derive)

    for sign, apply in OPERATORS.items():
        if sign in text:
            operands = list(map(inner, text.rsplit(sign, 1)))
            return None if None in operands else apply(*operands)
    if call := re.fullmatch(r"coalesce\((.*), (.*)\)", text):
        return next((value for value in map(inner, call.groups()) if value is not None), None)
    if call := re.fullmatch(r"status\(\$(.*)\)", text):
        return decision["features"][call[1]]["status"]
    if text == "$degraded":
        return decision["degraded"]
    if text.startswith("$"):
        return value_of(decision["features"], text) if "." in text else inner(derive[text[1:]])
    if text.startswith("'"):
        return text.strip("'")
    return int(text) if text.isdigit() else field(decision["event"], text)


def conclusions(settings, decision):
    """What a trigger's `derive` and `rules` add to its decision."""
    derive = settings.get("derive", {})
    added = {"derived": {name: evaluate(f"${name}", decision, derive) for name in derive}} if derive else {}
    if "rules" in settings:
        fired = [rule for rule in settings["rules"] if evaluate(rule["when"], decision, derive)]
        verdicts = [rule["then"] for rule in fired if not rule.get("shadow")]
        added["rules"] = [rule["name"] for rule in fired]
        added["verdict"] = verdicts[0] if verdicts else settings.get("otherwise")
    return added
