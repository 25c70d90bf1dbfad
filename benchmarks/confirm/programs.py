"""Confirm the recorded programs, with their examples and with none."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

from benchmarks.confirm.support import PROGRAMS, case, copy_programs, findings, release

NEEDED = 0.85


def measure(python: str, folder: Path) -> bool:
    torch = release(python)
    truth = json.loads((PROGRAMS / "truth" / f"{torch}.json").read_text())["cases"]
    files = copy_programs(folder / "cases")
    confirming = ("--confirm", "--python", python)

    # Flagged for any release, so that what is in order on this one is compared too.
    equal = []
    for file in files:
        for found in findings(file.parent, file.name, *confirming, "--examples", file.name):
            if case(found) in truth:
                seen = found["confirm"][0]
                same = seen["inputs"] == truth[case(found)]["graphs"][0]
                equal.append(same and seen["arguments_from"] == "examples")
                if not equal[-1]:
                    print(f"  differs: {case(found)}: {seen['inputs']} {seen['reason']}")
    print(f"torch {torch}, with examples: {sum(equal)} of {len(equal)} equal the recording")

    for file in files:
        file.write_text(file.read_text().partition("\nEXAMPLES = ")[0])
    verdicts: dict[str, Counter[str]] = {"free functions": Counter(), "methods": Counter()}
    for found in findings(folder / "cases", *confirming, "--torch", torch):
        seen = found["confirm"][0]
        verdicts["methods" if "." in found["symbol"] else "free functions"][seen["verdict"]] += 1
        if seen["verdict"] != "confirmed":
            print(f"  {seen['verdict']}: {case(found)}: {seen['reason']}")
    for kind, count in verdicts.items():
        confirmed = f"{count['confirmed']} of {count.total()} {kind} confirmed"
        print(f"torch {torch}, without examples: {confirmed}, {count['refuted']} refuted")
    free = verdicts["free functions"]
    return all(equal) and free["confirmed"] >= NEEDED * free.total() and not free["refuted"]
