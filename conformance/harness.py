"""What the suites share: starting a program under a time limit, and counting verdicts."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn


@dataclass
class Outcome:
    #: None if the program did not start, or did not end in time.
    status: int | None
    stdout: str
    stderr: str

    def __str__(self) -> str:
        return self.stderr if self.status is None else f"exit {self.status}: {self.stderr}"


def execute(command: Sequence[object], seconds: int = 50, folder: Path | None = None) -> Outcome:
    try:
        ran = subprocess.run(
            [str(word) for word in command],
            cwd=folder,
            check=False,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return Outcome(None, "", f"no answer in {seconds} s")
    except OSError as error:
        return Outcome(None, "", str(error))
    return Outcome(ran.returncode, ran.stdout, ran.stderr.strip())


def launch_options(grid: Sequence[int], block: Sequence[int]) -> list[str]:
    return ["--grid", ",".join(map(str, grid)), "--block", ",".join(map(str, block))]


def report(name: str, failure: str) -> None:
    """Prints one line for a failure."""
    print(f"{name}: {' '.join(failure.split())[:300]}", flush=True)


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0

    def add(self, name: str, failure: str | None) -> None:
        if failure is None:
            self.passed += 1
        else:
            self.failed += 1
            report(name, failure)

    def exit(self) -> NoReturn:
        """A run with no cases fails, since its options must be wrong."""
        print(f"{self.passed} passed, {self.failed} failed")
        sys.exit(self.failed > 0 or self.passed == 0)
