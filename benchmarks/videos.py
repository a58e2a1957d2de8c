"""Writes frames as an ordinary H.264 file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import av
import numpy as np


def write(path: Path, frames: Iterable[np.ndarray], preset: str = "medium") -> Path:
    with av.open(str(path), "w") as container:
        stream: Any = container.add_stream("libx264", 30, options={"crf": "18", "preset": preset})
        for number, frame in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path
