#!/usr/bin/env python3
"""Runs kernels of MLX's Metal library through the warpsmith command, against numpy's answers."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from harness import Tally, execute, launch_options
from mlx_cases import CASES, Array, Case, Output


def difference(arg: Array | Output, given: Array, saved: Array) -> str | None:
    """How a buffer after the run departs from what its argument asks for, or None."""
    if (saved.shape, saved.dtype) != (given.shape, given.dtype):
        return (
            f"came back as {saved.dtype}{list(saved.shape)}, not {given.dtype}{list(given.shape)}"
        )
    if isinstance(arg, Output):
        return arg.difference(saved)
    return None if saved.tobytes() == given.tobytes() else "is an input, but changed"


def failure(case: Case, options: argparse.Namespace, scratch: Path) -> str | None:
    """Why the case fails, or None."""
    buffers = [arg.blank() if isinstance(arg, Output) else arg for arg in case.args]
    inputs = [scratch / f"in{index}.npy" for index in range(len(buffers))]
    outputs = [scratch / f"out{index}.npy" for index in range(len(buffers))]
    for path, buffer in zip(inputs, buffers, strict=True):
        np.save(path, np.ascontiguousarray(buffer))

    command = [options.warpsmith, "run", options.metallib, "--kernel", case.kernel]
    command += ["--device", options.device, *launch_options(case.grid, case.block)]
    command += [f"--constant={index}={int(value)}" for index, value in case.constants.items()]
    command += [f"--save={index}={path}" for index, path in enumerate(outputs)]
    ran = execute([*command, "--", *inputs])
    if ran.status != 0:
        return str(ran)
    for index, arg in enumerate(case.args):
        if why := difference(arg, buffers[index], np.load(outputs[index])):
            return f"argument {index} {why}"
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpsmith")
    parser.add_argument("metallib", help="mlx.metallib, from the macOS wheel of mlx-metal 0.32.5")
    parser.add_argument("--device", default="check")
    parser.add_argument("--only", default="", metavar="TEXT", help="kernels whose names hold this")
    options = parser.parse_args()

    tally = Tally()
    for case in CASES:
        if options.only in case.kernel:
            with tempfile.TemporaryDirectory() as scratch:
                tally.add(case.kernel, failure(case, options, Path(scratch)))
    tally.exit()


if __name__ == "__main__":
    main()
