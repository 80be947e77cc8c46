"""Checks a file of opgate's output with other people's readers: validate.py sarif|junit FILE."""

import json
import os
import sys
from pathlib import Path

from jsonschema import validators  # type: ignore[import-untyped]
from junitparser import JUnitXml


def check_sarif(path: Path) -> None:
    """Raises unless the file meets the SARIF 2.1.0 schema, URI formats included."""
    schema = json.loads(Path(os.environ["OPGATE_SARIF_SCHEMA"]).read_text("utf-8"))
    kind = validators.validator_for(schema)
    validator = kind(schema, format_checker=kind.FORMAT_CHECKER)
    validator.validate(json.loads(path.read_text("utf-8")))


def check_junit(path: Path) -> None:
    """Raises unless the file parses, and its totals are those of its cases."""
    report = JUnitXml.fromfile(str(path))
    cases = [case for suite in report for case in suite]
    failed = [case for case in cases if not case.is_passed]
    if (report.tests, report.failures) != (len(cases), len(failed)):
        raise ValueError("the totals are not those of the cases")


if __name__ == "__main__":
    {"sarif": check_sarif, "junit": check_junit}[sys.argv[1]](Path(sys.argv[2]))
