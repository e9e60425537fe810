"""Typed model configuration: the field declarations, their validation, and the base config.

Each model module defines one frozen dataclass that derives from `ModelConfig`. Its fields are
the model's settings, for `from_preset(**settings)`, `--set` and `settings.json` alike.
"""

import dataclasses
import difflib
import inspect
import math
import numbers
import os
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from keras_textgan.data import Corpus
from keras_textgan.errors import InputError

if TYPE_CHECKING:
    from keras_textgan.models.text_model import TextModel

MAX_LAYER_SIZE = 65_536
MAX_LAYER_COUNT = 1024
MAX_BATCH_SIZE = 65_536
MAX_COUNT = 10**9

# The decoding loop allocates its random numbers for `max_length` tokens up front.
_MAX_SEQUENCE_LENGTH = 16_384
# The full learning rate would undo much of the pretraining in the first steps.
_FINE_TUNING_LEARNING_RATE_FACTOR = 0.3
# float32 values, gradients and two Adam moments.
_BYTES_PER_WEIGHT = 16
# float32 values and gradients.
_BYTES_PER_ACTIVATION = 8
# The memory estimate omits temporaries, so it is limited to this fraction of the memory.
_MAX_MEMORY_FRACTION = 0.5
# The sequence length in the memory estimate: batches are padded only to their longest text.
_TYPICAL_LENGTH = 40
_CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


class StagePlan(NamedTuple):
    """The training length of one stage.

    Attributes:
        time_fraction: float. The stage's fraction of a time budget.
        epochs: float. The number of epochs. With a time budget, the maximum.
        min_steps: int. The minimum number of steps, for small datasets.
        max_steps: int. The maximum number of steps without a time budget.
        decays: bool. Whether the learning rate warms up and then decays to zero.
    """

    time_fraction: float
    epochs: float
    min_steps: int
    max_steps: int
    decays: bool = True

    def compute_steps(self, steps_per_epoch: float, timed: bool = False) -> int:
        """Returns the number of training steps. With `timed=True`, `max_steps` is ignored."""
        steps = self.epochs * steps_per_epoch
        return math.ceil(max(self.min_steps, steps if timed else min(steps, self.max_steps)))


class TrainingInputs(NamedTuple):
    """The properties of the corpus and the run that determine whether a setting has an effect."""

    has_labels: bool = True
    is_warm_start: bool = False
    cleaning: str | None = None


class Condition(NamedTuple):
    """A precondition for a setting to have an effect.

    Attributes:
        description: str. Completes the sentence "It requires ...".
        is_met: A predicate of the config and the `TrainingInputs`.
    """

    description: str
    is_met: Callable[[Any, TrainingInputs], Any]


WITH_LABELS = Condition("a label column", lambda _, inputs: inputs.has_labels)
WITHOUT_BACKBONE = Condition("backbone=none", lambda config, _: not config.backbone)
WITHOUT_WARM_START = Condition(
    "a new model (no start_from or --from)", lambda _, inputs: not inputs.is_warm_start
)
_AUTOMATIC_LENGTH = Condition("max_length=none", lambda config, _: config.max_length is None)
_MATCHING_CORPUS = Condition(
    "raw texts, or a Corpus that was read with this value",
    lambda config, inputs: inputs.cleaning in (None, config.cleaning),
)


@dataclass(frozen=True)
class Setting:
    """The declaration of one config field.

    Attributes:
        name: str. The field name.
        annotation: The field type. A `Literal` lists the choices.
        help: str. The description in the manual.
        bounds: `(minimum, maximum)` of a number, or of each element of a tuple.
        conditions: All must be met for the setting to have an effect.
    """

    name: str
    annotation: Any
    help: str
    bounds: tuple[float, float]
    conditions: tuple[Condition, ...]

    def describe_values(self) -> str:
        """Returns the valid values, such as `"an integer from 1 to 1024, or none"`."""
        value_type, is_optional = _unwrap_optional(self.annotation)
        bounds = "from {:,} to {:,}".format(*self.bounds)
        descriptions = {
            bool: "true or false",
            int: f"an integer {bounds}",
            float: f"a number {bounds}",
            str: "a string",
            tuple: f"a list of integers {bounds}",
            Mapping: "a mapping of stage names to StagePlan values",
            Literal: f"one of {', '.join(map(str, typing.get_args(value_type)))}",
        }
        return descriptions[typing.get_origin(value_type) or value_type] + ", or none" * is_optional

    def convert(self, value: Any) -> Any:
        """Returns `value` as the field type, or raises `InputError` if it is invalid."""
        value_type, is_optional = _unwrap_optional(self.annotation)
        if value is None and is_optional:
            return None
        try:
            return _convert_value(value, value_type, self.bounds)
        except TypeError, ValueError:
            raise InputError(
                f"`{self.name}` must be {self.describe_values()}. Received: {self.name}={value!r}"
            ) from None

    def find_unmet_condition(self, config: ModelConfig, inputs: TrainingInputs) -> Condition | None:
        """Returns the first condition that is not met, if any."""
        unmet = (condition for condition in self.conditions if not condition.is_met(config, inputs))
        return next(unmet, None)


def _unwrap_optional(annotation: Any) -> tuple[Any, bool]:
    if not isinstance(annotation, UnionType):
        return annotation, False
    (value_type,) = set(typing.get_args(annotation)) - {NoneType}
    return value_type, True


def _convert_value(value: Any, value_type: Any, bounds: tuple[float, float]) -> Any:
    origin = typing.get_origin(value_type) or value_type
    if origin in (int, float):
        is_number = isinstance(value, numbers.Integral if origin is int else numbers.Real)
        if is_number and not isinstance(value, bool) and bounds[0] <= value <= bounds[1]:
            return origin(value)
    elif origin is Literal:
        if value in typing.get_args(value_type):
            return value
    elif origin is tuple:
        if isinstance(value, Sequence) and value:
            return tuple(_convert_value(element, int, bounds) for element in value)
    elif origin is Mapping:
        if isinstance(value, Mapping):
            return {stage: _convert_plan(StagePlan(*plan)) for stage, plan in value.items()}
    elif origin is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    elif isinstance(value, origin):
        return value
    raise ValueError(value)


def _convert_plan(plan: StagePlan) -> StagePlan:
    field_types = typing.get_type_hints(StagePlan).values()
    for value, value_type in zip(plan, field_types, strict=True):
        _convert_value(value, value_type, (0, MAX_COUNT))
    if not (plan.time_fraction and plan.min_steps):
        raise ValueError(plan)
    return plan


def setting(
    default: Any,
    help: str,
    bounds: tuple[float, float] = (0, MAX_COUNT),
    requires: Sequence[Condition] = (),
) -> Any:
    """Declares a config field. A subclass changes its default with a plain assignment.

    Args:
        default: The default value.
        help: str. The description in the manual.
        bounds: `(minimum, maximum)` of a number, or of each element of a tuple.
        requires: The conditions under which the setting has an effect.

    Returns:
        A `dataclasses.Field`.
    """
    metadata = {"help": help, "bounds": bounds, "conditions": tuple(requires)}
    if isinstance(default, Mapping):
        return field(default_factory=lambda: default, hash=False, metadata=metadata)
    return field(default=default, metadata=metadata)


def declare_stage_plans(**plans: StagePlan) -> Any:
    """Declares the `plans` field, with a default `StagePlan` for each stage name."""
    return setting(
        plans,
        "The training length of each stage, as `[time fraction, epochs, min steps, max steps]`. "
        "Omitted stages keep the plan of the preset.",
    )


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The settings that every model has, and the base class of all configs.

    Values are validated on construction. See docs/models.md for the table of settings.

    Example:

    >>> ModelConfig(learning_rate=1).replace(tokenizer="word").learning_rate
    1.0
    """

    extra_conditions: ClassVar[Mapping[str, Condition]] = {}
    """Additional conditions on inherited settings, by setting name."""
    synonyms: ClassVar[Mapping[str, str]] = {}
    """Maps the alternative name of a setting to its field name."""

    privacy: bool = setting(
        True, "Redact personal data before training, and resample copies of training texts."
    )
    tokenizer: Literal["subword", "word", "character"] = setting(
        "subword",
        "The tokenizer. Only `word` has unknown tokens.",
        requires=[WITHOUT_BACKBONE, WITHOUT_WARM_START],
    )
    vocabulary_size: int = setting(
        8000,
        "The maximum number of token ids. The `character` tokenizer keeps every character, and "
        "fails if they exceed a value that you set.",
        (5, MAX_COUNT),
        [WITHOUT_WARM_START],
    )
    cleaning: Literal["default", "paper"] = setting(
        "default",
        "The text normalization.",
        requires=[_MATCHING_CORPUS],
    )
    max_length: int | None = setting(
        None,
        "The maximum number of tokens per text. With none, it is computed from the data.",
        (1, _MAX_SEQUENCE_LENGTH),
    )
    kept_share: float = setting(
        0.85,
        "The fraction of texts that a computed `max_length` must fit.",
        (0, 1),
        [_AUTOMATIC_LENGTH],
    )
    least_max_length: int = setting(
        40,
        "A computed `max_length` fits every text of up to this many tokens.",
        (1, _MAX_SEQUENCE_LENGTH),
        [_AUTOMATIC_LENGTH],
    )
    batch_size: int = setting(
        64, "The batch size before adversarial training.", (1, MAX_BATCH_SIZE)
    )
    learning_rate: float = setting(4e-3, "The learning rate of the first stage.", (0, 100))
    plans: Mapping[str, StagePlan] = declare_stage_plans()

    # The settings that the user changed. `validate_inputs` names them in its errors.
    _overrides: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, declaration in self.get_settings().items():
            object.__setattr__(self, name, declaration.convert(getattr(self, name)))

    @property
    def backbone(self) -> str | None:
        """The name of a pretrained decoder. Models that accept one make it a setting."""
        return None

    @classmethod
    @cache
    def get_settings(cls) -> Mapping[str, Setting]:
        """Returns the declaration of each setting by name, inherited settings first."""
        annotations = typing.get_type_hints(cls)
        declarations = {
            name: config_field.metadata
            for base in reversed(cls.__mro__)
            for name, config_field in vars(base).get("__dataclass_fields__", {}).items()
            if config_field.metadata
        }
        settings = {}
        for name, metadata in declarations.items():
            conditions = metadata["conditions"]
            if name in cls.extra_conditions:
                conditions = (cls.extra_conditions[name], *conditions)
            settings[name] = Setting(
                name, annotations[name], metadata["help"], metadata["bounds"], conditions
            )
        return settings

    @classmethod
    def get_setting_names(cls) -> list[str]:
        """Returns every name that `resolve_config` accepts for this class."""
        return [*cls.get_settings(), *cls.synonyms]

    def replace(self, **changes: Any) -> Self:
        """Returns a validated copy with the given field values."""
        return dataclasses.replace(self, **changes)

    def get_values(self, *names: str) -> dict[str, Any]:
        """Returns the named settings, to pass as keyword arguments."""
        return {name: getattr(self, name) for name in names}

    def to_dict(self) -> dict[str, Any]:
        """Returns all settings as JSON values."""
        values = self.get_values(*self.get_settings())
        values["plans"] = {stage: list(plan) for stage, plan in self.plans.items()}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
        }

    def validate_inputs(
        self, corpus: Corpus, vocabulary_size: int, is_warm_start: bool = False
    ) -> None:
        """Runs the checks that depend on the training data, before any weight is allocated.

        Args:
            corpus: `Corpus`. The training texts.
            vocabulary_size: int. The size of the fitted tokenizer's vocabulary.
            is_warm_start: bool. Whether the model starts from a trained one.

        Raises:
            InputError: If a changed setting has no effect, or training would exceed the memory.
        """
        inputs = TrainingInputs(bool(corpus.labels), is_warm_start, corpus.cleaning)
        for name in self._overrides:
            # `resolve_config` has checked the conditions that do not depend on the inputs, and
            # `max_length` has been computed since that check.
            if not self.get_settings()[name].find_unmet_condition(self, TrainingInputs()):
                self._check_effect(name, inputs)
        limits_characters = self.tokenizer == "character" and "vocabulary_size" in self._overrides
        if limits_characters and vocabulary_size > self.vocabulary_size:
            raise InputError(
                f"`vocabulary_size` must be at least {vocabulary_size} for the characters of these "
                f"texts. Received: vocabulary_size={self.vocabulary_size}"
            )
        length = min(self.max_length or _TYPICAL_LENGTH, _TYPICAL_LENGTH)
        required_bytes = _BYTES_PER_WEIGHT * self._count_weights(vocabulary_size)
        required_bytes += _BYTES_PER_ACTIVATION * self._count_activations(vocabulary_size, length)
        available_bytes = _MAX_MEMORY_FRACTION * _get_memory_limit()
        if required_bytes > available_bytes:
            changes = ", ".join(f"{name}={getattr(self, name)}" for name in self._overrides)
            raise InputError(
                f"These settings require at least {required_bytes / 1e9:,.1f} GB, and "
                f"the memory limit on this machine is {available_bytes / 1e9:,.1f} GB. "
                f"Received: {changes or 'the values of the preset'}"
            )

    def _check_effect(self, name: str, inputs: TrainingInputs) -> None:
        if condition := self.get_settings()[name].find_unmet_condition(self, inputs):
            raise InputError(
                f"`{name}` has no effect here: it requires {condition.description}. "
                f"Received: {name}={getattr(self, name)!r}"
            )

    def _count_weights(self, vocabulary_size: int) -> int:
        """Estimates the number of trainable weights. Subclasses add those of their networks."""
        return 0

    def _count_activations(self, vocabulary_size: int, length: int) -> int:
        """Estimates the number of activations per training step, for texts of `length` tokens."""
        return 0


def _get_memory_limit() -> float:
    """Returns the physical memory or the container's limit in bytes, or infinity if unknown."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ValueError, OSError):
        limits.append(int(_CGROUP_MEMORY_LIMIT.read_text()))
    return min(limits)


@dataclass(frozen=True, kw_only=True)
class DecoderConfig(ModelConfig):
    """The settings of a recurrent decoder and of its maximum-likelihood training."""

    embedding_size: int = setting(
        128, "The size of the token embeddings.", (1, MAX_LAYER_SIZE), [WITHOUT_BACKBONE]
    )
    units: int = setting(
        256, "The size of each recurrent layer.", (1, MAX_LAYER_SIZE), [WITHOUT_BACKBONE]
    )
    cell: Literal["gru", "lstm", "printed_lstm", "memory"] = setting(
        "gru",
        "The recurrent cell. `printed_lstm` is CS-GAN's LSTM as published, and "
        "`memory` is relational memory.",
        requires=[WITHOUT_BACKBONE],
    )
    tied: bool = setting(
        True, "Tie the output layer to the token embeddings.", requires=[WITHOUT_BACKBONE]
    )
    dropout: float = setting(0.0, "The decoder's dropout rate.", (0, 0.95))
    word_dropout: float = setting(
        0.0, "The probability of replacing a decoder input with the unknown token.", (0, 1)
    )
    candidates: int | None = setting(
        1024,
        "The number of logits of the sampled softmax in training. With none, the full softmax.",
        (1, MAX_COUNT),
    )

    def _count_weights(self, vocabulary_size: int) -> int:
        output_size = self.embedding_size if self.tied else self.units
        count = 4 * self.units * (self.embedding_size + self.units) + vocabulary_size * output_size
        return count + super()._count_weights(vocabulary_size)

    def _count_activations(self, vocabulary_size: int, length: int) -> int:
        logit_count = min(self.candidates or vocabulary_size, vocabulary_size)
        count = self.batch_size * length * (self.embedding_size + 8 * self.units + logit_count)
        return count + super()._count_activations(vocabulary_size, length)


TINY_DECODER_SETTINGS: Mapping[str, Any] = {
    "vocabulary_size": 1000,
    "embedding_size": 48,
    "units": 96,
    "learning_rate": 1e-2,
}
"""The values that all `tiny` presets share."""

LATEXTGAN_PAPER_SETTINGS: Mapping[str, Any] = {
    "privacy": False,
    "tokenizer": "word",
    "vocabulary_size": 20_000,
    "max_length": 31,
    "cleaning": "paper",
    "tied": False,
    "candidates": None,
    "learning_rate": 1e-3,
}
"""The values that the LaTextGAN paper uses for both its model and its baseline."""


def resolve_config(
    model_class: type[TextModel],
    preset: str,
    settings: Mapping[str, Any],
    base: ModelConfig | None = None,
) -> Any:
    """Applies a user's settings to a preset.

    Args:
        model_class: The model class, such as `LaTextGAN`.
        preset: str. A key of `model_class.presets`.
        settings: dict. Overrides of the preset, by setting name.
        base: Optional config that replaces the preset's values, for fine-tuning.

    Returns:
        An instance of `model_class.config_class`.

    Raises:
        InputError: If a setting is unknown or invalid, or is changed but has no effect.
    """
    config = _apply_settings(model_class, preset, settings, base)
    for name in config._overrides:
        config._check_effect(name, TrainingInputs())
    return config


def select_effective_settings(
    model_class: type[TextModel], preset: str, settings: Mapping[str, Any], has_labels: bool = True
) -> dict[str, Any]:
    """Returns the subset of `settings` that `model_class` defines and that have an effect."""
    config_class = model_class.config_class
    names = config_class.get_setting_names()
    known_settings = {name: value for name, value in settings.items() if name in names}
    config = _apply_settings(model_class, preset, known_settings)
    inputs = TrainingInputs(has_labels)
    declarations = config.get_settings()
    return {
        name: value
        for name, value in known_settings.items()
        if not declarations[config.synonyms.get(name, name)].find_unmet_condition(config, inputs)
    }


def restore_config(model_class: type[TextModel], stored: Mapping[str, Any]) -> Any:
    """Returns the config in a `settings.json` of any format version. Other keys are ignored."""
    config_class = model_class.config_class
    # Format 1 has no `privacy`. It stores both names of a setting, and the synonym has priority.
    values = {"privacy": False, **stored}
    values |= {name: stored[key] for key, name in config_class.synonyms.items() if key in stored}
    config = config_class(
        **{name: values[name] for name in config_class.get_settings() if name in values}
    )
    # A format 1 classifier stored the plans of all CS-GAN stages.
    plans = {stage: config.plans.get(stage, plan) for stage, plan in config_class().plans.items()}
    return config.replace(plans=plans)


def build_fine_tuning_config(
    model_class: type[TextModel],
    preset: str,
    source_class: type[TextModel],
    stored: Mapping[str, Any],
) -> Any:
    """Returns the `base` of `resolve_config` for fine-tuning a trained model.

    It has the trained model's settings, with the preset's `plans` and `privacy`, and a reduced
    `learning_rate`.

    Args:
        model_class: The class to train: `source_class` or a subclass, which keeps the preset's
            values of the settings that its own config class declares.
        preset: str. The trained model's preset.
        source_class: The trained model's class.
        stored: dict. The trained model's `settings.json`.
    """
    if not issubclass(model_class, source_class):
        raise InputError(
            f"A {model_class.__name__} cannot start from a trained {source_class.__name__}."
        )
    config = _get_preset(model_class, preset)
    excluded = {"plans", "privacy"}
    if model_class.config_class is not source_class.config_class:
        excluded |= inspect.get_annotations(model_class.config_class).keys()
    source = restore_config(source_class, stored)
    values = source.get_values(*source.get_settings().keys() - excluded)
    values["learning_rate"] = _FINE_TUNING_LEARNING_RATE_FACTOR * config.learning_rate
    return config.replace(**values)


def _get_preset(model_class: type[TextModel], preset: str) -> ModelConfig:
    if preset not in model_class.presets:
        raise InputError(
            f"The preset of {model_class.__name__} must be one of "
            f"{', '.join(model_class.presets)}. Received: preset={preset!r}"
        )
    return model_class.presets[preset]


def _apply_settings(
    model_class: type[TextModel],
    preset: str,
    settings: Mapping[str, Any],
    base: ModelConfig | None = None,
) -> ModelConfig:
    base = base or _get_preset(model_class, preset)
    declarations = base.get_settings()
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        name = base.synonyms.get(key, key)
        if name not in declarations:
            matches = difflib.get_close_matches(key, declarations, n=1, cutoff=0.8)
            hint = f"Its settings are {', '.join(sorted(declarations))}."
            if matches:
                hint = f"Did you mean `{matches[0]}`?"
            raise InputError(
                f"{model_class.__name__} has no setting `{key}`. {hint} Received: {key}={value!r}"
            )
        value = declarations[name].convert(value)
        if changes.setdefault(name, value) != value:
            raise InputError(
                f"{model_class.__name__} received different values for two names of `{name}`. "
                f"Received: {changes[name]!r} and {key}={value!r}"
            )
    if "plans" in changes:
        if unknown_stages := changes["plans"].keys() - base.plans.keys():
            raise InputError(
                f"The keys of `plans` must be among {', '.join(base.plans)}. "
                f"Received: {', '.join(sorted(map(str, unknown_stages)))}"
            )
        changes["plans"] = {**base.plans, **changes["plans"]}
    overrides = tuple(name for name, value in changes.items() if value != getattr(base, name))
    return base.replace(**changes, _overrides=overrides)
