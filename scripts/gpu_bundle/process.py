"""Runs one program under a time limit. A crash, a hang or a dead CUDA context ends with it."""

import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

Command = Sequence[str | Path]
#: What `timeout` exits with.
OUT_OF_TIME = 124
#: For a program that does not end when it is asked to.
GRACE_SECONDS = 3


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    seconds: float

    def __str__(self) -> str:
        if self.status == OUT_OF_TIME:
            return f"out of time after {self.seconds:.0f} s"
        if self.status < 0:
            return f"killed by signal {-self.status} after {self.seconds:.0f} s"
        if self.status > 0:
            return f"exit {self.status} after {self.seconds:.0f} s"
        return f"{self.seconds:.0f} s"


NOT_STARTED = Outcome(OUT_OF_TIME, "its stage had no time left to start it\n", 0)


def execute(
    command: Command,
    environment: Mapping[str, str],
    folder: Path,
    seconds: float,
    show: Callable[[str], None] | None = None,
) -> Outcome:
    """Passes each line of output to `show` as it comes."""
    if seconds <= 0:
        return NOT_STARTED
    # `timeout` ends the program's children too, and does so even if we have been killed.
    limited = ["timeout", f"--kill-after={GRACE_SECONDS}", f"{seconds:f}", *map(str, command)]
    start, output, shown = monotonic(), "", 0
    # A pipe would stay open for as long as a process is stuck in a driver.
    with (
        tempfile.NamedTemporaryFile() as log,
        open(log.name, encoding="utf-8", errors="replace") as reader,
        subprocess.Popen(
            limited, env=environment, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as child,
    ):
        try:
            while child.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.1)
                output += reader.read()
                whole = output.rfind("\n") + 1 if child.returncode is None else len(output)
                if show:
                    for line in output[shown:whole].splitlines():
                        show(line)
                shown = whole
        finally:
            child.terminate()
    return Outcome(child.returncode, output, monotonic() - start)
