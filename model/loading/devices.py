"""Where models run."""

import torch

from headscope.model.errors import UnsupportedError


def check_device(name: str) -> None:
    device = torch.device(name)
    counts = {"cuda": torch.cuda.device_count, "mps": torch.mps.device_count}
    if device.type in counts and (device.index or 0) >= counts[device.type]():
        raise UnsupportedError(
            f"PyTorch {torch.__version__} finds no {name} device. Use cpu, or install a build made for your GPU."
        )
