"""Writes 100 rules for opgate and for OPA, and 4,096 requests of which about half pass.

They have the shape of the `gate` workload in benches/workloads/gate.rs. OPA gets them twice, as Rego
rules and as data that is indexed by tool.
"""

import json
from pathlib import Path
from random import Random
from typing import Any

REGIONS = [
    "us-east",
    "us-west",
    "eu-west",
    "eu-north",
    "ap-south",
    "ap-east",
    "sa-east",
    "af-south",
]
MODES = ["read", "write", "append", "delete"]
TOOLS = [f"tool_{number}" for number in range(20)]
SESSIONS = 256

# How each test is written for opgate and in Rego.
TESTS = {
    "folder": ("args.file under {}", "startswith(input.args.file, {})"),
    "most": ("args.amount <= {}", "input.args.amount <= {}"),
    "regions": ("args.region in {}", "input.args.region in {}"),
    "mode": ("args.mode == {}", "input.args.mode == {}"),
}
HEAD = "default allow := false\nallow if { passes; not refuses }\n"
INDEXED = """{list} if {{
    some rule in data.tools[input.tool].{list}
    rule.modes[input.args.mode]
    rule.regions[input.args.region]
    input.args.amount <= rule.most
    startswith(input.args.file, rule.folder)
}}
"""

Rule = tuple[str, bool, dict[str, Any]]
random = Random(2)


def rule(number: int) -> Rule:
    tests = {
        "folder": f"/srv/team{random.randrange(20)}/project{random.randrange(20)}/",
        "most": random.randrange(50, 500),
        "regions": random.sample(REGIONS, 3),
        "mode": random.choice(MODES),
    }
    kinds = random.sample(list(tests), random.randint(1, 3))
    return TOOLS[number % len(TOOLS)], random.random() < 0.2, {kind: tests[kind] for kind in kinds}


def request(rules: list[Rule]) -> dict[str, Any]:
    tool, _, tests = random.choice(rules)
    met = tests if random.random() < 0.6 else {}
    folder = met.get("folder", f"/srv/team{random.randrange(100)}/scratch{random.randrange(100)}/")
    args = {
        "file": f"{folder}src/file{random.randrange(1000)}.txt",
        "amount": random.randrange(met.get("most", 1000)),
        "region": random.choice(met.get("regions", REGIONS)),
        "mode": met.get("mode", random.choice(MODES)),
    }
    return {"tool": tool, "args": args}


def written(tests: dict[str, Any], language: int) -> list[str]:
    return [TESTS[kind][language].format(json.dumps(value)) for kind, value in tests.items()]


def write(name: str, lines: list[str]) -> None:
    Path(name).write_text("\n".join(lines) + "\n")


def main() -> None:
    rules = [rule(number) for number in range(100)]
    # A session that is refused half the time would soon be held, and its calls judged no more.
    policy = ['use "std/control" except refusal-storm', 'reason DENIED "no"', "default fail DENIED"]
    policy += [f"tool {tool}(file: path, amount: int, region: text, mode: text)" for tool in TOOLS]
    rego, data = ["package rules", HEAD], {tool: {"passes": [], "refuses": []} for tool in TOOLS}
    for number, (tool, refuses, tests) in enumerate(rules):
        verdict, head = ("fail DENIED", "refuses") if refuses else ("pass", "passes")
        policy.append(f"rule r{number}: {verdict} on {tool} when {' and '.join(written(tests, 0))}")
        rego.append(f'{head} if {{ input.tool == "{tool}"; {"; ".join(written(tests, 1))} }}')
        data[tool][head].append(
            {
                "folder": tests.get("folder", ""),
                "most": tests.get("most", 1 << 62),
                "regions": dict.fromkeys(tests.get("regions", REGIONS), True),
                "modes": dict.fromkeys([tests["mode"]] if "mode" in tests else MODES, True),
            }
        )
    write("gate.opg", policy)
    write("rules.rego", rego)
    lists = [INDEXED.format(list=name) for name in ("passes", "refuses")]
    write("indexed.rego", ["package indexed", HEAD, *lists])
    write("data.json", [json.dumps({"tools": data})])

    bodies = [json.dumps(request(rules), separators=(",", ":")) for _ in range(4096)]
    write("decide.requests", [f"/v1/decide {body}" for body in bodies])
    calls = [f"/v1/sessions/s{at % SESSIONS}/calls {body}" for at, body in enumerate(bodies)]
    write("calls.requests", calls)
    for form in ("rules", "indexed"):
        write(f"{form}.requests", [f'/v1/data/{form}/allow {{"input":{body}}}' for body in bodies])


main()
