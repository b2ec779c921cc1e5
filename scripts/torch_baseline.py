"""Times PyTorch on the work of `warpsmith bench`, under the same names."""

import argparse
from collections.abc import Callable
from functools import partial

import torch  # type: ignore[import-not-found]
from torch.utils.benchmark import Timer  # type: ignore[import-not-found]

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
SIDE = 4096
ELEMENTS = 1 << 28


def report(name: str, work: Callable[[], object]) -> None:
    seconds = Timer("work()", globals={"work": work}).blocked_autorange().median
    print(f"{name:<32}{seconds * 1e3:10.3f} ms", flush=True)


def rows() -> None:
    noise = torch.rand(ELEMENTS) * 16 - 8
    for name, columns in ("f32", 256), ("f32", 4096), ("f32", 32768), ("bf16", 4096):
        matrix = noise.to(TYPES[name]).view(-1, columns)
        report(f"softmax {name} by {columns}", partial(torch.softmax, matrix, 1))
        if columns == 4096:
            norm = partial(torch.nn.functional.rms_norm, matrix, [columns], matrix[0], 1e-6)
            report(f"rms-norm {name} by {columns}", norm)


def matmul() -> None:
    """These are cuBLAS's, which like ours keeps all the bits of an f32 unless it is told not to."""
    for name, dtype in TYPES.items():
        a, b = (torch.rand(2, SIDE, SIDE) * 2 - 1).to(dtype)
        report(f"matmul {name}", partial(torch.matmul, a, b))


def copies() -> None:
    """Ours are of pageable memory. Those of pinned memory show what the bus can do."""
    for is_pinned, suffix in (False, ""), (True, ", pinned"):
        for kibibytes in 64, 256 << 10:
            buffer = torch.ones(kibibytes << 10, dtype=torch.uint8)
            host = buffer.cpu().pin_memory() if is_pinned else buffer.cpu()
            report(f"upload {kibibytes} KiB{suffix}", partial(buffer.copy_, host))
            report(f"download {kibibytes} KiB{suffix}", partial(host.copy_, buffer))


def main() -> None:
    groups = {"rows": rows, "matmul": matmul, "copies": copies}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="PyTorch's name for it, such as cuda:0")
    parser.add_argument("group", choices=groups)
    options = parser.parse_args()
    print("PyTorch", torch.__version__)
    torch.set_default_device(options.device)
    # The timer waits for the current device only.
    torch.cuda.set_device(torch.device(options.device).index or 0)
    groups[options.group]()


if __name__ == "__main__":
    main()
