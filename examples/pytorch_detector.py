"""A detector in PyTorch that is called as torchvision's are, and marks masses.

Put it beside detector.pt and the network.py that builds your network, and run:
    mammo-retina predict export/ --model pytorch_detector.py
"""

from pathlib import Path

import numpy as np
import torch
from network import build_network

import mammo_retina as mr

classes = ["mass"]
threshold = 0.3
# Results are resumed only while this file and its `weights` are unchanged.
weights = [Path(__file__).with_name(name) for name in ("detector.pt", "network.py")]

network = build_network().eval()
network.load_state_dict(torch.load(weights[0], map_location="cpu", weights_only=True))


@torch.inference_mode()
def score_image(image: mr.Mammogram) -> list[mr.Detection]:
    """Boxes are in the pixels of `image`, so undo any cropping or scaling that you add."""
    grey = torch.from_numpy(image.pixels.astype(np.float32) / image.pixels.max())
    (found,) = network([grey.expand(3, -1, -1)])
    return [
        mr.Detection(box, classes[label - 1], score)  # Label 0 is the background.
        for box, label, score in zip(found["boxes"], found["labels"], found["scores"], strict=True)
    ]
