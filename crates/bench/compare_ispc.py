#!/usr/bin/env python3
"""Compares the speed of warpsmith's code with ispc's, on one thread. Needs numpy, cc and ispc.

Each NAME.ispc has a NAME.json beside it, with these keys:
  kernel     the export to call
  args       each has a numpy "type", and a "value" (a number or a list) or a "shape", which is
             filled with zeros, or at random within "range"; "whole" makes random floats whole
             numbers, so that sums of them are exact
  tolerance  how far floats may differ, relative to the array's largest magnitude
  outliers   optional: the share of an array that may differ by more, as rounding flips a branch
  not_for    optional: targets to leave out, because ispc lays the data out otherwise for them

Each compiler runs at the best of its targets. A speed is ispc's time over warpsmith's, so above 1
warpsmith is faster. Exits 1 if a build fails or results differ.
"""

import argparse
import ctypes
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

TARGETS = ["avx2-i32x8", "avx2-i32x16"]
WIDE_TARGETS = ["avx512skx-x16", "avx512skx-x32"]
RUNS = 9
LIMIT_SECONDS = 40
ALIGNMENT = 64

Array = NDArray[Any]
#: The command of each compiler, by its name.
Compilers = dict[str, list[str]]


class Failure(Exception):
    pass


@dataclass
class Build:
    function: Callable[..., object]
    compile_seconds: float


@dataclass
class Result:
    """One compiler's best time for a call, the target that gave it, and its mean compile time."""

    seconds: float
    target: str
    compile_seconds: float

    def __str__(self) -> str:
        target = self.target.replace("avx2-i32", "").replace("avx512skx-x", "z")
        return f"{1e3 * self.seconds:.1f} {target:<3}"


class Arguments:
    """A program's arguments. Each call starts from the same values, at the same addresses."""

    def __init__(self, specs: list[dict[str, Any]]) -> None:
        rng = np.random.default_rng(1)
        self.initial = [initial_value(spec, rng) for spec in specs]
        self.arrays: dict[int, Array] = {}
        self.for_c: list[object] = []
        for index, value in enumerate(self.initial):
            if value.ndim:
                self.arrays[index] = aligned_like(value)
                self.for_c.append(ctypes.c_void_p(self.arrays[index].ctypes.data))
            else:
                self.for_c.append(np.ctypeslib.as_ctypes_type(value.dtype)(value.item()))

    def time(self, build: Build) -> float:
        for index, array in self.arrays.items():
            array[...] = self.initial[index]
        start = time.perf_counter()
        build.function(*self.for_c)
        return time.perf_counter() - start


def initial_value(spec: dict[str, Any], rng: np.random.Generator) -> Array:
    if "value" in spec:
        return np.array(spec["value"], spec["type"])
    if "range" not in spec:
        return np.zeros(spec["shape"], spec["type"])
    low, high = spec["range"]
    if np.dtype(spec["type"]).kind == "f" and not spec.get("whole"):
        return np.asarray(rng.uniform(low, high, spec["shape"]), spec["type"])
    return np.asarray(rng.integers(low, high, spec["shape"]), spec["type"])


def aligned_like(array: Array) -> Array:
    memory = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)


def execute(*command: str) -> float:
    """Gives the seconds that it took."""
    start = time.perf_counter()
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, timeout=LIMIT_SECONDS)
    except subprocess.CalledProcessError as error:
        raise Failure(f"{command[0]} failed: {' '.join(error.stderr.split())[:300]}") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(str(error)) from error
    return time.perf_counter() - start


def build(compiler: list[str], source: Path, kernel: str, target: str, stem: Path) -> Build:
    outputs = ["-o", f"{stem}.o", "-h", f"{stem}.h"]
    seconds = execute(*compiler, str(source), *outputs, f"--target={target}", "-O2", "--pic")
    execute("cc", "-shared", "-Wl,-z,defs", f"{stem}.o", "-lm", "-o", f"{stem}.so")
    library = ctypes.CDLL(f"{stem}.so")
    if not hasattr(library, kernel):
        raise Failure(f"{compiler[0]} did not export {kernel}")
    return Build(library[kernel], seconds)


def share_differing(got: Array, want: Array, tolerance: float) -> float:
    if want.dtype.kind != "f":
        return float(np.mean(got != want))
    is_close = np.abs(got - want) <= tolerance * np.abs(want).max()
    return float(np.mean(~is_close))


def compare(ours: Build, theirs: Build, arguments: Arguments, spec: dict[str, Any]) -> None:
    arguments.time(theirs)
    wanted = {index: array.copy() for index, array in arguments.arrays.items()}
    arguments.time(ours)
    for index, want in wanted.items():
        share = share_differing(arguments.arrays[index], want, spec["tolerance"])
        if share > spec.get("outliers", 0):
            name = spec["args"][index].get("name", index)
            raise Failure(f"results differ in {100 * share:.3g}% of {name}")


def measure(
    compilers: Compilers, source: Path, targets: list[str], scratch: Path
) -> dict[str, Result]:
    spec = json.loads(source.with_suffix(".json").read_text())
    targets = [target for target in targets if target not in spec.get("not_for", [])]
    builds = {}
    for target in targets:
        for name, compiler in compilers.items():
            stem = scratch / f"{name}-{target}"
            try:
                builds[name, target] = build(compiler, source, spec["kernel"], target, stem)
            except Failure:
                if target not in WIDE_TARGETS:
                    raise
                print(f"{source.stem:<16}{name} has no {target}", flush=True)

    # The signal ends this process if a program hangs.
    signal.alarm(LIMIT_SECONDS)
    arguments = Arguments(spec["args"])
    for target in targets:
        if all((name, target) in builds for name in compilers):
            compare(builds["warpsmith", target], builds["ispc", target], arguments, spec)

    # The builds alternate, so that a busy spell on the machine hits them all.
    times: dict[str, list[tuple[float, str]]] = {name: [] for name in compilers}
    for _ in range(RUNS):
        for (name, target), each in builds.items():
            times[name].append((arguments.time(each), target))
    results = {}
    for name in compilers:
        seconds, best = min(times[name])
        compile_seconds = mean(builds[name, it].compile_seconds for it in targets if it in TARGETS)
        results[name] = Result(seconds, best, compile_seconds)
    return results


def measure_apart(compilers: Compilers, source: Path, targets: list[str]) -> dict[str, Result]:
    """Measures in a child process, so that a crash or a hang fails only one program."""
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as child:
        try:
            return child.submit(measure, compilers, source, targets, Path(scratch)).result()
        except BrokenProcessPool as error:
            raise Failure(f"it crashed, or ran for over {LIMIT_SECONDS} s") from error


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("warpsmith")
    parser.add_argument("--ispc", default="ispc", help="the baseline's command")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parent / "ispc")
    parser.add_argument("--only", default="", metavar="TEXT", help="programs whose names hold this")
    parser.add_argument("--wide", action="store_true", help="add AVX-512, if the processor has it")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    targets = TARGETS
    if options.wide and "avx512vl" in Path("/proc/cpuinfo").read_text():
        targets = TARGETS + WIDE_TARGETS
    compilers = {"ispc": [options.ispc], "warpsmith": [options.warpsmith, "ispc"]}
    sources = sorted(it for it in options.programs.glob("*.ispc") if options.only in it.stem)
    if not sources:
        sys.exit("no programs found")

    row = "{:<16}{!s:>12}{!s:>16}{:>8}{:>18}{:>23}".format
    print(row("program", "ispc ms", "warpsmith ms", "speed", "ispc compile ms", "our compile ms"))
    speeds: list[float] = []
    compile_speeds: list[float] = []
    for source in sources:
        sys.stdout.flush()
        try:
            results = measure_apart(compilers, source, targets)
        except Failure as why:
            print(f"{source.stem:<16}{why}")
            continue
        theirs, ours = results["ispc"], results["warpsmith"]
        speeds.append(theirs.seconds / ours.seconds)
        compile_speeds.append(theirs.compile_seconds / ours.compile_seconds)
        compile_times = [f"{1e3 * it.compile_seconds:.0f}" for it in (theirs, ours)]
        print(row(source.stem, theirs, ours, f"{speeds[-1]:.2f}", *compile_times))
    if len(speeds) < len(sources):
        sys.exit(f"{len(sources) - len(speeds)} of {len(sources)} programs failed")
    print(
        f"geometric mean speed {geometric_mean(speeds):.2f}, worst {min(speeds):.2f}, "
        f"compiling {geometric_mean(compile_speeds):.1f} times as fast"
    )


if __name__ == "__main__":
    main()
