"""Fails unless the changelog has an upgrade step for each break that cargo-semver-checks reports.

A step is a row under the newest "Upgrading" heading that names the item as code, with its type or
module, as in `Loader::epoch`.
"""

import re
import sys
from pathlib import Path


def broken_items(report: str) -> list[str]:
    lists = re.findall(r"^Failed in:\n((?:  .*\n?)+)", report, re.MULTILINE)
    return [line.strip() for lines in lists for line in lines.splitlines()]


def named_items(changelog: str) -> list[list[str]]:
    newest_release = changelog.split("\n## ")[1]
    steps = newest_release.partition("### Upgrading")[2].partition("\n### ")[0]
    return [path.split("::") for path in re.findall(r"`(\w+(?:::\w+)+)`", steps)]


def words_of(item: str) -> set[str]:
    without_file = re.sub(r"\S+\.rs:\d+", "", item)
    return set(re.findall(r"\w+", without_file))


def is_named(item: str, path: list[str]) -> bool:
    """The report gives a method with its type, but anything else without its module."""
    return set(path if "::" in item else path[-1:]) <= words_of(item)


def main(report: str, changelog: str) -> None:
    broken = broken_items(Path(report).read_text())
    if not broken:
        sys.exit("cargo-semver-checks failed without naming a break")
    named = named_items(Path(changelog).read_text())
    unexplained = [item for item in broken if not any(is_named(item, own) for own in named)]
    if unexplained:
        sys.exit("\n  ".join([f"{changelog} has no upgrade step for:", *unexplained]))
    print(f"{changelog} has an upgrade step for each of {len(broken)} breaks")


main(*sys.argv[1:])
