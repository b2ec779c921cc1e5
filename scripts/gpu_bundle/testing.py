"""Runs each test in a process of its own, since a dead CUDA context fails all that share it."""

import os
import re
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from .process import NOT_STARTED, Outcome, execute
from .stage import STEP_SECONDS, Stage

TEST_SECONDS = 400
#: Each has a context of its own, and they take turns on the GPU.
MOST_AT_ONCE = 8
#: These take minutes on a card, and are the ones that nothing else can stand in for.
FIRST = ("forms::", "huge::")


def run_tests(stage: Stage) -> None:
    def run(program: Path, *args: str, seconds: float = TEST_SECONDS) -> Outcome:
        # As under cargo, a test runs in its package's folder.
        package = stage.files / "crates" / program.parent.name
        return execute([program, *args], stage.device.environment, package, stage.limit(seconds))

    def list_tests(program: Path, *args: str) -> set[str]:
        listed = run(program, "--list", *args, seconds=STEP_SECONDS)
        if listed.status != 0:
            stage.fail(title(program, " ".join(["--list", *args])), listed, last_lines=6)
        return set(re.findall(r"^(.+): test$", listed.output, re.MULTILINE))

    tests = []
    for program in sorted(stage.files.glob("tests/*/*")):
        ignored = list_tests(program, "--ignored")
        if stage.device.kind == "cuda":
            # These need 17 GiB, and minutes on anything but a large card.
            ignored = {name for name in ignored if "huge::" not in name}
        tests += [(program, name) for name in sorted(list_tests(program) - ignored)]
    tests.sort(key=lambda test: not any(word in test[1] for word in FIRST))

    passed, not_started, skips = 0, 0, set()
    pool = ThreadPoolExecutor(min(MOST_AT_ONCE, os.cpu_count() or 1))
    try:
        running = {
            pool.submit(run, program, "--exact", name, "--include-ignored", "--nocapture"): title(
                program, name
            )
            for program, name in tests
        }
        for count, done in enumerate(as_completed(running), 1):
            name, outcome = running[done], done.result()
            stage.journal.keep(f"{stage.name}/{name}", f"{outcome}\n{outcome.output}")
            skips.update(re.findall(r"\bskipped.*", outcome.output))
            if outcome.status == 0 and "ok. 1 passed" in outcome.output:
                passed += 1
            elif outcome is NOT_STARTED:
                not_started += 1
            else:
                stage.fail(name, with_only_the_cause(outcome), last_lines=3)
            if count % 50 == 0:
                stage.journal.say(f"  {count} of {len(tests)} tests have run")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    for reason in sorted(skips):
        stage.journal.say(f"  {reason}")
    if not_started:
        stage.journal.fail(stage.name, f"there was no time left for {not_started} tests")
    if passed == 0:
        stage.journal.fail(stage.name, "no test passed")
    else:
        stage.journal.say(f"  {passed} of {len(tests)} tests passed")


def title(program: Path, test: str) -> str:
    return f"{program.parent.name}/{program.name}/{test.replace('::', '.')}"


def with_only_the_cause(outcome: Outcome) -> Outcome:
    """The harness ends with lines that say nothing of the cause."""
    cause = re.search(r"panicked at.*\n.*|^Error: .*", outcome.output, re.MULTILINE)
    return Outcome(outcome.status, cause[0], outcome.seconds) if cause else outcome
