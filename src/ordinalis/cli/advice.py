"""Reword the library's advice in flags."""

import re
from collections.abc import Callable, Collection

from ordinalis.words import printable

_PHRASES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"od\.read\(path, sheet=(.+?)\), or": r"--sheet \1, or",
    r"the default draws=(\d+)": r"the default --draws \1",
    r" \(--asked, --given\)": "",
    r"exclude=\{.*?\} \((--exclude .*)\)": r"\1",
    r"levels=\[\.\.\.\]\), and put any code for no answer in missing": (
        "levels=[...]), and put any code for no answer in --missing"
    ),
    r"\b(Pinned|Equidistant|Symmetric|Separate|Pooled|Varying)Cuts\b(?!\()": (
        lambda match: f"--cuts {match[1].lower()}"
    ),
    r"Leave out (either )?cuts( or family)?": (
        lambda match: f"Leave out {match[1] or ''}--cuts{' or --family' * bool(match[2])}"
    ),
    r"make the column a categorical": "write them as distinct words",
    r"(such as|as in) \[([\d., ]+)\]": lambda match: f"{match[1]} {match[2].replace(' ', '')}",
    r"--levels as a dict by item": '--item-levels "ITEM=A,B,C"',
    r"whole scale in levels": "whole scale in --levels",
}
_POINTERS = {
    r"(?m)^summary\(\) also has(?= .*stage_prob\.$)": "--format csv --estimates also has",
    r"(?m)^summary\(\) also has": "--format csv also has",
    r"(?m)^(\.\.\. [\d,]+ more.*) in (?:summary\(\)|\.table)$": r"\1 with --format csv",
}


def in_flags(message: str, flags: Collection[str]) -> str:
    """Return a message with each argument that is one of `flags` named as that flag."""

    def flag(match: re.Match[str]) -> str:
        name = "--" + match[1].replace("_", "-")
        return name if name in flags else match[0]

    message = re.sub(r"missing=\[(.*?)\] \(--missing\)", _missing_flag, message)
    message = re.sub(r"`(\w+)`(?: \(--[\w-]+\))?", flag, message)
    message = re.sub(r"^(\w+)(?= must )", flag, message)
    for pattern, replacement in _PHRASES.items():
        message = re.sub(pattern, replacement, message)
    return "\n".join(map(printable, message.split("\n")))


def pointing_to_csv(text: str) -> str:
    """Return a printed result that sends the reader to --format csv for what it leaves out."""
    for pattern, replacement in _POINTERS.items():
        text = re.sub(pattern, replacement, text)
    return text


def _missing_flag(match: re.Match[str]) -> str:
    """Write a Python list of values as they are typed in a shell."""
    tokens = re.findall(r"""'((?:\\.|[^'])*)'|"([^"]*)"|([^,\s]+)""", match[1])
    value = ",".join("".join(token).replace(",", r"\,") for token in tokens)
    return f"--missing {value}" if re.fullmatch(r"[-\w.,]+", value) else f'--missing "{value}"'
