"""What expressions mean, against DuckDB and by example, and how their mistakes are told."""

import datetime as dt
import json
import os
import random
import re

import duckdb
import pytest
from driver import order, outcome, risk

# By type: how tightly a form binds, and its text. A digit is the least that an operand must bind.
FORMS = {
    "int": [
        (7, "{int7} + {int8}"),
        (7, "{int7} - {int8}"),
        (8, "{int8} * {int9}"),
        (8, "{int8} % nullif({int}, 0)"),
        (9, "- {int9}"),
        "abs({int})",
        "round({int}, -1)",
        "length({text})",
        "len(xs)",
        "list_min(xs)",
        "list_max(items[].n)",
        "cast(list_sum(xs) as bigint)",
        "cast({real} as bigint)",
        "cast({bool} as bigint)",
        "cast(cast({int} as varchar) as bigint)",
        "hour({time})",
        "isodow({time})",
        "hour({time}, 'America/St_Johns')",
        "isodow({time}, 'Asia/Tokyo')",
    ],
    "real": [
        (7, "{real7} + {int8}"),
        (7, "{real7} - {real8}"),
        (8, "{real8} * {real9}"),
        (8, "{int8} / nullif({int}, 0)"),
        (8, "{real8} / nullif({real}, 0)"),
        (8, "{real8} % nullif({real}, 0)"),
        "abs({real})",
        "round({real})",
        "round({real}, 1)",
        "floor({real})",
        "ceil({real})",
        "sqrt(abs({real}))",
        "exp(least({real}, 3e0))",
        "ln(abs({real}) + 1)",
        "log10(abs({int}) + 1)",
        "pow({real}, 2)",
        "list_avg(xs)",
        "cast({int} as double)",
        "(epoch({time}) - 1767225600)",
    ],
    "text": [
        (6, "{text6} || {text7}"),
        (6, "{text6} || {int7}"),
        "lower({text})",
        "upper({text})",
        "trim({text})",
        "trim({text}, {text})",
        "substr({text}, {int})",
        "substr({text}, {int}, {int})",
        "split_part({text}, {text}, {int})",
        "replace({text}, {text}, {text})",
        "regexp_extract({text}, '([a-z])(.)?', 2)",
        "regexp_extract({text}, '[^a]+')",
        "sha256({text})",
        "cast({real} as varchar)",
        "cast({bool} as varchar)",
        "cast({time} as varchar)",
    ],
    "bool": [
        (0, "{bool} or {bool1}"),
        (1, "{bool1} AND {bool2}"),
        (2, "not {bool2}"),
        *((3, f"{{{kind}4}} is {no}null") for kind in ("int", "text", "bool") for no in ("", "not ")),
        *(
            (4, f"{{{kind}6}} {operator} {{{kind}6}}")
            for kind in ("int", "real", "text", "time", "bool")
            for operator in ("=", "<>", "<", ">=")
        ),
        (4, "{int6} != {real6}"),
        (4, "{int6} <= {real6}"),
        (4, "{real6} > {int6}"),
        (5, "{int6} in ({int}, {int}, 2)"),
        (5, "{text6} not in ({text}, 'a')"),
        (5, "{int6} between {int6} and {int6}"),
        (5, "{real6} not between {real6} and {int6}"),
        (5, "{text6} like {text6}"),
        (5, "{text6} not like '%a_%'"),
        "starts_with({text}, {text})",
        "ends_with({text}, {text})",
        "contains({text}, {text})",
        "regexp_matches({text}, '^.?[aé]')",
        "list_contains(xs, {int})",
        "cast({int} as boolean)",
    ],
    "time": [],
}
OF_ANY_TYPE = [
    "coalesce({T}, {T})",
    "nullif({T}, {T})",
    "least({T}, {T})",
    "greatest({T}, {T}, {T})",
    "case when {bool} then {T} end",
    "CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} ELSE {T} END",
    "case {int} when {int} then {T} else {T} end",
]
LEAVES = {
    "int": ["i", "j", "inner_.k", '"odd name"', "0", "2", "13"],
    "real": ["x", "y", "25e-1", "1e-1"],
    "text": ["s", "u", "''", "'a'", "','", "'it''s'", "'%'"],
    "bool": ["p", "q", "true", "false"],
    "time": ["cast(at_ as timestamp)", "cast('2026-01-03 04:05:06.5' as timestamp)"],
}
COLUMNS = (
    "{i: 'bigint', j: 'bigint', inner_: 'struct(k bigint)', 'odd name': 'bigint', x: 'double', y: 'double', "
    "s: 'varchar', u: 'varchar', p: 'boolean', q: 'boolean', at_: 'varchar', xs: 'bigint[]', "
    "items: 'struct(n bigint)[]'}"
)


def random_expression(rng, kind, depth, least=0):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[kind])
    form = rng.choice(FORMS[kind] + OF_ANY_TYPE)
    binding, text = form if isinstance(form, tuple) else (10, form.replace("{T}", f"{{{kind}}}"))
    text = re.sub(
        r"\{([a-z]+)(\d?)\}", lambda m: random_expression(rng, m[1], depth - 1, int(m[2] or 0)), text
    )
    return f"({text})" if binding < least or rng.random() < 0.05 else text


def random_record(rng):
    def maybe(value):
        return None if rng.random() < 0.15 else value

    def text():
        return maybe("".join(rng.choices('aaAb,,_%é ßЖ😀"\\\n', k=rng.randrange(7))))

    moment = dt.datetime(2026, 1, 1) + dt.timedelta(milliseconds=250 * rng.randrange(10**8))
    return {
        **{name: maybe(rng.randint(-6, 6)) for name in ("i", "j", "odd name")},
        **{name: maybe(rng.randint(-40, 40) / rng.choice((1, 2, 10))) for name in "xy"},
        **{name: text() for name in "su"},
        **{name: maybe(rng.random() < 0.5) for name in "pq"},
        "inner_": maybe({"k": rng.randint(-99, 99)}),
        "at_": maybe(moment.isoformat()),
        "xs": maybe([maybe(rng.randint(-3, 3)) for _ in range(rng.randrange(4))]),
        "items": maybe([maybe({"n": maybe(rng.randrange(9))}) for _ in range(rng.randrange(4))]),
    }


def for_duckdb(text):
    text = text.replace("items[].n", "list_transform(items, lambda e: e.n)")
    return re.sub(r"\b(hour|isodow|list_contains)\(", r"our_\1(", text)


def computed(gate, expressions, records, settings=None):
    """For each record, its status and the value of each expression."""
    names = [f"e{n}" for n in range(len(expressions))]
    fields = {f"sources.risks.fields.{name}": text for name, text in zip(names, expressions, strict=True)}
    gate.configure(fields | {"features.risk.values": names} | (settings or {}))
    gate.append("risks.jsonl", *(risk(1, 0, n) | record for n, record in enumerate(records)))
    gate.append("orders.jsonl", *(order(str(n), 2, n) for n in range(len(records))))
    gate.replay("--out", "out")
    found = [outcome(decision) for decision in sorted(gate.records(), key=lambda d: d["position"])]
    return [(status, [values[name] for name in names]) for status, _, values in found]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TIDEGATE_SEEDS", "2"))))
def test_random_expressions_agree_with_duckdb(gate, seed):
    rng = random.Random(seed)
    kinds = ("int", "real", "text", "bool")
    expressions = [random_expression(rng, rng.choice(kinds), rng.randint(1, 3)) for _ in range(400)]
    found = computed(gate, expressions, [random_record(rng) for _ in range(40)])
    assert {status for status, _ in found} == {"found"}

    database = duckdb.connect(config={"threads": 1})
    for name in ("hour", "isodow"):
        local = "timezone(z, timezone('UTC', t))"
        database.execute(f"create macro our_{name}(t) as {name}(t), (t, z) as {name}({local})")
    database.execute("create macro our_list_contains(l, x) as if(x is null, null, list_contains(l, x))")
    database.execute(f"create table r as from read_json('{gate.folder}/risks.jsonl', columns = {COLUMNS})")
    different = []
    for number, text in enumerate(expressions):
        wanted = [value for (value,) in database.execute(f"select {for_duckdb(text)} from r").fetchall()]
        for row, want in enumerate(wanted):
            got = found[row][1][number]
            is_close = isinstance(want, float) and got == pytest.approx(want, rel=1e-12)
            if not is_close and (got != want or isinstance(got, bool) != isinstance(want, bool)):
                different.append((text, row, got, want))
    assert different[:5] == []


RECORD = {
    "id": 12345678901234567890123,
    "price": "12.50",
    "limit": "9",
    "flag": "t",
    "zero": 0,
    "ms": 1767225600500,
    "early": "2026-01-01T00:00:00Z",
    "late": "2026-01-01T00:00:00.500Z",
    "ip": "10.1.2.3",
    "cell": '[{"a": {"b": 2}}, {"a.b": 3}, null]',
    "a-b": 1,
    "end": 2,
    "zone": "Asia/Tokyo",
    "bad": "12 EUR",
    "object": {"a": 1},
}
EXAMPLES = {
    "id + 1": 12345678901234567890124,
    "id % 10": 3,
    "id = 12345678901234567890124": False,
    "9223372036854775807 + 1": 2**63,
    "id * id": pytest.approx(1.5241578753238837e44),
    "price * 2": 25,
    "price > limit": True,
    "price > '9'": False,
    "price = 12.5": True,
    "zero = 'A1'": False,
    "substr(id, 1, 6)": "123456",
    "flag and true": True,
    "cast('YES' as boolean)": True,
    "cast('2.5' as bigint) + cast(2.5 as bigint)": 5,
    "1 / zero": None,
    "1 % zero": None,
    "ln(zero)": None,
    "sqrt(zero - 1)": None,
    "pow(10, 400 + zero)": None,
    "early < late": True,
    "ms > '2026-01-01'": True,
    "cast(ms as timestamp)": "2026-01-01T00:00:00.500Z",
    "cast('9999-12-31' as timestamp) > $time": True,
    "$time": "1970-01-01T00:00:00.001Z",
    "epoch(late) - epoch(early)": 0.5,
    "hour(early, '-03:30')": 20,
    "hour(early, zone)": 9,
    "ip_prefix(ip, 24)": "10.1.2.0/24",
    "ip_prefix(ip, 13)": "10.0.0.0/13",
    "ip_prefix(ip, 0)": "0.0.0.0/0",
    "ip_prefix('2001:DB8:ffff:1::7', 36)": "2001:db8:f000::/36",
    "ip_prefix('::ffff:' || ip, 32)": "10.1.2.3/32",
    "distance_km(51.5074, -0.1278, 48.8566, 2.3522)": pytest.approx(343.556, abs=0.001),
    "distance_km(0, 0, zero, 180)": pytest.approx(20015.087, abs=0.001),
    "cell[].a.b": [2, 3, None],
    '"a-b" - "end" -- a comment\n + 1': 0,
    "nullif(bad, '12 EUR')": None,
    "object is null": False,
    "case when zero = 1 then bad * 2 else 7 end": 7,
    "coalesce(zero, bad * 2)": 0,
    "bad > 1 and zero = 1": False,
    "zero = 0 or bad > 1": True,
    "bad * absent": None,
}


def test_examples_of_what_duckdb_lacks_or_does_otherwise(gate):
    settings = {"sources.risks.time_unit": "ms"}
    [(status, values)] = computed(gate, list(EXAMPLES), [RECORD], settings)
    assert (status, dict(zip(EXAMPLES, values, strict=True))) == ("found", EXAMPLES)
    assert gate.records("rejects") == []


FLAWS = [
    ("v * 2", "12 EUR", '`v` is "12 EUR", which is not a number'),
    ("v < 2", True, "`v` is true, which is not a number"),
    ("not v", 1, "`v` is 1, which is not true or false"),
    ("lower(v)", {"a": 1}, "which is not text"),
    ("hour(v)", "noon", "which is not a time"),
    ("hour($time, v)", "Mars/Base", "not a known time zone"),
    ("regexp_matches('a', v)", "(", "not a valid pattern"),
    ("ip_prefix(v, 24)", "10.1.2", "not an IP address"),
    ("ip_prefix(v, 48)", "10.1.2.3", "fewer than 48 bits"),
    ("cast(v as bigint)", 2**63, "does not fit"),
    ("list_sum(v)", [1, "x"], "not a list of numbers"),
    ("list_max(v)", [1, "x"], "cannot be compared"),
    ("v[].a", 7, "not a list"),
    ("v < n", "x", "cannot be compared with"),
    ("replace(replace(v, 'a', v), 'a', v)", "a" * 200, "over 1 MiB"),
]


def test_a_value_of_the_wrong_type_gives_null_and_is_reported(gate):
    cases = " ".join(f"when {n} then cast({text} as varchar)" for n, (text, _, _) in enumerate(FLAWS))
    found = computed(gate, [f"case n {cases} end"], [{"n": n, "v": v} for n, (_, v, _) in enumerate(FLAWS)])
    assert found == [("partial", [None])] * len(FLAWS)
    for reject, (_, _, reason) in zip(gate.records("rejects"), FLAWS, strict=True):
        assert reject["used"] and reason in reject["reason"] and "`e0`" in reject["reason"]


# A `@` marks where the error points.
MISTAKES = {
    "@lowr(a) = 'x'": "did you mean `lower`?",
    "@substring(a, 1) = 'x'": "did you mean `substr`?",
    "1 < @a-b": 'write `a - b` or `"a-b"`',
    "@$kafka_headers.trace-id = 1": '`$kafka_headers."trace-id"`',
    "a @== 1": "write `=`",
    "a @&& b": "write `and`",
    'status = @"paid"': "write 'paid' for the text",
    'a like @"%x%"': "write text as '%x%'",
    "a = @\u2018x\u2019": "plain 'single quotes'",
    "a = @'open": "no closing '",
    "@abs(a, b) > 1": "`abs` takes 1 argument, not 2",
    "@'a' + 1 > 2": "`'a'` is not a number",
    "@a + 1": "is a number, not true or false",
    "a and @2": "is a number, not true or false",
    "@$time - 5 > a": "`epoch(t)` gives its seconds",
    "$time > @'soon'": "is not a time",
    "case when a then 1 else @'high' end = 1": "is not a number",
    "regexp_matches(a, @'(')": "not a valid pattern",
    "hour(a, @'Europe/Pari') = 1": "not a known time zone",
    "ip_prefix(a, @200) = 'x'": "from 0 to 128",
    "cast(a as @int) = 1": "did you mean `bigint`?",
    "cast(@'x' as double) = 1": "is not a number",
    "1 < a @< 3": "join them with `and`",
    "a > @5m": "is not a number",
    "unit @price > 1": '"double quotes"',
    "a in (1, 2@": "expected `,` or `)`",
    "a > @": "ends too soon",
    "@$card.n > 1": "only the record and `$time`",
    "@" + "a + " * 100 + "a > 1": "more than 100 deep",
    "(" * 200 + "@" + "(" * 9000: "more than 100 deep",
    "@a in (" + "1, " * 30_000 + "1)": "longer than 65536 bytes",
}
AGGREGATE_MISTAKES = {
    "sum(@a-b)": 'write `a - b` or `"a-b"`',
    "sum(@a > 1)": "not a number",
    "sum(a *@)": "ends too soon",
    "count() filter (where a @== 1)": "write `=`",
    "count() filter (@a = 1)": "is not an aggregate",
    "quantile(a@)": "needs a number from 0 to 1",
    "quantile(a, @95)": "is not a number from 0 to 1",
    "last(a, @0)": "from 1 to 1000",
    "distinct(a, @1.5)": "is not a whole number",
    "sum(a, @2)": "takes one argument",
}


def refusals(gate, lines, **options):
    """What `check` says of these lines of settings, by the number of the line and the column."""
    pipeline = gate.folder / "pipeline.toml"
    pipeline.write_bytes("".join(lines).encode() + pipeline.read_bytes())
    said = gate.spawn("check", "pipeline.toml", **options).finish(2).stderr
    found = re.findall(r"pipeline.toml:(\d+):(\d+): (.*)", said)
    return {(int(line), int(column)): text for line, column, text in found}


def marked_places(lines):
    return [(n, line.index("@") + 1) for n, line in enumerate("".join(lines).split("\n"), 1) if "@" in line]


def test_each_mistake_has_its_place_and_a_hint(gate):
    settings = {f"triggers.t{n}.where": text for n, text in enumerate(MISTAKES)}
    settings |= {f"features.risk.aggregates.a{n}": text for n, text in enumerate(AGGREGATE_MISTAKES)}
    gate.configure(
        {"features.risk.values": None} | {f"triggers.t{n}.source": "orders" for n in range(len(MISTAKES))}
    )
    lines = [f"{name} = {json.dumps(text)}\n" for name, text in settings.items()]
    found = refusals(gate, [line.replace("@", "") for line in lines])
    assert list(found) == marked_places(lines)
    for said, wanted in zip(found.values(), (MISTAKES | AGGREGATE_MISTAKES).values(), strict=True):
        assert wanted in said


def test_a_place_is_true_in_every_kind_of_toml_string(gate):
    texts = [
        r"""'"é\" + @#'""",
        r'''"'\u00e9\U0001F600\t\\' || \"😀\" || @#"''',
        '"""\n  a +\r\n  "b" \\\n\n   + @#"""',
        "'''a ||\n 'x\\' || @#'''",
        '''"${LONG} || '$${' || @#"''',
    ]
    lines = [f'sources.risks.fields."é{n}" = {text}\n' for n, text in enumerate(texts)]
    environment = os.environ | {"LONG": "a_rather_long_name"}
    found = refusals(gate, ["\ufeff"] + [line.replace("@", "") for line in lines], env=environment)
    assert list(found) == marked_places(lines)
    assert all("cannot have `#`" in said for said in found.values())
