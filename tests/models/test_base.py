"""The training step that `MultiOptimizerModel` builds from a list of updates."""

import keras
import model_cases
import numpy as np
import pytest
import tensorflow as tf

from keras_textgan import randomness
from keras_textgan.errors import InputError
from keras_textgan.models import AdversarialModel, Update, tally


class TwoWeightModel(AdversarialModel):
    """Two networks of one weight each. The loss has gradient 1 with respect to both."""

    def __init__(self, times=(1, 1), regularizer=None, **kwargs):
        super().__init__(**kwargs)
        self.times = times
        options = {"use_bias": False, "kernel_initializer": "zeros"}
        self.first = keras.layers.Dense(1, kernel_regularizer=regularizer, **options)
        self.second = keras.layers.Dense(1, **options)
        self.first.build((None, 1))
        self.second.build((None, 1))
        self.recorded_noise = []

    def updates(self):
        def compute_loss(batch, training):
            loss = tally(self.first(batch["x"]) + self.second(batch["x"]))
            return loss, {"loss": loss}

        return {
            "first": Update(self.first, compute_loss, self.times[0]),
            "second": Update(self.second, compute_loss, self.times[1]),
        }

    def prepare(self, batch):
        noise = randomness.normal(batch["seeds"], 1)
        replica_id = tf.distribute.get_replica_context().replica_id_in_sync_group
        tf.numpy_function(lambda *args: self.recorded_noise.append(args), [replica_id, noise], [])
        return {}

    def build_dataset(self, steps):
        return self.batches({"x": np.ones((8, 1), "float32")}, steps=steps)

    def train_steps(self, steps, **kwargs):
        """Returns the negated weights, which are the sums of the applied learning rates."""
        self.fit(self.build_dataset(steps), verbose=0, shuffle=False, **kwargs)
        return [-weight.numpy().item() for weight in self.trainable_weights]


@pytest.mark.parametrize(
    ("times", "expected"), [((1, 1), [6, 6]), ((3, 1), [6, 2]), ((2, 3), [4, 6]), ((0, 1), [0, 6])]
)
def test_updates_run_at_their_relative_frequencies(times, expected):
    model = TwoWeightModel(times)
    model.compile(keras.optimizers.SGD(1.0))
    assert model.train_steps(6) == expected


@pytest.fixture
def model():
    model = TwoWeightModel()
    model.compile({"first": keras.optimizers.SGD(1.0), "second": keras.optimizers.SGD(0.25)})
    return model


def test_optimizers_are_assigned_by_update_name(model):
    assert model.train_steps(2) == [2, 0.5]


def test_unknown_update_name_raises(model):
    with pytest.raises(InputError, match="first, second"):
        model.compile({"third": "sgd"})


def test_learning_rate_scheduler_updates_every_optimizer(model):
    scheduler = keras.callbacks.LearningRateScheduler(lambda epoch: [0.5, 0.0, 2.0][epoch])
    assert model.train_steps(1, epochs=3, callbacks=[scheduler]) == [2.5, 0.625]


def test_reduce_lr_on_plateau_updates_every_optimizer(model):
    reducer = keras.callbacks.ReduceLROnPlateau("loss", 0.5, patience=1, mode="max")
    model.train_steps(1, epochs=3, callbacks=[reducer])
    assert [optimizer.learning_rate.numpy() for optimizer in model.optimizers.values()] == [
        0.25,
        0.0625,
    ]


@pytest.mark.parametrize("replica_count", [1, 2])
def test_regularizer_is_added_once_to_the_gradient(replica_count, two_replicas):
    with (two_replicas if replica_count == 2 else tf.distribute.get_strategy()).scope():
        model = TwoWeightModel(regularizer=keras.regularizers.L2(0.25))
        model.compile(keras.optimizers.SGD(1.0))
    # The second gradient is 1 + 2 * 0.25 * -1.
    assert model.train_steps(2) == [1.5, 2]


def test_regularizer_is_added_to_the_logged_loss():
    model = TwoWeightModel((1, 0), keras.regularizers.L2(10))
    model.compile(run_eagerly=True)
    model.first.kernel.assign([[2.0]])
    assert model.evaluate(model.build_dataset(1), verbose=0) == 2 + 10 * 2**2


def test_noise_differs_across_replicas_and_steps(two_replicas):
    with two_replicas.scope():
        model = TwoWeightModel((2, 1))
        model.compile(keras.optimizers.SGD(1.0))
    assert model.train_steps(2) == [2, 1]
    assert sorted(int(replica_id) for replica_id, _ in model.recorded_noise) == [0, 0, 1, 1]
    assert len(np.unique([noise for _, noise in model.recorded_noise])) == 16


@pytest.mark.parametrize(
    ("case", "name", "settings"),
    [
        ("latextgan", "critic", {}),
        ("latextgan", "generator", {"critic_steps": 1}),
        ("csgan", "generator", {}),
        ("csgan", "discriminator", {}),
        ("csgan", "classifier", {}),
        ("no_rl", "generator", {"mle_weight": 0.0}),
    ],
)
def test_update_changes_only_the_target_network(case, name, settings):
    model = model_cases.build_model(case, **settings)
    update = model.updates()[name]
    model.updates = lambda: {name: update}
    model.compile(run_eagerly=True)
    initial_values = model_cases.copy_values(model.trainable_weights)
    model_cases.fit_model(model, steps=1)
    pairs = zip(model.trainable_weights, initial_values, strict=True)
    changed = {id(weight) for weight, value in pairs if not np.array_equal(weight.numpy(), value)}
    assert changed
    assert changed <= {id(weight) for weight in update.network.trainable_weights}


def test_numeric_array_input_raises():
    with pytest.raises(InputError, match=r"model\.dataset"):
        model_cases.build_model("lm").fit(np.ones((4, 3), "int32"), verbose=0)


def test_train_on_batch_updates_the_weights(model):
    model.train_on_batch({"x": np.ones((4, 1), "float32")})
    assert [weight.numpy().item() for weight in model.trainable_weights] == [-1, -0.25]


def test_separate_targets_raise(model):
    with pytest.raises(InputError, match="dict of tensors"):
        model.train_on_batch({"x": np.ones((4, 1), "float32")}, np.zeros(4))
