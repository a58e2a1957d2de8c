"""A PNG or JPEG file to a model's input, in TensorFlow operations, as `datasets` reads it."""

import struct
from collections.abc import Sequence

import tensorflow as tf

from kerasgroup import pixels

_ORIENTATION_TAG, _SHORT = 0x0112, 3
_HEADER_BYTES = 1 << 17
_PNG_COLOUR_TYPE_AT, _PNG_TYPES_WITH_ALPHA = 25, 4
# For EXIF orientations 1 to 8: whether to transpose, then to flip rows, then to flip columns.
_TURNS = ((0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0), (1, 0, 0), (1, 0, 1), (1, 1, 1), (1, 1, 0))


def _place(content: tf.Tensor, sought: bytes) -> tf.Tensor:
    """Where those bytes first occur, or else the length."""
    parts = tf.raw_ops.StringSplitV2(input=[content], sep=sought, maxsplit=1)
    return tf.strings.length(parts.values[0])


def _orientation(content: tf.Tensor) -> tf.Tensor:
    """From 0 to 7. TensorFlow ignores EXIF, so this looks for the bytes of that one entry."""
    header = tf.strings.substr(content, 0, _HEADER_BYTES)
    places = []
    for order in "<>":
        for value in range(1, len(_TURNS) + 1):
            entry = struct.pack(f"{order}HHIH", _ORIENTATION_TAG, _SHORT, 1, value)
            places.append(_place(header, entry))
    # The first entry is the picture's, and any other its thumbnail's. With none, all places tie.
    return tf.argmin(tf.stack(places), output_type=tf.int32) % len(_TURNS)


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    transposes, flips_rows, flips_columns = tf.unstack(tf.constant(_TURNS)[orientation] > 0)
    image = tf.transpose(image, tf.where(transposes, [1, 0, 2], [0, 1, 2]))
    image = tf.reverse(image, tf.where([flips_rows, flips_columns])[:, 0])
    return tf.ensure_shape(image, (None, None, 3))


def _read_png(content: tf.Tensor) -> tf.Tensor:
    colour_type = tf.io.decode_raw(tf.strings.substr(content, _PNG_COLOUR_TYPE_AT, 1), tf.uint8)[0]
    names_a_clear_colour = _place(content, b"tRNS") < _place(content, b"IDAT")
    # Asked for an alpha channel that a file of under 8 bits lacks, TensorFlow makes it clear.
    return tf.cond(
        (colour_type >= _PNG_TYPES_WITH_ALPHA) | names_a_clear_colour,
        lambda: pixels.over_white(tf.io.decode_png(content, 4), tf.experimental.numpy),
        lambda: tf.io.decode_png(content, 3),
    )


def read(content: tf.Tensor, shape: Sequence[int]) -> tf.Tensor:
    xp = tf.experimental.numpy
    image = tf.cond(
        tf.io.is_jpeg(content),
        lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"),
        lambda: _read_png(content),
    )
    resized = pixels.resize(_upright(image, _orientation(content)), (shape[0], shape[1]), xp)
    return tf.ensure_shape(pixels.with_channels(resized, shape[2], xp), shape)
