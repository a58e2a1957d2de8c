"""The encoder as one ONNX file, with its cropping, resizing and scaling."""

import logging
from pathlib import Path

import onnx
import tensorflow as tf
import tf2onnx

from kerasgroup.errors import UsageError
from kerasgroup.export import whole_frames
from kerasgroup.export.endpoints import Encoding, Outputs
from kerasgroup.utils import files

_OPSET = 18


def write(model_file: files.PathLike, destination: Path, method: str) -> None:
    encoding = Encoding(model_file, method)
    takes_images = encoding.preprocessing.kind != "vector"
    encode = encoding.of_frames if takes_images else encoding.of_observations
    spec = whole_frames.spec(encoding.preprocessing) if takes_images else encoding.spec()

    @tf.function(autograph=False)
    def mean(batch: tf.Tensor) -> Outputs:
        return {"mean": tf.reshape(encode(batch)["mean"], (-1, encoding.parts.latent_dim))}

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    graph, _ = tf2onnx.convert.from_function(mean, [spec], _OPSET)
    operations = {node.op_type for node in graph.graph.node}
    if unknown := sorted(name for name in operations if not onnx.defs.has(name, _OPSET)):
        raise UsageError(f"ONNX has no counterpart of {', '.join(unknown)}, in this encoder.")
    axes = graph.graph.input[0].type.tensor_type.shape.dim
    for axis, name in zip(axes, ("n", "height", "width", "channels"), strict=False):
        if axis.dim_param:
            axis.dim_param = name
    graph.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "n"
    graph.producer_name = "kerasgroup"
    graph.ClearField("producer_version")
    graph.metadata_props.add(key="kerasgroup", value=files.to_json(encoding.info))
    destination.write_bytes(graph.SerializeToString())
