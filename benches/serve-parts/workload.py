"""Writes the workload of benches/serve into the current folder.

It has 100 rules and 4,096 requests, of which about half pass, in the shape of the `gate` workload
in benches/workloads/gate.rs. OPA gets the rules twice: as Rego rules, and as data that is indexed
by tool. The order in which random numbers are drawn defines the workload, so reordering the draws
changes what is measured.
"""

import json
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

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
RULE_COUNT = 100
REQUEST_COUNT = 4096
# The number of live sessions over which the calls are spread.
SESSION_COUNT = 256

# How each kind of test is written for opgate, and in Rego. The test's value replaces the braces.
OPGATE_TEMPLATES = {
    "folder": "args.file under {}",
    "most": "args.amount <= {}",
    "regions": "args.region in {}",
    "mode": "args.mode == {}",
}
REGO_TEMPLATES = {
    "folder": "startswith(input.args.file, {})",
    "most": "input.args.amount <= {}",
    "regions": "input.args.region in {}",
    "mode": "input.args.mode == {}",
}
# Both Rego policies allow a call if a passing rule matches it and no refusing rule does.
REGO_PREAMBLE = "default allow := false\nallow if { passes; not refuses }\n"
# A Rego rule that holds if any rule in one of the tool's two lists matches.
REGO_LOOKUP = """{list} if {{
    some rule in data.tools[input.tool].{list}
    rule.modes[input.args.mode]
    rule.regions[input.args.region]
    input.args.amount <= rule.most
    startswith(input.args.file, rule.folder)
}}
"""

random = Random(2)


class Rule(NamedTuple):
    """A rule, which matches a call of its tool when all of its tests hold."""

    tool: str
    refuses: bool
    # The value of each test, by the test's kind.
    tests: dict[str, Any]

    @property
    def rego_name(self) -> str:
        """The name of the Rego rule, and of the list in the data, to which this rule belongs."""
        return "refuses" if self.refuses else "passes"

    def conditions(self, templates: dict[str, str]) -> list[str]:
        """Writes each test in the language of `templates`."""
        return [templates[kind].format(json.dumps(value)) for kind, value in self.tests.items()]


def generate_rule(number: int) -> Rule:
    """Generates a rule with one to three tests. One rule in five refuses."""
    candidates = {
        "folder": f"/srv/team{random.randrange(20)}/project{random.randrange(20)}/",
        "most": random.randrange(50, 500),
        "regions": random.sample(REGIONS, 3),
        "mode": random.choice(MODES),
    }
    kinds = random.sample(list(candidates), random.randint(1, 3))

    return Rule(
        tool=TOOLS[number % len(TOOLS)],
        refuses=random.random() < 0.2,
        tests={kind: candidates[kind] for kind in kinds},
    )


def generate_request(rules: list[Rule]) -> dict[str, Any]:
    """Generates a call of a random rule's tool. Three calls in five are made to match that rule."""
    rule = random.choice(rules)
    tests_to_meet = rule.tests if random.random() < 0.6 else {}

    scratch_folder = f"/srv/team{random.randrange(100)}/scratch{random.randrange(100)}/"
    folder = tests_to_meet.get("folder", scratch_folder)
    args = {
        "file": f"{folder}src/file{random.randrange(1000)}.txt",
        "amount": random.randrange(tests_to_meet.get("most", 1000)),
        "region": random.choice(tests_to_meet.get("regions", REGIONS)),
        "mode": tests_to_meet.get("mode", random.choice(MODES)),
    }
    return {"tool": rule.tool, "args": args}


def write_lines(file_name: str, lines: list[str]) -> None:
    Path(file_name).write_text("\n".join(lines) + "\n")


def write_opgate_policy(rules: list[Rule]) -> None:
    """Writes the rules in opgate's language."""
    # With `refusal-storm`, a session that is refused half the time would soon be put on hold, and
    # the rules would no longer judge its calls.
    lines = ['use "std/control" except refusal-storm', 'reason DENIED "no"', "default fail DENIED"]
    lines += [f"tool {tool}(file: path, amount: int, region: text, mode: text)" for tool in TOOLS]

    for number, rule in enumerate(rules):
        verdict = "fail DENIED" if rule.refuses else "pass"
        condition = " and ".join(rule.conditions(OPGATE_TEMPLATES))
        lines.append(f"rule r{number}: {verdict} on {rule.tool} when {condition}")
    write_lines("gate.opg", lines)


def write_rego_rules(rules: list[Rule]) -> None:
    """Writes each rule as a Rego rule."""
    lines = ["package rules", REGO_PREAMBLE]
    for rule in rules:
        condition = "; ".join(rule.conditions(REGO_TEMPLATES))
        lines.append(f'{rule.rego_name} if {{ input.tool == "{rule.tool}"; {condition} }}')
    write_lines("rules.rego", lines)


def rule_as_data(rule: Rule) -> dict[str, Any]:
    """Turns a rule into data with all four tests. A test that the rule lacks always holds."""
    modes = [rule.tests["mode"]] if "mode" in rule.tests else MODES
    return {
        "folder": rule.tests.get("folder", ""),
        "most": rule.tests.get("most", 1 << 62),
        "regions": dict.fromkeys(rule.tests.get("regions", REGIONS), True),
        "modes": dict.fromkeys(modes, True),
    }


def write_indexed_rego(rules: list[Rule]) -> None:
    """Writes the rules as data that is indexed by tool, and the Rego policy that looks them up."""
    lookups = [REGO_LOOKUP.format(list=name) for name in ("passes", "refuses")]
    write_lines("indexed.rego", ["package indexed", REGO_PREAMBLE, *lookups])

    rules_by_tool: dict[str, dict[str, list[dict[str, Any]]]] = {
        tool: {"passes": [], "refuses": []} for tool in TOOLS
    }
    for rule in rules:
        rules_by_tool[rule.tool][rule.rego_name].append(rule_as_data(rule))
    write_lines("data.json", [json.dumps({"tools": rules_by_tool})])


def write_requests(rules: list[Rule]) -> None:
    """Writes the same calls in four forms. Each line has a URL's path, a space and a body."""
    requests = [generate_request(rules) for _ in range(REQUEST_COUNT)]
    bodies = [json.dumps(request, separators=(",", ":")) for request in requests]

    # opgate gets them as stateless decisions, and as calls in live sessions.
    write_lines("decide.requests", [f"/v1/decide {body}" for body in bodies])
    calls = [
        f"/v1/sessions/s{index % SESSION_COUNT}/calls {body}" for index, body in enumerate(bodies)
    ]
    write_lines("calls.requests", calls)

    # OPA gets them once for each form of its policy.
    for form in ("rules", "indexed"):
        queries = [f'/v1/data/{form}/allow {{"input":{body}}}' for body in bodies]
        write_lines(f"{form}.requests", queries)


def main() -> None:
    rules = [generate_rule(number) for number in range(RULE_COUNT)]

    write_opgate_policy(rules)
    write_rego_rules(rules)
    write_indexed_rego(rules)
    write_requests(rules)


if __name__ == "__main__":
    main()
