import signal

import keras
import model_cases
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from keras_textgan import callbacks, runtime
from keras_textgan.callbacks.best_weights import BestWeights
from keras_textgan.errors import InputError, TrainingError


class SimulatedCrash(Exception):
    pass


def raise_crash(model):
    raise SimulatedCrash


def call_at_step(step, action):
    def on_train_batch_end(batch, logs):
        if int(callback.model.step.numpy()) == step:
            action(callback.model)

    callback = keras.callbacks.LambdaCallback(on_train_batch_end=on_train_batch_end)
    return callback


def create_reset_function(case):
    """Returns a function that resets one model, so that tests share its traced functions."""
    model = model_cases.build_model(case)
    model.compile(jit_compile=False)
    optimizers = model.optimizers.values()
    variables = [*model.weights, *(v for optimizer in optimizers for v in optimizer.variables)]
    initial_values = model_cases.copy_values(variables)

    def reset_model():
        for variable, value in zip(variables, initial_values, strict=True):
            variable.assign(value)
        return model

    return reset_model


@pytest.fixture(scope="module")
def reset_gan():
    return create_reset_function("conditional")


@pytest.fixture(scope="module")
def reset_autoencoder():
    return create_reset_function("autoencoder")


@pytest.fixture
def model(reset_autoencoder):
    return reset_autoencoder()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.npz"


def read_scalars(directory, tag):
    events = EventAccumulator(str(directory)).Reload().Tensors(tag)
    return {event.step: float(make_ndarray(event.tensor_proto)) for event in events}


def test_resumed_fit_equals_uninterrupted_fit(reset_gan, path):
    def fit(*extra_callbacks):
        model = reset_gan()
        return model_cases.fit_model(
            model,
            epochs=3,
            validation_data=model.dataset(model_cases.get_corpus_for_model(model)),
            callbacks=[callbacks.Checkpoint(path, seconds=0), *extra_callbacks],
        )

    model = reset_gan()
    model_cases.fit_model(model, epochs=3)
    expected_state = model_cases.copy_state(model)
    with pytest.raises(SimulatedCrash):
        fit(call_at_step(4, raise_crash))
    assert callbacks.Checkpoint(path).epoch == 1
    # Training is already complete at the second call.
    for expected_epoch_count in (2, 1):
        assert len(fit()["loss"]) == expected_epoch_count
        assert model_cases.are_arrays_equal(model_cases.copy_state(model), expected_state)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_saves_before_interrupting(signal_number, reset_autoencoder, path):
    send_signal = call_at_step(2, lambda _: signal.raise_signal(signal_number))
    with runtime.interrupt_on_sigterm(), pytest.raises(KeyboardInterrupt):
        model_cases.fit_model(
            reset_autoencoder(), epochs=9, callbacks=[send_signal, callbacks.Checkpoint(path)]
        )
    model = reset_autoencoder()
    callbacks.Checkpoint(path).restore(model)
    assert int(model.step.numpy()) == 2


def test_second_signal_interrupts_without_saving(model, path):
    def send_two_signals(model):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        model_cases.fit_model(
            model, callbacks=[call_at_step(2, send_two_signals), callbacks.Checkpoint(path)]
        )
    assert not path.exists()


def test_failed_fit_restores_signal_handlers(model, path):
    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    with pytest.raises(SimulatedCrash):
        model_cases.fit_model(
            model, callbacks=[call_at_step(1, raise_crash), callbacks.Checkpoint(path)]
        )
    assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == handlers


def test_checkpoint_of_another_model_is_rejected(model, reset_gan, path):
    model_cases.fit_model(model, callbacks=[callbacks.Checkpoint(path)])
    with pytest.raises(InputError, match="another model"):
        callbacks.Checkpoint(path).restore(reset_gan())


def test_truncated_checkpoint_is_rejected(model, path):
    model_cases.fit_model(model, callbacks=[callbacks.Checkpoint(path)])
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match="truncated"):
        callbacks.Checkpoint(path).restore(model)


@pytest.mark.parametrize(("seconds", "message"), [(0, "weights are NaN"), (99, "loss became nan")])
def test_nan_weights_are_never_saved(seconds, message, model, path):
    model_cases.fit_model(model, callbacks=[callbacks.Checkpoint(path)])
    saved_bytes = path.read_bytes()
    inject_nan = call_at_step(4, lambda _: model.decoder.bias.assign(model.decoder.bias * np.nan))
    fit_callbacks = [inject_nan, callbacks.NaNGuard(), callbacks.Checkpoint(path, seconds)]
    with pytest.raises(TrainingError, match=message):
        model_cases.fit_model(model, epochs=3, callbacks=fit_callbacks)
    assert path.read_bytes() == saved_bytes


def test_mode_collapse_stops_training(model):
    collapse = call_at_step(5, lambda _: model.decoder.bias.assign_add(99 * np.eye(120)[9]))
    with pytest.raises(TrainingError, match="collapsed to 1 distinct"):
        model_cases.fit_model(model, epochs=3, callbacks=[collapse, callbacks.CollapseGuard()])


def test_best_weights_restores_highest_score(model, path):
    scores = iter([1.0, 3.0, 2.0])
    callback = BestWeights(path, model.weights, lambda _: {"score": next(scores)}, "stage")
    callback.set_model(model)
    for step, stage_name in enumerate(["first", "second", "third"]):
        model.step.assign(step)
        callback.save_if_best(stage_name, {})
    assert callback.restore() == {"stage": "second", "step": 1, "score": 3.0}
    assert int(model.step.numpy()) == 1


def test_throughput_is_added_to_logs(model):
    assert (
        model_cases.fit_model(model, callbacks=[callbacks.Throughput()])["steps_per_second"][0] > 0
    )


def test_scalars_are_indexed_by_step(reset_gan, tmp_path):
    model = reset_gan()
    history = model_cases.fit_model(
        model,
        epochs=2,
        validation_data=model.dataset(model_cases.get_corpus_for_model(model)),
        callbacks=[callbacks.TensorBoardScalars(tmp_path)],
    )
    for split, key in (("train", "loss"), ("validation", "val_loss")):
        expected = dict(zip([3, 6], history[key], strict=True))
        assert read_scalars(tmp_path / split, "loss") == pytest.approx(expected)


def test_scalars_include_each_learning_rate(reset_gan, tmp_path):
    model = reset_gan()
    model.optimizers["generator"].learning_rate = 0.25
    model.optimizers["critic"].learning_rate = 0.5
    model_cases.fit_model(model, callbacks=[callbacks.TensorBoardScalars(tmp_path)])
    assert read_scalars(tmp_path / "train", "learning_rate/generator") == {1: 0.25, 3: 0.25}
    assert read_scalars(tmp_path / "train", "learning_rate/critic") == {1: 0.5, 3: 0.5}


def test_text_samples_are_verbatim_per_label(reset_gan, tmp_path):
    model = reset_gan()
    model_cases.fit_model(model, callbacks=[callbacks.TextSamples(tmp_path, count=2)])
    events = EventAccumulator(str(tmp_path / "samples")).Reload()
    assert sorted(events.Tags()["tensors"]) == [f"samples/{name}" for name in model.label_names]
    label = model.label_names[0]
    (event,) = events.Tensors(f"samples/{label}")
    expected = [f"    {text}" for text in model.generate(2, seed=0, label=label)]
    assert (event.step, event.tensor_proto.string_val[0].decode().split("\n")) == (3, expected)
