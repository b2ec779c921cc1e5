"""What a run leaves behind. Both files are whole after each step, since a run may be cut off."""

import time
import zipfile
from pathlib import Path

#: Of a longer log, the archive keeps the two ends.
MOST_LOG_BYTES = 256 << 10


class Journal:
    """Adds to `summary.txt` and `logs.zip`, so that runs of different stages can share a folder."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.summary = folder / "summary.txt"
        self.archive = folder / "logs.zip"
        with zipfile.ZipFile(self.archive, "a") as archive:
            earlier_runs = {name.partition("/")[0] for name in archive.namelist()}
        self.run = f"run-{len(earlier_runs) + 1}"
        self.failures: list[str] = []
        self.tables: list[str] = []
        self.say(f"== {self.run}, at {time.strftime('%F %T %Z')}")

    def say(self, text: str) -> None:
        # The file comes first, in case nobody reads our output any more.
        with self.summary.open("a", encoding="utf-8") as summary:
            print(text, file=summary)
        print(text, flush=True)

    def verdict(self, word: str, name: str, note: str) -> None:
        self.say(f"{word:<8}{name}: {note}")

    def fail(self, name: str, note: str) -> None:
        self.failures.append(name)
        self.verdict("FAILED", name, note)

    def table(self, title: str, rows: list[str]) -> None:
        """Shows it now, and again at the end, which may be all of the output that someone sees."""
        self.tables.append("\n  ".join([f"-- {title}", *rows]))
        self.say(self.tables[-1])

    def keep(self, name: str, log: str) -> None:
        if len(log) > MOST_LOG_BYTES:
            half = MOST_LOG_BYTES // 2
            log = f"{log[:half]}\n[...]\n{log[-half:]}"
        with zipfile.ZipFile(self.archive, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{self.run}/{name.replace(':', '-')}.log", log)

    def close(self) -> None:
        if self.tables:
            self.say("\n".join(["== the comparisons again", *self.tables]))
        self.say(f"== {len(self.failures)} failed; see {self.summary} and {self.archive}")
        for name in self.failures:
            self.say(f"  {name}")
