"""What the names and axes of arrays mean. Where that is not certain, the readings are named."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from kerasgroup.datasets import stores
from kerasgroup.datasets.readers import cuts, trials
from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing.scaling import (
    MOST_COLOUR_CHANNELS,
    Preprocessing,
    check_channels_last,
    chunks,
    observation_shape,
)

# The key of an array that came without a name.
UNNAMED = ""
SINGLES = ("images", "vectors", "frames", "sequence", "trials", "image")
OBSERVATIONS = (*SINGLES, "pairs", "first", "second")
KEYS = (*OBSERVATIONS, "factors", "labels", "factor_names", "clips", "changed_index")
_SEQUENCES = ("frames", "sequence")
_MOST_BANDS = 16
_LEAST_WIDTH = 32
_MOST_ELONGATED = 4


class _Rows(NamedTuple):
    """Observations, with the lengths of their clips or whether each two are a pair."""

    observations: np.ndarray
    lengths: list[int] | None = None
    is_paired: bool = False
    note: str | None = None


def interleaved(first: np.ndarray, second: np.ndarray) -> Iterator[np.ndarray]:
    if first.shape != second.shape or not first.ndim:
        raise UsageError(f"`first` has shape {first.shape} and `second` {second.shape}.")
    if (first.dtype.kind == "f") != (second.dtype.kind == "f") and first.ndim > 2:
        raise UsageError(f"`first` holds {first.dtype} and `second` {second.dtype}.")
    for halves in zip(chunks(first), chunks(second), strict=True):
        yield np.stack(halves, axis=1)


def check_names(shapes: Mapping[str, Collection[int]], model: Preprocessing | None) -> list[str]:
    """Refuses an unknown array, which may say where clips end. Returns notes on the unused."""
    unknown = [key for key in shapes if key not in (*KEYS, UNNAMED)]
    arrays = [key for key in unknown if np.prod(list(shapes[key])) > 1]
    if len(unknown) == len(shapes) or (arrays and (model is None or model.version > 1)):
        raise UsageError(
            f"It holds {', '.join((arrays or unknown)[:5]) or 'nothing'}. Rename or remove what is "
            f"none of: {', '.join(KEYS)}."
        )
    unused = unknown + ["changed_index"] * ("changed_index" in shapes)
    return [f"Not used: {', '.join(unused)}."] if unused else []


def _as_clips(array: np.ndarray) -> _Rows:
    return _Rows(array.reshape(-1, *array.shape[2:]), [array.shape[1]] * len(array))


def _as_pairs(array: np.ndarray) -> _Rows:
    return _Rows(array.reshape(-1, *array.shape[2:]), is_paired=True)


def _may_be_grey_images(array: np.ndarray) -> bool:
    height, width = array.shape[1:]
    if width <= MOST_COLOUR_CHANNELS < height:
        return False
    is_screen_like = (
        width >= _LEAST_WIDTH and 1 / _MOST_ELONGATED <= width / height <= _MOST_ELONGATED
    )
    return array.dtype in (np.uint8, bool) or height == width or is_screen_like


def _with_channels(rows: _Rows, is_stated: bool) -> _Rows:
    """Checks that a fourth axis is one of channels. Labels for each row state that it is."""
    shape = rows.observations.shape
    if len(shape) != 4 or shape[3] <= MOST_COLOUR_CHANNELS:
        return rows
    check_channels_last(shape)
    if not is_stated and shape[3] > min(_MOST_BANDS, min(shape[1:3]) / 2):
        raise UsageError(
            f"Shape {shape} could be {shape[0]:,} clips of {shape[1]:,} grey frames, or "
            f"{shape[0]:,} images of {shape[3]:,} channels. For clips, add a channel axis with "
            "array[..., None]. For images, add an array `clips` with a label for each."
        )
    return rows._replace(note=f"Shape {shape} was read as images of {shape[3]} channels.")


def _of_trials(key: str, given: trials.Trials) -> _Rows | np.ndarray:
    """Clips; or one array, where the parts are rather single images or vectors."""
    rows, lengths = given
    is_colour = rows.ndim == 3 and rows.shape[2] <= MOST_COLOUR_CHANNELS
    if len(set(lengths)) == 1 and key != "trials":
        stacked = rows.reshape(len(lengths), -1, *rows.shape[1:])
        is_grey = rows.ndim == 2 and key != "vectors"
        is_grey = is_grey and (key in SINGLES or _may_be_grey_images(stacked))
        if is_grey or rows.ndim == 1 or is_colour:
            return stacked
    if is_colour or (key, rows.ndim) == ("images", 2):
        raise UsageError("The images differ in size. Save them as files in a folder.")
    return _Rows(rows if rows.ndim > 1 else rows[:, None], lengths)


def _rows(key: str, array: np.ndarray, labelled: int | None, model: Preprocessing | None) -> _Rows:
    """`labelled` is the length of any `factors` or `clips`."""
    shape = array.shape
    if key == "pairs":
        if shape[1:2] != (2,):
            raise UsageError(f"`pairs` must have shape (pairs, 2, ...); got {shape}.")
        rows = _as_pairs(array)
        if array.ndim == 4 and model is None and not _may_be_grey_images(rows.observations):
            raise UsageError(
                f"Each half of a pair has shape {shape[2:]}, which could be a grey image or a "
                "batch of vectors. Give images a channel axis, or unbatch the vectors."
            )
        return rows
    if array.ndim < 3 or not array.size or (model and model.fits(shape)):
        return _Rows(array)
    is_stated = labelled == len(array)
    if key == "trials":
        return _as_clips(array)
    if shape[1] == 2 and not is_stated:
        if key in _SEQUENCES and model is None:
            raise UsageError(
                f"`{key}` of shape {shape} could be pairs, or have two channels first, or be "
                "clips of two. Name it `pairs`, or move the channels last, or name it `trials`."
            )
        return _as_pairs(array)._replace(note=f"Shape {shape} was read as pairs.")
    if array.ndim == 5 or (key, array.ndim) == ("vectors", 3) or (model and model.fits(shape[1:])):
        return _as_clips(array)
    if key == "vectors":
        raise UsageError(f"`vectors` must be (n, features) or (trials, n, features); got {shape}.")
    if array.ndim == 3 and key in (UNNAMED, "sequence") and not _may_be_grey_images(array):
        raise UsageError(
            f"Shape {shape} of {array.dtype} could be {shape[0]:,} grey images, or as many trials "
            f"of {shape[1]:,} vectors. Say which by naming it `images` or `vectors`, in an .npz "
            "file or a dict."
        )
    if array.ndim == 3 and key == UNNAMED and array.dtype != np.uint8 and shape[1] != shape[2]:
        return _Rows(array, note=f"Shape {shape} was read as images. Name trials `vectors`.")
    return _Rows(array)


def _for_each_row(labels: np.ndarray, rows: _Rows) -> np.ndarray:
    """Factors that came by pair or by clip, with an entry an observation."""
    if labels.ndim > 2 and (rows.is_paired or rows.lengths):
        return labels.reshape(-1, *labels.shape[2:])
    if rows.lengths and len(labels) == len(rows.lengths):
        return np.repeat(labels, rows.lengths, axis=0)
    if rows.is_paired and len(labels) != len(rows.observations):
        count = len(rows.observations) // 2
        raise UsageError(
            f"`factors` of {count:,} pairs must have shape ({count}, 2, factors) or ({2 * count}, "
            f"factors), with each pair's two rows together; got {labels.shape}."
        )
    return labels


def _within(lengths: list[int], clips: Any) -> np.ndarray:
    """A label a row, which changes with the trial and with any `clips` that were given too."""
    own = np.repeat(np.arange(len(lengths)), lengths)
    if clips is None or np.size(clips) == len(lengths):
        return own
    if np.size(clips) != len(own):
        raise UsageError(
            f"`clips` must hold {len(own):,} labels, one a frame; got {np.size(clips):,}."
        )
    return own + np.unique(np.ravel(clips), return_inverse=True)[1] * len(lengths)


def _has_parts(value: Any) -> bool:
    """True for a list of arrays, whose lengths may differ."""
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        value = value.tolist()
    return isinstance(value, list | tuple) and len(value) > 0 and np.ndim(value[0]) > 0


def _observations(arrays: dict[str, Any]) -> tuple[str, Any]:
    keys = [key for key in (UNNAMED, *OBSERVATIONS) if key in arrays]
    if keys == ["first", "second"]:
        return "pairs", stores.spool(interleaved(*(np.asarray(arrays[key]) for key in keys)))
    if len(keys) != 1 or keys[0] in ("first", "second"):
        raise UsageError(
            "Expected one array named `images`, `vectors`, `frames` or `pairs`, or two named "
            f"`first` and `second`; got {', '.join(arrays) or 'none'}."
        )
    given = arrays[keys[0]]
    if isinstance(given, trials.Trials):
        return keys[0], given
    is_trials = _has_parts(given) and keys != ["pairs"]
    return keys[0], trials.of_list(given) if is_trials else np.asarray(given)


def _factors(arrays: dict[str, Any], notes: list[str]) -> np.ndarray | None:
    given = arrays.get("factors", arrays.get("labels"))
    if given is None:
        return None
    if isinstance(given, trials.Trials):
        return given.rows
    is_by_trial = _has_parts(given) and np.ndim(given[0]) == 2
    factors = np.concatenate(given) if is_by_trial else np.asarray(given)
    if "labels" in arrays and ("factors" in arrays or factors.ndim == 1):
        notes.append("`labels` is not used. Factors are one array of shape (n, factors).")
        return factors if "factors" in arrays else None
    return factors


def source(given: Mapping[str, Any], name: str, model: Preprocessing | None = None) -> ArraySource:
    """Labelled observations, ready pairs, or a sequence, as the names of the arrays say.

    Args:
        model: the one that the data is for. Its shape settles what is otherwise unclear.
    """
    arrays = {str(key).lower(): value for key, value in given.items() if value is not None}
    known = (*KEYS, UNNAMED)
    notes = check_names({k: () if k in known else np.shape(v) for k, v in arrays.items()}, model)
    key, observations = _observations(arrays)
    factors = _factors(arrays, notes)
    clips = arrays.get("clips")
    labels = clips if factors is None or factors.ndim != 2 else factors
    labelled = None if labels is None else next(iter(np.shape(labels)), None)
    if isinstance(observations, trials.Trials):
        observations = _of_trials(key, observations)
    is_array = isinstance(observations, np.ndarray)
    rows = _rows(key, observations, labelled, model) if is_array else observations
    observation_shape(rows.observations.shape)
    fitted = model if model and model.fits(rows.observations.shape) else None
    if fitted is None:
        rows = _with_channels(rows, labelled == len(rows.observations))
    count = len(rows.observations)
    if rows.is_paired and model and model.version == 1:
        factors = None  # Its run took them in any shape, since it never read them.
    if factors is not None:
        factors = _for_each_row(factors, rows)
    if rows.lengths:
        clips = _within(rows.lengths, clips)
    is_one_run = clips is None and not rows.is_paired and (factors is None or key in _SEQUENCES)
    if is_one_run:
        clips = np.zeros(count, int)
    opened = ArraySource(
        rows.observations,
        factors,
        np.asarray(arrays["factor_names"]).tolist() if "factor_names" in arrays else None,
        name,
        clips=None if clips is None or rows.is_paired else np.asarray(clips),
        listed=np.arange(count).reshape(-1, 2) if rows.is_paired else None,
        preprocessing=fitted,
    )
    opened.notes = [*notes, rows.note] if rows.note else notes
    if is_one_run and opened.preprocessing.kind != "vector":
        shaped = rows.observations.reshape(count, *opened.preprocessing.shape)
        opened.end_clips(cuts.find(chunks(shaped), opened.preprocessing).tolist(), "cuts")
    return opened
