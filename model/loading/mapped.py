"""A checkpoint is read through a memory map, whose pages would stay resident beside the copies made of them."""

import ctypes
import mmap
import sys
from collections.abc import Callable
from pathlib import Path

from torch import Tensor, nn


def copy_weights(network: nn.Module) -> None:
    """Afterwards no weight points into a file."""
    release = releaser()
    for parameter in network.parameters():
        if not (held := getattr(parameter, "stored", parameter)).is_mkldnn:
            mapped, held.data = held.data, held.data.clone()
            release(mapped)


def releaser() -> Callable[[Tensor], None]:
    """A function that gives back the pages of a tensor that has been copied, if they are a file's."""
    if sys.platform != "linux":
        return lambda _: None
    entries = map(bytes.split, Path("/proc/self/maps").read_bytes().splitlines())
    files = [
        range(*(int(end, 16) for end in span.split(b"-")))
        for span, _, _, _, inode, *_ in entries
        if inode != b"0"
    ]

    def release(tensor: Tensor) -> None:
        start = tensor.data_ptr() + -tensor.data_ptr() % mmap.PAGESIZE
        pages = (tensor.data_ptr() + tensor.nbytes - start) // mmap.PAGESIZE
        if pages > 0 and any(start in file for file in files):
            address, length = ctypes.c_void_p(start), ctypes.c_size_t(pages * mmap.PAGESIZE)
            ctypes.CDLL(None).madvise(address, length, mmap.MADV_DONTNEED)

    return release
