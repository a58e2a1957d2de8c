"""A stored model's encoder as TensorFlow functions, which every format is made from."""

import tensorflow as tf

from kerasgroup import networks
from kerasgroup.export import whole_frames
from kerasgroup.models import registry, saving
from kerasgroup.utils.files import PathLike

Outputs = dict[str, tf.Tensor]


class Encoding:
    """`method` is a `module:Class` that, if it can be found, supplies any custom layers."""

    def __init__(self, model_file: PathLike, method: str) -> None:
        own_class = registry.class_if_present(method)
        self.parts = saving.load_networks(model_file)
        self.model_class = own_class or registry.BY_SAVED_NAME.get(self.parts.class_name)
        self.preprocessing = self.parts.preprocessing
        self.input_name = "vectors" if self.preprocessing.kind == "vector" else "images"
        self.info = {
            "step": saving.trained_steps(model_file),
            "preprocessing": self.preprocessing.get_config(),
        }
        # Traced once, for all signatures.
        self._of_scaled = tf.function(
            lambda scaled: networks.run_encoder(self.parts.encoder, scaled),
            [self.spec("scaled", "float32")],
            autograph=False,
        )

    def spec(self, name: str | None = None, dtype: str | None = None) -> tf.TensorSpec:
        """Of a batch of observations."""
        own = self.preprocessing
        return tf.TensorSpec((None, *own.shape), dtype or own.dtype, name or self.input_name)

    def of_observations(self, batch: tf.Tensor) -> Outputs:
        batch = self.preprocessing.for_device(batch, tf.experimental.numpy)
        return self._of_scaled(networks.scale_inputs(self.preprocessing, batch))

    def of_frames(self, images: tf.Tensor) -> Outputs:
        return self.of_observations(whole_frames.as_observations(images, self.preprocessing))
