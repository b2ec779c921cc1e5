#!/usr/bin/env python3
"""Builds a sample of a Metal library's kernels, spread over their families, and validates each.

Exits 1 if a build crashes or is invalid, or if too few are valid.
"""

import argparse
import itertools
import random
import re
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import execute, report

BUILD_SECONDS = 20
OTHER_SECONDS = 120
#: More would let a small machine run past those limits.
JOBS = 2
#: Each target's output file and validator. Output for x86 only has to exist.
TARGETS = {
    "spirv": ("kernel.spv", ["spirv-val", "--target-env", "vulkan1.3"]),
    "ptx": ("kernel.ptx", ["ptxas", "-arch=sm_90"]),
    "x86": ("kernel.o", []),
}
#: Type names are often glued to other words. Those that occur in English words must stand alone.
TYPE_NAME = re.compile(
    r"float8_e\dm\d[a-z]*|(b?float|half|bool)\d*(_t(?![a-z]))?|(u?int|complex)\d+(_t(?![a-z]))?"
    r"|(?<![a-z])u?(char|short|int|long)(?![a-z])"
)


def family(name: str) -> str:
    """A kernel's name without its types and sizes."""
    bare = re.sub(r"\d+", "", TYPE_NAME.sub("", name))
    return re.sub(r"_+", "_", bare).strip("_")


def draw(families: list[list[str]], size: int, seed: int) -> list[str]:
    """One kernel from every family before a second from any. A larger sample extends a smaller."""
    rng = random.Random(seed)
    shuffled = [rng.sample(names, len(names)) for names in rng.sample(families, len(families))]
    return [name for row in itertools.zip_longest(*shuffled) for name in row if name][:size]


def reason(message: str, metallib: str, name: str) -> str:
    """A refusal's first line, less the file, kernel and numbers that would keep like ones apart."""
    line = message.splitlines()[0].replace(metallib, "FILE")
    line = re.sub(rf"\b{re.escape(name)}\b", "KERNEL", line)
    return re.sub(r"\b\d+\b", "N", line)[:200]


def build(name: str, options: argparse.Namespace) -> tuple[str, str]:
    """The verdict, which is `valid`, `refused` or `broken`, and the reason for it."""
    output_name, validator = TARGETS[options.target]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, output_name)
        command = [options.warpsmith, "build", options.metallib, "--kernel", name]
        built = execute([*command, "--target", options.target, "-o", output], BUILD_SECONDS)
        if built.status == 2 and built.stderr:
            return "refused", reason(built.stderr, options.metallib, name)
        if built.status != 0:
            return "broken", str(built)
        if not output.is_file() or not output.stat().st_size:
            return "broken", "exit 0, but no output"
        if validator:
            judged = execute([*validator, output_name], OTHER_SECONDS, Path(scratch))
            if judged.status != 0:
                return "broken", f"{validator[0]}: {judged.stderr or judged.stdout}"
    return "valid", ""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpsmith")
    parser.add_argument("metallib")
    parser.add_argument("--target", default="spirv", choices=TARGETS)
    parser.add_argument("--sample", type=int, default=300, help="how many kernels to build")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--at-least", type=float, default=0, help="the share that must be valid")
    options = parser.parse_args()
    if options.sample < 1:
        parser.error("--sample must be at least 1")
    validator = TARGETS[options.target][1]
    if validator and not shutil.which(validator[0]):
        parser.error(f"{validator[0]} is not on PATH")
    return options


def main() -> None:
    options = parse_options()
    listed = execute([options.warpsmith, "list", options.metallib], OTHER_SECONDS)
    names = sorted(set(listed.stdout.split()))
    if listed.status != 0 or not names:
        sys.exit(f"no kernels are listed: {listed}")
    families = defaultdict(list)
    for name in names:
        families[family(name)].append(name)
    sample = draw(list(families.values()), options.sample, options.seed)
    print(f"drew {len(sample)} of {len(names)} kernels in {len(families)} families", flush=True)

    verdicts: Counter[str] = Counter()
    refusals: Counter[str] = Counter()
    with ThreadPoolExecutor(JOBS) as pool:
        results = pool.map(lambda name: build(name, options), sample)
        for name, (verdict, why) in zip(sample, results, strict=True):
            verdicts[verdict] += 1
            if verdict == "refused":
                refusals[why] += 1
            elif verdict == "broken":
                report(name, why)
    for why, count in refusals.most_common():
        print(f"{count:5} {why}")
    print(
        f"{verdicts['valid']} of {len(sample)} valid, {verdicts['refused']} refused, "
        f"{verdicts['broken']} crashed or invalid"
    )
    sys.exit(verdicts["broken"] > 0 or verdicts["valid"] / len(sample) < options.at_least)


if __name__ == "__main__":
    main()
