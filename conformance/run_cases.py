#!/usr/bin/env python3
"""Runs whole-kernel cases through the warpsmith command, and compares with their expected outputs.

CONTRIBUTING.md describes a case's files, and `build_cases.py` makes its PTX and LLVM IR.
Needs numpy.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import Tally, execute, launch_options
from numpy.typing import NDArray

FORMS = ["ptx", "O0.ll", "O2.ll", "ispc"]


@dataclass
class Case:
    folder: Path
    spec: dict[str, Any]

    def buffers(self) -> list[int]:
        """The arguments whose final contents are compared."""
        files = [index for index, arg in enumerate(self.spec["args"]) if isinstance(arg, str)]
        return [index for index in files if index not in self.spec.get("scratch", [])]

    def options(self, scratch: Path) -> list[object]:
        """What follows `warpsmith run FILE`."""
        words: list[object] = ["--kernel", self.spec["kernel"]]
        if "grid" in self.spec:
            words += launch_options(self.spec["grid"], self.spec["block"])
            words += ["--shared-bytes", self.spec["shared"]]
        words += [f"--save={index}={scratch}/{index}.npy" for index in self.buffers()]
        args = [self.folder / arg if isinstance(arg, str) else arg for arg in self.spec["args"]]
        return [*words, "--", *args]

    def judge_outputs(self, scratch: Path) -> str | None:
        if not any(self.folder.glob("expected*.npy")):
            return "the case has no expected output"
        for index in self.buffers():
            expected = self.folder / f"expected{index}.npy"
            tolerance = self.spec["tolerance"]
            if not expected.exists():
                # An input must stay exactly as it was.
                expected = self.folder / self.spec["args"][index]
                tolerance = 0
            if differs(np.load(scratch / f"{index}.npy"), np.load(expected), tolerance):
                return f"argument {index} differs"
        return None


def differs(got: NDArray[Any], want: NDArray[Any], tolerance: float) -> bool:
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return True
    if tolerance == 0 or want.dtype.kind != "f":
        return got.tobytes() != want.tobytes()
    return not np.all(np.abs(got.astype("f8") - want) <= tolerance * np.abs(want).max())


def failure(case: Case, source: Path, options: argparse.Namespace, scratch: Path) -> str | None:
    """Why the case fails, or None."""
    if options.round_trip:
        ptx = scratch / "again.ptx"
        built = execute([options.warpsmith, "build", source, "--target", "ptx", "-o", ptx])
        if built.status != 0:
            return f"build: {built}"
        source = ptx
    command = [options.warpsmith, "run", source, "--device", options.device]
    ran = execute([*command, *case.options(scratch)])
    if "fault" in case.spec:
        wanted = f"error[{case.spec['fault']}]"
        is_reported = ran.status == 1 and wanted in ran.stderr
        return None if is_reported else f"wanted exit 1 and {wanted}, got {ran}"
    if ran.status != 0:
        return str(ran)
    return case.judge_outputs(scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpsmith")
    parser.add_argument("folders", nargs="+", type=Path, help="cases, or folders of them")
    parser.add_argument("--device", default="check", help="faulty cases run only on `check`")
    parser.add_argument("--form", action="append", choices=FORMS, help="all, by default")
    parser.add_argument("--round-trip", action="store_true", help="build to PTX, and run that")
    options = parser.parse_args()
    # Faults are undefined behaviour, which the optimiser need not keep.
    finds_faults = options.device == "check" and not options.round_trip

    tally = Tally()
    for path in sorted(path for folder in options.folders for path in folder.rglob("case.json")):
        case = Case(path.parent, json.loads(path.read_text()))
        if "fault" in case.spec and not finds_faults:
            continue
        for form in options.form or FORMS:
            source = case.folder / f"kernel.{form}"
            if source.exists():
                with tempfile.TemporaryDirectory() as scratch:
                    why = failure(case, source, options, Path(scratch))
                tally.add(f"{case.folder.name}/{source.name}", why)
    tally.exit()


if __name__ == "__main__":
    main()
