"""A PNG or JPEG file to a model's input, in TensorFlow operations, as `datasets` reads it."""

import tensorflow as tf

from kerasgroup.errors import UsageError
from kerasgroup.export import orientation, whole_frames
from kerasgroup.preprocessing import Preprocessing, pixels

_PNG_DEPTH_AT = 24
_PNG_COLOUR_TYPE_AT = 25
_PNG_TYPES_WITH_ALPHA = 4
_XP = tf.experimental.numpy


def _byte(content: tf.Tensor, at: int) -> tf.Tensor:
    return tf.io.decode_raw(tf.strings.substr(content, at, 1), tf.uint8, fixed_length=1)[0]


def _read_png(content: tf.Tensor, background: int, dtype: tf.DType) -> tf.Tensor:
    def decoded(channels: int) -> tf.Tensor:
        image = tf.io.decode_png(content, channels, dtype)
        return image if dtype == tf.uint8 else tf.cast(image, tf.float32)

    names_a_clear_colour = orientation.place(content, b"tRNS") < orientation.place(content, b"IDAT")
    # Asked for an alpha channel that a file of under 8 bits lacks, TensorFlow makes it clear.
    return tf.cond(
        (_byte(content, _PNG_COLOUR_TYPE_AT) >= _PNG_TYPES_WITH_ALPHA) | names_a_clear_colour,
        lambda: pixels.over(background, decoded(4), dtype.max, _XP),
        lambda: decoded(3),
    )


def _fitted(image: tf.Tensor, content: tf.Tensor, preprocessing: Preprocessing) -> tf.Tensor:
    resized = whole_frames.resized(orientation.upright(image, content), preprocessing)
    resized = tf.ensure_shape(resized, (*preprocessing.shape[:2], 3))
    channels = preprocessing.shape[2]
    return tf.ensure_shape(pixels.with_channels(resized, channels, _XP), preprocessing.shape)


def _read_8_bits(content: tf.Tensor, preprocessing: Preprocessing) -> tf.Tensor:
    image = tf.cond(
        tf.io.is_jpeg(content),
        lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"),
        lambda: _read_png(content, preprocessing.background, tf.uint8),
    )
    return _fitted(image, content, preprocessing)


def read(content: tf.Tensor, preprocessing: Preprocessing) -> tf.Tensor:
    """One observation, of the preprocessing's `dtype`."""
    if not preprocessing.value_range:
        return _read_8_bits(content, preprocessing)

    def deep() -> tf.Tensor:
        image = _read_png(content, preprocessing.background, tf.uint16)
        return _fitted(image, content, preprocessing)

    def shallow() -> tf.Tensor:
        levels = tf.cast(_read_8_bits(content, preprocessing), tf.float32)
        try:
            return preprocessing.from_8_bits(levels)
        except UsageError as refusal:
            tf.debugging.Assert(is_deep, [str(refusal)])
            return levels

    is_deep = ~tf.io.is_jpeg(content) & (_byte(content, _PNG_DEPTH_AT) == 16)
    return tf.cond(is_deep, deep, shallow)
