"""What a SavedModel can be asked. This needs Keras on TensorFlow."""

import functools
from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

from kerasgroup import networks, runs
from kerasgroup.export import image_files, whole_frames
from kerasgroup.export.endpoints import Encoding, Outputs
from kerasgroup.models import PairModel, changes, saving
from kerasgroup.utils import files


def write(model_file: files.PathLike, destination: Path, method: str) -> None:
    encoding = Encoding(model_file, method)
    parts = encoding.parts
    encode = encoding.of_observations
    changed_mask = changes.by_default
    archive = keras.export.ExportArchive()
    own_class = encoding.model_class
    if own_class and own_class.changed_mask is not PairModel.changed_mask:
        whole = saving.load(model_file, own_class)
        changed_mask = whole.changed_mask
        of_networks = set(map(id, [*whole.encoder.weights, *whole.decoder.weights]))
        archive.add_variable_collection(
            "of_the_method", [v.value for v in whole.weights if id(v) not in of_networks]
        )
    preprocessing = parts.preprocessing

    def add(name: str, function: Callable[..., Outputs], *inputs: tf.TensorSpec) -> None:
        archive.add_endpoint(name, tf.autograph.experimental.do_not_convert(function), [*inputs])

    def encode_bytes(contents: tf.Tensor) -> Outputs:
        one = tf.TensorSpec(preprocessing.shape, preprocessing.dtype)
        read = functools.partial(image_files.read, preprocessing=preprocessing)
        return encode(tf.map_fn(read, contents, fn_output_signature=one))

    def decode(codes: tf.Tensor) -> Outputs:
        decoded = networks.run_decoder(parts.decoder, codes, preprocessing)
        return {encoding.input_name: preprocessing.restore(decoded, tf.experimental.numpy)}

    def compare(first: tf.Tensor, second: tf.Tensor) -> Outputs:
        sizes = tf.shape(first)[0], tf.shape(second)[0]
        tf.debugging.assert_equal(*sizes, "first and second must hold as many observations")
        mask = changed_mask(encode(first), encode(second))
        return {"changed": mask, "count": tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)}

    archive.track(parts.encoder)
    archive.track(parts.decoder)
    add("serving_default", encode, encoding.spec())
    if preprocessing.dtype == "uint8":
        add("encode_floats", encode, encoding.spec(dtype="float32"))
    if preprocessing.kind != "vector":
        add("encode_frames", encoding.of_frames, whole_frames.spec(preprocessing))
    if preprocessing.kind != "vector" and preprocessing.shape[2] in (1, 3):
        contents = tf.TensorSpec((None,), tf.string, "image_bytes")
        add("encode_bytes", encode_bytes, contents)
    codes = tf.TensorSpec((None, parts.latent_dim), tf.float32, "codes")
    add("decode", decode, codes)
    add("compare", compare, encoding.spec("first"), encoding.spec("second"))
    archive.write_out(str(destination), verbose=False)
    files.write_json(destination / runs.EXPORT_INFO, encoding.info)
