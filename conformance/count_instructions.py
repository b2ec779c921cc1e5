#!/usr/bin/env python3
"""Compares the machine code of CUDA kernels by two routes: nvcc, and clang -O0 with warpsmith.

Each folder of CASES holds one kernel as `kernel.O0.ll`, from clang, and as `kernel.ptx`, from nvcc.
`build_cases.py` makes such a folder. Needs ptxas and nvdisasm.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

#: The suite fails if the geometric mean of our count over nvcc's passes this.
MOST = 1.1


def instructions(ptx: Path, scratch: Path) -> int:
    """Leaves out the NOPs that pad a kernel's end."""
    cubin = scratch / "kernel.cubin"
    subprocess.run(["ptxas", "-arch=sm_90", ptx, "-o", cubin], check=True)
    listing = subprocess.check_output(["nvdisasm", "--print-code", cubin], text=True)
    return len(re.findall(r"^\s+/\*[0-9a-f]{4,}\*/\s+(?!NOP)\S", listing, re.MULTILINE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpsmith")
    parser.add_argument("cases", type=Path)
    options = parser.parse_args()
    ratios = []
    print(f"{'kernel':24} {'ours':>6} {'nvcc':>6}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        ptx = scratch / "kernel.ptx"
        for source in sorted(options.cases.glob("*/kernel.O0.ll")):
            build = [options.warpsmith, "build", source, "--target", "ptx", "-o", ptx]
            subprocess.run(build, check=True)
            ours, theirs = (
                instructions(it, scratch) for it in (ptx, source.with_name("kernel.ptx"))
            )
            ratios.append(ours / theirs)
            print(f"{source.parent.name:24} {ours:6} {theirs:6} {ours / theirs:6.2f}")
    if not ratios:
        sys.exit(f"{options.cases} holds no cases")
    mean = statistics.geometric_mean(ratios)
    print(f"geometric mean {mean:.2f}, at most {MOST}")
    sys.exit(mean > MOST)


if __name__ == "__main__":
    main()
