"""A PNG or JPEG file's orientation, in TensorFlow operations, since its decoders ignore it."""

import tensorflow as tf

from kerasgroup.preprocessing import pixels

_TAG = 0x0112
_ENTRY_BYTES = 12
_LONG = 4
_MOST_EXIF_BYTES = 1 << 16
# What precedes EXIF data in a JPEG and in a PNG.
_EXIF_MARKS = (b"Exif\0\0", b"eXIf")
_BYTE_ORDERS = (b"II*\0", b"MM\0*")
_XMP_MARKS = (b'tiff:Orientation="', b"tiff:Orientation>")


def place(content: tf.Tensor, sought: bytes) -> tf.Tensor:
    """Where those bytes first occur, or else the length."""
    parts = tf.raw_ops.StringSplitV2(input=[content], sep=sought, maxsplit=1)
    return tf.strings.length(parts.values[0])


def _bytes_after(content: tf.Tensor, marks: list[tuple[bytes, bytes]], count: int) -> tf.Tensor:
    """`count` numbers from the end of the earliest mark that has its sequel; zeros if none has."""
    starts = [place(content, mark + sequel) + len(mark) for mark, sequel in marks]
    start = tf.minimum(tf.reduce_min(starts), tf.strings.length(content))
    found = tf.io.decode_raw(tf.strings.substr(content, start, count), tf.uint8)
    return tf.pad(tf.cast(found, tf.int32), [[0, count - tf.size(found)]])


def _in_exif(content: tf.Tensor) -> tf.Tensor:
    """The entry of the first directory, which is the picture's and not its thumbnail's; or -1."""
    marks = [(mark, order) for mark in _EXIF_MARKS for order in _BYTE_ORDERS]
    exif = _bytes_after(content, marks, _MOST_EXIF_BYTES)
    is_big_endian = exif[0] == ord("M")

    def short(at: tf.Tensor) -> tf.Tensor:
        at = tf.minimum(at, _MOST_EXIF_BYTES - 2)
        first = tf.gather(exif, at)
        second = tf.gather(exif, at + 1)
        return tf.where(is_big_endian, 256 * first + second, first + 256 * second)

    lower_half = tf.where(is_big_endian, 2, 0)
    directory = short(4 + lower_half)
    entries = directory + 2 + _ENTRY_BYTES * tf.range(short(directory))
    values = short(entries + 8 + tf.where(short(entries + 2) == _LONG, lower_half, 0))
    return tf.maximum(tf.reduce_max(tf.where(short(entries) == _TAG, values, -1)), -1)


def upright(image: tf.Tensor, content: tf.Tensor) -> tf.Tensor:
    """The decoded image, turned as the file's EXIF says, or else its XMP."""
    in_exif = _in_exif(content)
    in_xmp = _bytes_after(content, [(mark, b"") for mark in _XMP_MARKS], 1)[0] - ord("0")
    index = tf.where(in_exif >= 0, in_exif, in_xmp) - 1
    index = tf.where((index >= 0) & (index < len(pixels.TURNS)), index, 0)
    transposes, flips_rows, flips_columns = tf.unstack(tf.constant(pixels.TURNS)[index] > 0)
    image = tf.transpose(image, tf.where(transposes, [1, 0, 2], [0, 1, 2]))
    image = tf.reverse(image, tf.where([flips_rows, flips_columns])[:, 0])
    return tf.ensure_shape(image, (None, None, 3))
