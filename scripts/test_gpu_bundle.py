"""Tests a bundle's `run` on programs that crash, hang and fail, which CI's real ones never do."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
#: What every fake `warpsmith bench` starts with. `row` prints a name and a time as ours does.
BENCH = """
row() { printf '%-32s%10.3f ms%11.2f GB/s\\n' "$1" "$2" 1; }
echo "$WARPSMITH_DEVICE:0 (Fake, 80 GiB)"
row copy 1
"""


class RunTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(SCRIPTS / "run-gpu-bundle", self.folder / "run")
        shutil.copytree(SCRIPTS / "gpu_bundle", self.folder / "gpu_bundle")
        self.results = self.folder / "results"

    def add(self, name: str, script: str) -> None:
        program = self.folder / "files" / name
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    def start(self, *args: str, step_seconds: int = 60) -> subprocess.Popen[str]:
        shutil.make_archive(str(self.folder / "files"), "tar", self.folder / "files")
        environment = {"PATH": os.defpath, "TMPDIR": str(self.folder)}
        environment["WARPSMITH_STEP_SECONDS"] = str(step_seconds)
        # With -S it finds neither PyTorch nor numpy.
        command = [sys.executable, "-S", str(self.folder / "run"), *args]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def run_bundle(self, status: int, *args: str, step_seconds: int = 60) -> str:
        """Gives its output, with single spaces."""
        run = self.start(*args, step_seconds=step_seconds)
        output = run.communicate()[0]
        self.assertEqual(run.returncode, status, output)
        return " ".join(output.split())

    def test_a_crash_a_hang_and_a_wrong_result_lose_nothing_else(self) -> None:
        self.add(
            "warpsmith",
            BENCH
            + """case $2 in
            reduce) kill -SEGV $$ ;;
            scan) row 'scan u32' 4; sleep 60 ;;
            histogram) echo 'error[data]: histogram u8 gave a wrong result'; exit 1 ;;
            sort) row 'sort u32' 10 ;;
            esac""",
        )
        self.add(
            "baselines/primitives", "echo 'scan   2.000 ms 9 GB/s'; echo 'sort   8.000 ms 9 GB/s'"
        )
        output = self.run_bundle(
            1, "cuda", str(self.results), "--stages=primitives", step_seconds=3
        )
        self.assertIn("FAILED cuda/primitives/reduce: killed by signal 11", output)
        self.assertIn("FAILED cuda/primitives/scan: out of time", output)
        self.assertIn("wrong result FAILED cuda/primitives/histogram: exit 1", output)
        self.assertIn("against CUB scan u32 0.50 sort u32 0.80", output)
        self.assertIn("ok cuda/primitives/transpose", output)
        self.assertIn("== 3 failed", output)
        self.assertEqual(sorted(os.listdir(self.results)), ["logs.zip", "summary.txt"])
        self.assertEqual((self.results / "summary.txt").read_text().split(), output.split())

    def test_a_run_that_is_killed_keeps_its_figures_and_the_next_adds_to_them(self) -> None:
        # It hangs for as long as `run` lives, which is the parent of its `timeout`.
        hang = "run=$(cut -d' ' -f4 /proc/$PPID/stat); while [ -d /proc/$run ]; do sleep 0.1; done"
        self.add(
            "warpsmith",
            BENCH
            + f"case $2 in matmul) row 'matmul f32' 7 ;; reduce) row reduce 5; {hang} ;; esac",
        )
        with self.start("cuda", str(self.results), "--stages=matmul,primitives") as run:
            assert run.stdout
            self.assertTrue(any("reduce   " in line for line in run.stdout))
            run.kill()
        self.run_bundle(0, "cuda", str(self.results), "--stages=matmul")
        summary = (self.results / "summary.txt").read_text()
        self.assertEqual([summary.count("matmul f32"), summary.count("reduce")], [2, 1])
        with zipfile.ZipFile(self.results / "logs.zip") as logs:
            for number in 1, 2:
                self.assertIn(b"7.000 ms", logs.read(f"run-{number}/cuda/matmul/matmul.log"))

    def test_nvcomp_is_compared_with_compression_that_does_not_pack(self) -> None:
        self.add(
            "warpsmith",
            BENCH
            + """file=${3##*/}; [ $2 = lz4 ] || exit 0
            row "lz4 compress $file 4 KiB" 100
            row "lz4 unpacked $file 4 KiB" 5.369
            row "lz4 decompress $file 4 KiB" 5.369""",
        )
        row = "%-10s chunk %6u  ratio %6.3f  compress %7.1f GB/s  decompress %7.1f GB/s\\n"
        self.add("baselines/lz4_nvcomp", f"printf '{row}' mr 4096 2 25 200 nci 4096 2 100 200")
        self.add("samples/mr", "")
        self.add("samples/nci", "")
        output = self.run_bundle(0, "cuda", "--stages=lz4")
        self.assertIn("nvCOMP lz4 unpacked 4 KiB 2.00 the geometric mean of 2 files", output)
        self.assertIn("lz4 decompress 4 KiB 0.50", output)

    def test_the_stencil_is_compared_with_the_best_that_nvcc_made(self) -> None:
        self.add("warpsmith", BENCH + "row stencil 2")
        self.add("examples/wave", "")
        row = "%-10s block %3ux%-2ux%u %8.3f ms %7.0f GB/s\\n"
        rows = "plain 128 1 1 4 9 'column 8' 32 8 1 3 9"
        self.add("baselines/stencil", f"printf '{row}' {rows}")
        self.assertIn("under nvcc stencil 1.50", self.run_bundle(0, "cuda", "--stages=stencil"))
        self.add("baselines/stencil", "echo something else")
        self.assertIn("no figure has its match", self.run_bundle(1, "cuda", "--stages=stencil"))

    def test_a_broken_vulkan_driver_is_reported_and_leaves_cuda_alone(self) -> None:
        crash = "case $VK_DRIVER_FILES in */no-driver.json) ;; *) kill -SEGV $$ ;; esac"
        self.add("warpsmith", crash + BENCH + "row 'matmul f32' 7")
        output = self.run_bundle(1, "--stages=matmul")
        self.assertIn("ok cuda/matmul/matmul", output)
        self.assertIn("FAILED vulkan: it does not open", output)

    def test_nvidias_vulkan_driver_is_found_with_no_manifest(self) -> None:
        self.add(
            "warpsmith",
            """time=2
            if [ $WARPSMITH_DEVICE = vulkan ]; then
              time=8
              grep -qs libEGL_nvidia "$VK_DRIVER_FILES" || { echo 'vulkan:0 (a, software, b)'; exit; }
            fi"""
            + BENCH
            + "row 'matmul f32' $time",
        )
        output = self.run_bundle(0, "--stages=matmul")
        self.assertIn("with the bundle's loader and libEGL_nvidia.so.0", output)
        self.assertIn("as a share of that of cuda matmul f32 0.25", output)

    def test_with_no_gpu_it_says_why(self) -> None:
        self.add("warpsmith", "echo 'error[device]: no driver (none)'; exit 2")
        output = self.run_bundle(2)
        self.assertIn("skipped vulkan: it does not open with this machine's loader", output)
        self.assertIn("no driver (none)", output)

    def test_a_test_that_crashes_takes_no_other_with_it(self) -> None:
        self.add("warpsmith", BENCH)
        self.add("crates/some/tests/data", "")
        self.add(
            "tests/some/all",
            """case "$1 $2" in
            '--list --ignored') echo 'slow: test' ;;
            '--list ') printf '%s: test\\n' a::crashes b::passes slow ;;
            '--exact b::passes') [ -f tests/data ] && echo 'test result: ok. 1 passed' ;;
            *) kill -ABRT $$ ;;
            esac""",
        )
        output = self.run_bundle(1, "cuda", "--stages=tests")
        self.assertIn("FAILED cuda/tests/some/all/a.crashes: killed by signal 6", output)
        self.assertIn("1 of 2 tests passed", output)


if __name__ == "__main__":
    unittest.main()
