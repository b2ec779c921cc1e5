"""Reads times from what our benchmarks and the baselines print, and compares them."""

import re
from collections import defaultdict
from statistics import geometric_mean

#: Milliseconds, under the names that `warpsmith bench` uses.
Times = dict[str, float]
#: What both sides compress on a GPU.
LZ4_BYTES = 512 << 20
CUB_NAMES = {
    "sum": "reduce u32",
    "scan": "scan u32",
    "histogram": "histogram u8",
    "sort": "sort u32",
}


def read_times(output: str) -> Times:
    rows = re.findall(r"^(\S.*?) +([\d.]+) ms\b", output, re.MULTILINE)
    return {name: float(milliseconds) for name, milliseconds in rows}


def read_bench(output: str) -> Times:
    """Every run times the copy too, as its yardstick."""
    times = read_times(output)
    times.pop("copy", None)
    return times


def read_cub(output: str) -> Times:
    return {CUB_NAMES[name]: time for name, time in read_times(output).items() if name in CUB_NAMES}


def read_best_stencil(output: str) -> Times:
    times = read_times(output).values()
    return {"stencil": min(times)} if times else {}


def read_nvcomp(output: str) -> Times:
    """It leaves each block in a slot of its own, so its compression is our `unpacked`."""
    row = r"^(\S+) +chunk +(\d+) .* compress +([\d.]+) GB/s +decompress +([\d.]+) GB/s"
    times = {}
    for file, chunk, there, back in re.findall(row, output, re.MULTILINE):
        for way, speed in ("unpacked", float(there)), ("decompress", float(back)):
            if speed > 0:
                times[f"lz4 {way} {file} {int(chunk) >> 10} KiB"] = LZ4_BYTES / speed / 1e6
    return times


def compare(ours: Times, theirs: Times) -> list[str]:
    """Their time over ours, for each name that both have. LZ4's files are taken together."""
    ratios = defaultdict(list)
    for name, time in ours.items():
        # A time too short for its digits reads as zero.
        if time > 0 and theirs.get(name, 0) > 0:
            group = re.sub(r"^(lz4 \w+) \S+", r"\1", name)
            ratios[group].append(theirs[name] / time)
    rows = []
    for name, each in ratios.items():
        note = f"   the geometric mean of {len(each)} files" if len(each) > 1 else ""
        rows.append(f"{name:<32}{geometric_mean(each):6.2f}{note}")
    return rows
