"""One stage on one device: its steps, and the time that they may take."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from .figures import Times, compare
from .journal import Journal
from .process import Command, Outcome, execute

#: With the unpacking, and the end of a step that hangs, this is under ten minutes.
STAGE_SECONDS = 540
STEP_SECONDS = 100


@dataclass
class Device:
    name: str
    #: All of the environment in which programs find it.
    environment: dict[str, str]
    is_gpu: bool = False
    #: What the library's benchmarks have measured so far.
    times: Times = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]


class Stage:
    def __init__(
        self, name: str, device: Device, files: Path, journal: Journal, is_quick: bool
    ) -> None:
        self.name = f"{device.name}/{name}"
        self.device = device
        self.files = files
        self.journal = journal
        self.is_quick = is_quick
        self.deadline = monotonic() + STAGE_SECONDS

    def limit(self, seconds: float) -> float:
        chosen = float(os.environ.get("WARPSMITH_STEP_SECONDS", seconds))
        return min(chosen, self.deadline - monotonic())

    def step(
        self, name: str, command: Command, seconds: float = STEP_SECONDS, is_shown: bool = True
    ) -> str:
        """Gives its output, whether or not it failed."""

        def show(line: str) -> None:
            # Each benchmark starts with these two, which the stage `devices` has shown.
            if is_shown and not line.startswith((self.device.name, "copy   ")):
                self.journal.say(f"  {line}")

        outcome = execute(command, self.device.environment, self.files, self.limit(seconds), show)
        self.journal.keep(f"{self.name}/{name}", outcome.output)
        if outcome.status == 0:
            self.journal.verdict("ok", f"{self.name}/{name}", str(outcome))
        else:
            self.fail(name, outcome, last_lines=0 if is_shown else 6)
        return outcome.output

    def fail(self, name: str, outcome: Outcome, last_lines: int) -> None:
        self.journal.fail(f"{self.name}/{name}", str(outcome))
        lines = outcome.output.strip().splitlines()
        for line in lines[max(len(lines) - last_lines, 0) :]:
            self.journal.say(f"  {line[:200]}")

    def skip(self, name: str, reason: str) -> None:
        self.journal.verdict("skipped", f"{self.name}/{name}", reason)

    def compare(self, title: str, ours: Times, theirs: Times) -> None:
        rows = compare(ours, theirs)
        if not rows:
            self.journal.fail(f"{self.name}/{title}", "no figure has its match on the other side")
            return
        self.journal.table(f"our speed on {self.device.name} against {title}", rows)
