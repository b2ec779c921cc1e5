"""What each stage runs. The table at the end has them in order, the most valuable figures first."""

import os
import shutil
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from .figures import (
    Times,
    read_bench,
    read_best_stencil,
    read_cub,
    read_nvcomp,
    read_times,
)
from .stage import Stage
from .testing import run_tests

CUB_HAS = ["reduce", "scan", "histogram", "sort"]
TORCH_HAS = ["softmax", "rms-norm"]


def bench_command(stage: Stage, *args: str) -> list[str | Path]:
    sizes = ["--small"] if stage.is_quick else []
    return [stage.files / "warpsmith", "bench", *sizes, *args]


def bench(stage: Stage, name: str, *args: str) -> Times:
    """One benchmark, in a process of its own."""
    times = read_bench(stage.step(name, bench_command(stage, *(args or [name]))))
    stage.device.times.update(times)
    return times


def corpus(stage: Stage) -> list[Path]:
    return sorted(stage.files.glob("samples/*"))


def can_race(stage: Stage, name: str, is_there: bool, lack: str) -> bool:
    if stage.device.kind != "cuda":
        stage.skip(name, "it runs only on CUDA")
    elif stage.is_quick:
        stage.skip(name, "it has no small sizes")
    elif not is_there:
        stage.skip(name, lack)
    else:
        return True
    return False


def baseline(stage: Stage, name: str, *args: Path) -> str:
    """Its output, which is empty if it cannot run here."""
    program = stage.files / "baselines" / name
    if not can_race(stage, f"baseline-{name}", program.exists(), "the bundle was built without it"):
        return ""
    folders = filter(None, [str(program.parent), os.environ.get("LD_LIBRARY_PATH")])
    # The baselines take the first GPU that they see.
    ordinal = int(stage.device.name.partition(":")[2] or 0)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpu = visible.split(",")[ordinal] if visible else ordinal
    variables = [f"LD_LIBRARY_PATH={':'.join(folders)}", f"CUDA_VISIBLE_DEVICES={gpu}"]
    # C holds its output back unless that goes to a terminal, and a crash would lose it.
    return stage.step(f"baseline-{name}", ["env", *variables, "stdbuf", "-oL", program, *args])


def race_torch(stage: Stage, group: str, ours: Times, title: str) -> None:
    if can_race(stage, "baseline-torch", bool(find_spec("torch")), "it needs Python with PyTorch"):
        command = [sys.executable, str(stage.files / "torch_baseline.py"), stage.device.name, group]
        stage.compare(title, ours, read_times(stage.step("baseline-torch", command)))


def devices(stage: Stage) -> None:
    if stage.device.is_gpu and shutil.which("nvidia-smi"):
        facts = "name,driver_version,memory.total,clocks.max.sm,power.limit"
        stage.step("nvidia-smi", ["nvidia-smi", f"--query-gpu={facts}", "--format=csv,noheader"])
    output = stage.step("copy", bench_command(stage, "copy"), is_shown=False)
    for line in output.splitlines():
        if line.startswith("copy "):
            stage.journal.say(f"  {line}")


def lz4(stage: Stage) -> None:
    ours = {} if corpus(stage) else bench(stage, "lz4")
    for file in corpus(stage):
        ours.update(bench(stage, file.name, "lz4", f"--input={file}"))
    if output := baseline(stage, "lz4_nvcomp", *corpus(stage)):
        stage.compare("nvCOMP", ours, read_nvcomp(output))
    baseline(stage, "lz4_warp", *corpus(stage))


def stencil(stage: Stage) -> None:
    ours = bench(stage, "stencil")
    if output := baseline(stage, "stencil"):
        stage.compare("the best stencil under nvcc", ours, read_best_stencil(output))
    # The baseline's size is too much for a CPU.
    size = "512" if stage.device.is_gpu and not stage.is_quick else "48"
    stage.step("wave", [stage.files / "examples/wave", "--size", size, "--steps", "200"])


def matmul(stage: Stage) -> None:
    race_torch(stage, "matmul", bench(stage, "matmul"), "cuBLAS, through PyTorch")


def primitives(stage: Stage) -> None:
    ours: Times = {}
    for name in CUB_HAS:
        ours.update(bench(stage, name))
    if output := baseline(stage, "primitives"):
        stage.compare("CUB", ours, read_cub(output))
    for name in TORCH_HAS:
        ours.update(bench(stage, name))
    race_torch(stage, "rows", ours, "PyTorch")
    bench(stage, "transpose")


def host(stage: Stage) -> None:
    race_torch(stage, "copies", bench(stage, "host-copy"), "PyTorch's copies")
    stage.step("launch", [stage.files / "benches/launch"])


def examples(stage: Stage) -> None:
    warpsmith, cases = stage.files / "warpsmith", stage.files / "cases"
    for form in "ptx", "O0.ll":
        if not any(cases.glob(f"*/kernel.{form}")):
            stage.skip(f"cases-{form}", "the bundle was built without their compiler")
        elif not find_spec("numpy"):
            stage.skip(f"cases-{form}", "their runner needs Python with numpy")
        else:
            runner = [sys.executable, str(stage.files / "run_cases.py")]
            options = ["--device", stage.device.name, "--form", form]
            stage.step(f"cases-{form}", [*runner, warpsmith, cases, *options], seconds=150)
    wave_size = ["--size", "48"] if stage.is_quick else []
    arguments = {"histogram": [str(warpsmith)], "wave": wave_size}
    for program in sorted(stage.files.glob("examples/*")):
        if program.name == "cudarc" and stage.device.kind != "cuda":
            stage.skip(program.name, "it runs only on CUDA")
        else:
            command = [str(program), *arguments.get(program.name, [])]
            stage.step(program.name, command, is_shown=False)


def fuzz(stage: Stage) -> None:
    kinds = {"cuda": "cuda", "vulkan": "vulkan", "cpu": "x86"}
    route = kinds.get(stage.device.kind)
    if not route or stage.device.name.partition(":")[2] not in ("", "0"):
        stage.skip("fuzzer", "it has routes to the CPU, and to the first GPU of CUDA and of Vulkan")
        return
    seconds = 2 if stage.is_quick else 40
    for seed, name in (0, route), (1_000_000, f"plain-{route}"):
        options = [f"--routes={name}", f"--seed={seed}", f"--seconds={seconds}"]
        # The rest of its time is for shrinking a failure.
        output = stage.step(name, [stage.files / "warpsmith-fuzz", *options], 150, is_shown=False)
        for line in output.splitlines():
            if line.startswith(("seed ", "--replay ")) or " programs, " in line:
                stage.journal.say(f"  {line[:300]}")


def no_checks(stage: Stage) -> None:
    samples = {file.name: ["lz4", f"--input={file}"] for file in corpus(stage)} or {"lz4": ["lz4"]}
    others = {name: [name] for name in ["stencil", "matmul", *CUB_HAS, *TORCH_HAS, "transpose"]}
    unchecked: Times = {}
    for name, args in {**samples, **others}.items():
        output = stage.step(name, bench_command(stage, "--no-checks", *args), is_shown=False)
        times = read_bench(output)
        unchecked.update(times)
        # The stage that measures it with checks need not have been chosen.
        if not times.keys() <= stage.device.times.keys():
            checked = stage.step(f"{name}-checked", bench_command(stage, *args), is_shown=False)
            stage.device.times.update(read_bench(checked))
    stage.compare("ourselves with no checks", stage.device.times, unchecked)


STAGES: dict[str, Callable[[Stage], None]] = {
    "devices": devices,
    "lz4": lz4,
    "stencil": stencil,
    "matmul": matmul,
    "primitives": primitives,
    "host": host,
    "tests": run_tests,
    "examples": examples,
    "fuzz": fuzz,
    "no-checks": no_checks,
}
