#!/usr/bin/env python3
"""Races the CPU device against the fastest programs for the same work, on one core.

  compare_cpu.py HOST library [CORPUS]   against numpy, and liblz4 on noise and a folder of .xz files
  compare_cpu.py HOST opencl FOLDER      against the best of the installed OpenCL runtimes for CPUs

HOST is the library that `cargo build --release -p warpsmith-bench --example host` makes. It needs
numpy and liblz4, and for `opencl` clang-19, pyopencl and a runtime. A kernel's first line is `// `
and JSON: its "global" and "local" sizes, its "buffers" as [dtype, length, low, high], and "n", the
`int` that follows them. A speed is the baseline's time over ours. Exits 1 if results differ.
"""

import ctypes
import json
import lzma
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

# The baselines read these as they load.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ.update(OPENBLAS_NUM_THREADS="1", POCL_CPU_MAX_CU_COUNT="1", DPCPP_CPU_NUM_CUS="1")
# These would hold OpenBLAS to the kernels of an older processor.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np

Array = Any
Work = Callable[[], object]
ROUNDS = 15
CHUNK = 1 << 16


class Race:
    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(library)
        self.host = self.call("open_host")
        self.random = np.random.default_rng(1)
        self.speeds: list[float] = []

    def call(self, name: str, *args: object) -> int:
        function = self.library[name]
        function.restype = ctypes.c_void_p
        words = (ctypes.c_void_p(arg) if isinstance(arg, int) else arg for arg in args)
        result: int = function(*words)
        return result

    def upload(self, array: Array) -> int:
        return self.call("upload", self.host, array.ctypes.data, array.nbytes)

    def require(self, name: str, buffer: int, wanted: Array) -> None:
        found = np.empty_like(wanted)
        self.call("download", buffer, found.ctypes.data)
        if wanted.dtype.kind == "f":
            is_same = np.abs(found - wanted).max() <= 2e-3 * np.abs(wanted).max()
        else:
            is_same = np.array_equal(found, wanted)
        if not is_same:
            sys.exit(f"{name}: results differ")

    def time(self, name: str, ours: Work, baselines: dict[str, Work]) -> None:
        entries = {"warpsmith": ours} | baselines
        best = dict.fromkeys(entries, float("inf"))
        for _ in range(ROUNDS):
            for who, work in entries.items():
                start = time.process_time()
                work()
                best[who] = min(best[who], time.process_time() - start)
        self.speeds.append(min(best[who] for who in baselines) / best["warpsmith"])
        times = ", ".join(f"{who} {1e3 * seconds:.1f} ms" for who, seconds in best.items())
        print(f"{name:<28}{self.speeds[-1]:>6.2f}   {times}", flush=True)

    def matmul(self, m: int, n: int, k: int) -> None:
        a, b = self.random.random((m, k), "f4"), self.random.random((k, n), "f4")
        c = np.empty((m, n), "f4")
        buffers = [self.upload(array) for array in (a, b, c)]
        ours = partial(self.call, "matmul", m, n, k, *buffers)
        self.time(f"matmul {m} x {n} x {k}", ours, {"numpy": partial(np.matmul, a, b, out=c)})
        self.require("matmul", buffers[2], c)

    def sort(self) -> None:
        keys = self.random.integers(0, 2**32, 2**22, np.uint32)
        given, result, theirs = self.upload(keys), self.upload(keys), keys.copy()

        def baseline() -> None:
            np.copyto(theirs, keys)
            theirs.sort()

        ours = partial(self.call, "sort", self.host, given, result)
        self.time("sort 2^22 u32", ours, {"numpy": baseline})
        self.require("sort", result, theirs)

    def maximum(self) -> None:
        values = self.random.random(2**24, "f4")
        given, result = self.upload(values), self.upload(np.zeros(1, "f4"))
        ours = partial(self.call, "maximum", self.host, given, result)
        self.time("max 2^24 f32", ours, {"numpy": values.max})
        self.require("max", result, values.max(keepdims=True))

    def lz4(self, name: str, data: Array) -> None:
        lz4, count = ctypes.CDLL("liblz4.so.1"), len(data) // CHUNK
        data = data[: count * CHUNK]
        blocks, back = np.empty((count, 2 * CHUNK), "u1"), np.zeros_like(data)
        given, output = self.upload(data), self.upload(back)
        batch = self.call("batch", self.host, len(data), CHUNK)
        plain, packed, unpacked = (
            [ctypes.c_void_p(row.ctypes.data) for row in array.reshape(count, -1)]
            for array in (data, blocks, back)
        )

        def compress() -> list[int]:
            return [lz4.LZ4_compress_default(*it, CHUNK, 2 * CHUNK) for it in zip(plain, packed)]

        def decompress(sizes: list[int]) -> list[int]:
            return [lz4.LZ4_decompress_safe(*it, CHUNK) for it in zip(packed, unpacked, sizes)]

        ours = partial(self.call, "compress", self.host, batch, given)
        self.time(f"lz4 compress {name}", ours, {"liblz4": compress})
        ours = partial(self.call, "decompress", self.host, batch, output)
        self.time(f"lz4 decompress {name}", ours, {"liblz4": partial(decompress, compress())})
        self.require("lz4", output, data)

    def library_kernels(self, corpus: str | None = None) -> None:
        for shape in [(1024, 1024, 1024), (32, 4096, 1024), (4096, 1, 4096)]:
            self.matmul(*shape)
        self.sort()
        self.maximum()
        if corpus:
            files = (lzma.decompress(it.read_bytes()) for it in sorted(Path(corpus).glob("*.xz")))
            self.lz4("corpus", np.frombuffer(b"".join(files), "u1"))
        self.lz4("noise", self.random.integers(0, 256, 2**23, np.uint8))

    def load(self, source: Path) -> int:
        with tempfile.TemporaryDirectory() as scratch:
            bitcode = Path(scratch) / "kernel.bc"
            clang = ["clang-19", "-target", "spir64", "-O2", "-c", "-emit-llvm"]
            subprocess.run([*clang, source, "-o", bitcode], check=True)
            return self.call("load", bytes(bitcode), source.stem.encode())

    def opencl_kernel(self, source: Path, cl: Any) -> None:
        text = source.read_text()
        spec = json.loads(text.splitlines()[0].removeprefix("// "))
        arrays = [
            self.random.uniform(low, high, length).astype(dtype)
            for dtype, length, low, high in spec["buffers"]
        ]
        buffers = [self.upload(array) for array in arrays]
        grid = [whole // part for whole, part in zip(spec["global"], spec["local"])]
        shape = (ctypes.c_uint32 * 6)(*[*grid, 1, 1][:3], *[*spec["local"], 1, 1][:3])
        pointers = (ctypes.c_void_p * len(buffers))(*buffers)
        args = (self.host, self.load(source), shape, pointers, len(buffers), spec["n"])
        ours = partial(self.call, "launch", *args)
        ours()

        def launch(kernel: Any, queue: Any, theirs: list[Any]) -> None:
            kernel(queue, spec["global"], spec["local"], *theirs, np.int32(spec["n"])).wait()

        baselines: dict[str, Work] = {}
        for platform in cl.get_platforms():
            context = cl.Context(platform.get_devices()[:1])
            queue = cl.CommandQueue(context)
            kernel = cl.Kernel(cl.Program(context, text).build(), source.stem)
            theirs = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in arrays]
            launch(kernel, queue, theirs)
            for buffer, their, like in zip(buffers, theirs, arrays):
                wanted = np.empty_like(like)
                cl.enqueue_copy(queue, wanted, their)
                self.require(f"{source.stem} against {platform.name}", buffer, wanted)
            baselines[platform.name.split()[0]] = partial(launch, kernel, queue, theirs)
        self.time(source.stem, ours, baselines)

    def opencl_kernels(self, folder: str) -> None:
        import pyopencl  # type: ignore[import-not-found, unused-ignore]

        warnings.simplefilter("ignore", pyopencl.CompilerWarning)
        for source in sorted(Path(folder).glob("*.cl")):
            self.opencl_kernel(source, pyopencl)


def main() -> None:
    match sys.argv[1:]:
        case [host, "library", *corpus] if len(corpus) <= 1:
            race = Race(host)
            race.library_kernels(*corpus)
        case [host, "opencl", folder]:
            race = Race(host)
            race.opencl_kernels(folder)
        case _:
            sys.exit(__doc__)
    print(f"geometric mean {geometric_mean(race.speeds):.2f}, worst {min(race.speeds):.2f}")


if __name__ == "__main__":
    main()
