"""Finds the environment in which a device opens. Each driver is tried in a process of its own."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .journal import Journal
from .process import execute
from .stage import Device

PROBE_SECONDS = 60
#: The command's status when a device is not there.
REFUSED = 2
#: Where some container hosts mount NVIDIA's driver, out of the loaders' sight.
MOUNTED_DRIVER = Path("/usr/local/nvidia")
Variables = dict[str, str]


def open_device(name: str, files: Path, journal: Journal, is_named: bool) -> Device | None:
    """A device that the user did not name may be missing, and is of no use unless it is a GPU."""
    common = {**os.environ, "WARPSMITH_DEVICE": name}
    common.update(WARPSMITH_CACHE=str(files / "cache"), PYTHONUNBUFFERED="1")
    common.pop("WARPSMITH_CORPUS", None)
    if (files / "corpus").is_dir():
        common["WARPSMITH_CORPUS"] = str(files / "corpus")
    # Skips are read from the tests' output, and go in the bundle's own summary.
    common.pop("WARPSMITH_SKIP_LOG", None)
    # With this set, tests insist on tools that a GPU machine need not have.
    common.pop("CI", None)
    # Tests that list devices would load Vulkan's drivers, and crash or hang if those do.
    without_vulkan = [("no Vulkan driver", vulkan_drivers(files / "no-driver.json"))]
    ways = vulkan_ways(files) if name.startswith("vulkan") else without_vulkan

    found, reasons, has_broken = None, [], False
    for number, (way, variables) in enumerate(ways, 1):
        environment = {**common, **variables}
        # A copy opens only this device, and needs no kernel of the library.
        command = [str(files / "warpsmith"), "bench", "--small", "copy"]
        outcome = execute(command, environment, files, PROBE_SECONDS)
        journal.keep(f"{name}/open-{number}", f"with {way}: {outcome}\n{outcome.output}")
        opened = re.search(r"^(?!error|warning)\w+(:\d+)? \(.*", outcome.output, re.MULTILINE)
        if not opened:
            has_broken |= outcome.status != REFUSED
            reasons.append(f"with {way}: {outcome}: {' '.join(outcome.output.split())[:160]}")
            continue
        is_software = ", software, " in opened[0]
        is_gpu = name.startswith(("cuda", "vulkan")) and not is_software
        if is_gpu or (is_named and not found):
            found = Device(name, environment, is_gpu), f"{opened[0]}, with {way}"
        if not is_software:
            break
        reasons.append(f"with {way}: only a software driver")

    if found:
        journal.verdict("ok", name, found[1])
        return found[0]
    note = "\n  ".join(["it does not open", *reasons])
    if is_named or has_broken:
        journal.fail(name, note)
    else:
        journal.verdict("skipped", name, note)
    return None


def vulkan_drivers(manifest: Path) -> Variables:
    """Loaders before 1.3.207 know only the second name."""
    return {"VK_DRIVER_FILES": str(manifest), "VK_ICD_FILENAMES": str(manifest)}


def vulkan_ways(files: Path) -> Iterator[tuple[str, Variables]]:
    """Each takes less from the machine than the one before."""
    yield "this machine's loader", {}
    folders = [files / "loader", os.environ.get("LD_LIBRARY_PATH"), MOUNTED_DRIVER / "lib64"]
    carried = {"LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder)}
    yield "the bundle's loader", carried

    # NVIDIA's Vulkan driver starts through EGL, whose loader needs a manifest too.
    egl = write_manifest(files / "egl.json", library_path="libEGL_nvidia.so.0")
    carried = {**carried, "__EGL_VENDOR_LIBRARY_FILENAMES": str(egl)}
    for manifest in sorted(MOUNTED_DRIVER.glob("**/vulkan/icd.d/*.json")):
        yield f"the bundle's loader and {manifest}", {**carried, **vulkan_drivers(manifest)}
    # Either library is a Vulkan driver, and the second needs no X11.
    for library in "libGLX_nvidia.so.0", "libEGL_nvidia.so.0":
        manifest = write_manifest(
            files / f"{library}.json", library_path=library, api_version="1.3.0"
        )
        yield f"the bundle's loader and {library}", {**carried, **vulkan_drivers(manifest)}


def write_manifest(path: Path, **driver: str) -> Path:
    path.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    return path
