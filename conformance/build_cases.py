#!/usr/bin/env python3
"""Copies the CUDA cases to a folder, and compiles each there to PTX or LLVM IR.

What is up to date is left alone. The form `ptx` needs nvcc, and the others clang-19.
"""

import argparse
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CASES = Path(__file__).resolve().parent / "cases"
SHIM = CASES / "cuda_shim.h"
CLANG = [
    *["clang-19", "-x", "cuda", "--cuda-device-only", "--cuda-gpu-arch=sm_80"],
    *["--cuda-feature=+ptx70", "-nocudainc", "-nocudalib", "-include", str(SHIM)],
    *["-Wno-unknown-cuda-version", "-S", "-emit-llvm"],
]
COMPILERS = {
    "ptx": ["nvcc", "-ptx", "-arch=sm_80"],
    "O0.ll": [*CLANG, "-O0"],
    "O2.ll": [*CLANG, "-O2"],
}


def build(source: Path, copy: Path, forms: list[str]) -> None:
    shutil.copytree(source, copy, dirs_exist_ok=True)
    is_nvcc_only = json.loads((source / "case.json").read_text()).get("nvcc_only", False)
    changed = max(path.stat().st_mtime for path in [source / "kernel.cu", SHIM, Path(__file__)])
    for form in forms:
        if is_nvcc_only and form != "ptx":
            continue
        output = copy / f"kernel.{form}"
        if not output.exists() or output.stat().st_mtime < changed:
            subprocess.run([*COMPILERS[form], "kernel.cu", "-o", output.name], cwd=copy, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--form", action="append", choices=COMPILERS, help="all, by default")
    options = parser.parse_args()
    forms = options.form or list(COMPILERS)
    for form in forms:
        if not shutil.which(COMPILERS[form][0]):
            parser.error(f"the form {form} needs {COMPILERS[form][0]} on PATH")

    sources = [kernel.parent for kernel in CASES.glob("*/kernel.cu")]
    with ThreadPoolExecutor(2) as pool:
        builds = [pool.submit(build, it, options.folder / it.name, forms) for it in sources]
        for each in builds:
            each.result()


if __name__ == "__main__":
    main()
