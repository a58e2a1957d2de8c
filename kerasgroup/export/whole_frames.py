"""Pictures of any size to a model's observations, in operations that TensorFlow and ONNX have."""

import tensorflow as tf

from kerasgroup.preprocessing import Preprocessing, frames, pixels

_XP = tf.experimental.numpy


def _cropped(image: tf.Tensor, model: Preprocessing, is_ready: tf.Tensor) -> tf.Tensor:
    assert model.crop and model.frame_size
    size = tf.shape(image)
    is_suited = frames.suits_crop(size, model.frame_size) | is_ready
    # ONNX has no assertions, but it names the operation that fails.
    name = "frames_must_have_the_proportions_{1}x{0}".format(*model.frame_size)
    edges = tf.stack(frames.crop_edges(size, model.crop, model.frame_size))
    edges = tf.gather(edges, tf.range(4) + 4 * tf.cast(~is_suited, tf.int32), name=name)
    top, bottom, left, right = tf.unstack(tf.where(is_ready, [0, size[0], 0, size[1]], edges))
    return image[top:bottom, left:right]


def resized(image: tf.Tensor, model: Preprocessing, may_be_ready: bool = False) -> tf.Tensor:
    """As `frames.fitted`, but for the channels.

    Args:
        may_be_ready: takes a picture of the model's own size for one that is resized already.
    """
    size = tf.shape(image)
    is_ready = (size[0] == model.shape[0]) & (size[1] == model.shape[1]) & may_be_ready
    widening = tf.where(is_ready, tf.constant(1, tf.float64), frames.widening(size, model, _XP))
    if model.crop:
        image = _cropped(image, model, is_ready)
    return pixels.resize(image, (model.shape[0], model.shape[1]), _XP, widening)


def spec(model: Preprocessing) -> tf.TensorSpec:
    """A grey model also takes colour, and a colour model grey."""
    channels = None if model.shape[2] in (1, 3) else model.shape[2]
    return tf.TensorSpec((None, None, None, channels), model.dtype, "images")


def as_observations(images: tf.Tensor, model: Preprocessing) -> tf.Tensor:
    """From a batch of `spec`."""
    count, height, width, channels = tf.unstack(tf.shape(images))
    # Side by side as channels, the frames need no loop.
    stack = tf.reshape(tf.transpose(images, (1, 2, 0, 3)), (height, width, -1))
    small = resized(stack, model, may_be_ready=True)
    small = tf.transpose(tf.reshape(small, (*model.shape[:2], count, channels)), (2, 0, 1, 3))
    if images.shape[3] is None:
        # Past three channels this reshape fails, as it should.
        small = tf.tile(small, (1, 1, 1, 3 // channels))
        small = tf.reshape(small, (count, *model.shape[:2], 3), "frames_must_be_grey_or_RGB")
    small = tf.reshape(small, (-1, *model.shape[:2], images.shape[3] or 3))
    return pixels.with_channels(small, model.shape[2], _XP)
