import keras
import model_cases
import numpy as np
import pytest

from keras_textgan.errors import InputError
from keras_textgan.training import run_directory
from keras_textgan.training.run_directory import lock_run_directory
from keras_textgan.training.trainer import Trainer


def create_model(learning_rate=0.01):
    model = model_cases.build_model("cnn", tokenizer="word")
    model.compile(keras.optimizers.SGD(learning_rate), jit_compile=False)
    return model


def create_trainer(model, **options):
    return Trainer(model.examples(model_cases.get_case_corpus("cnn")), verbose=False, **options)


@pytest.fixture(scope="module")
def validated_stage(tmp_path_factory):
    """Returns the directory, model, result and per-step learning rates of a 30-step stage."""
    directory, model, learning_rates = tmp_path_factory.mktemp("stage"), create_model(), []
    callback = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: learning_rates.append(
            float(model.optimizer.learning_rate)
        ),
        on_epoch_end=lambda epoch, logs: logs.update(custom=epoch),
    )
    validation = model.examples(model_cases.get_case_corpus("cnn"))
    trainer = create_trainer(model, validation=validation, directory=directory)
    result = trainer.fit_stage("stage", model, 30, callbacks=[callback])
    return directory, model, result, learning_rates


def test_history_has_one_record_per_interval(validated_stage):
    directory, _, result, _ = validated_stage
    assert [(logs["step"], logs["custom"]) for logs in result.history] == [
        (10, 0),
        (20, 1),
        (30, 2),
    ]
    assert {"loss", "val_loss"} <= result.history[0].keys()
    assert run_directory.read_history(directory, "stage") == result.history


def test_learning_rate_warms_up_and_decays(validated_stage):
    factors = np.array(validated_stage[3]) / 0.01
    assert factors[:13] == pytest.approx([0.25, 0.5, 0.75] + [1] * 10)
    assert factors[-1] == pytest.approx(1 / 30 / 0.6 + 0.01)


def test_finished_stage_is_restored_without_training(validated_stage):
    directory, trained_model, expected, _ = validated_stage
    model = create_model()
    failing_callback = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: pytest.fail("trained again")
    )
    result = create_trainer(model, directory=directory).fit_stage(
        "stage", model, 30, callbacks=[failing_callback]
    )
    assert (result.steps, result.history) == (30, expected.history)
    assert model_cases.are_arrays_equal(
        model_cases.copy_state(model), model_cases.copy_state(trained_model)
    )


@pytest.mark.parametrize("has_directory", [False, True])
def test_stage_with_learning_rate_schedule_equals_plain_fit(has_directory, tmp_path):
    schedule = keras.optimizers.schedules.CosineDecay(0.1, 25)
    expected, model = create_model(schedule), create_model(schedule)
    model_cases.fit_model(expected, steps=25)
    trainer = create_trainer(model, directory=tmp_path if has_directory else None, write_logs=False)
    trainer.fit_stage("stage", model, 25, decays=False)
    assert model_cases.are_arrays_equal(
        model_cases.copy_state(model), model_cases.copy_state(expected)
    )
    assert [path.name for path in tmp_path.rglob("*")] == [
        "checkpoints",
        "stage.npz",
    ] * has_directory


def test_weights_in_a_subdirectory_protect_the_settings(tmp_path):
    with lock_run_directory(tmp_path, {"minutes": 1}, is_writer=True):
        (tmp_path / "lm").mkdir()
        (tmp_path / "lm" / "model.keras").touch()
    with pytest.raises(InputError, match="minutes"):
        lock_run_directory(tmp_path, {"minutes": 5}, is_writer=True).__enter__()
