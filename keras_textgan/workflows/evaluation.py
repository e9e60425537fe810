"""The `evaluate` workflow: the metrics of runs, models and files of samples."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_textgan import evaluation
from keras_textgan.errors import InputError
from keras_textgan.evaluation import Evaluator
from keras_textgan.evaluation.evaluator import DEFAULT_REFERENCE_COUNT, DEFAULT_SAMPLE_COUNT
from keras_textgan.evaluation.plots import check_image_path
from keras_textgan.runtime import start_tensorflow
from keras_textgan.workflows.checks import check_sampling_arguments
from keras_textgan.workflows.references import ReferenceReader
from keras_textgan.workflows.sources import Source, create_evaluators, resolve_sources

logger = logging.getLogger(__name__)


def evaluate(
    sources: Any,
    reference: Any,
    *,
    training: Any = None,
    text_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    keep_lines: bool = False,
    n: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
    temperature: float | None = None,
    references: int = DEFAULT_REFERENCE_COUNT,
    smoothing: bool = False,
    pretrained: bool = True,
    language_model: str | None = None,
    embedder: str | None = None,
    detection_encoder: str | None = None,
    curve: str | Path | None = None,
    temperatures: Sequence[float] | None = None,
) -> dict[str, Any]:
    """Compute the metrics of generators and of real held-out text, on equally many texts.

    Args:
        sources: The path of a run directory, a `.keras` file or a file of samples, or a list of
            paths. Or a dict by name, whose values may also be lists of texts and objects with a
            method `generate(n, seed=, temperature=)`.
        reference: The training data, whose split a run reproduces, or separate test data:
            anything that `data.read` accepts. Its synthetic rows are never held-out texts or
            BLEU references.
        training: The training data, if `reference` is test data. A run records its own path.
        text_column: str. The text column of the real data. By default it is detected.
        label_column: str or list of str. The label columns of the real data.
        encoding: str. The encoding of the files. By default it is detected. A run's training file
            is read with the run's encoding, and samples that are valid UTF-8 as UTF-8.
        keep_lines: bool. Whether each line of a real text file is one text, as in `data.read`.
        n: int. The maximum number of texts per source, and of held-out texts.
        seed: int. The sampling seed.
        temperature: float. Defaults to each model's temperature.
        references: int. The maximum number of BLEU references.
        smoothing: bool. Whether BLEU uses NLTK's smoothing method 1.
        pretrained: bool. Whether to compute the detection accuracy, MAUVE, the perplexity and
            the Fréchet distance, which download three models on first use.
        language_model: str. The `name` of the `pretrained.Perplexity` model.
        embedder: str. The `name` of the `pretrained.Embedder` for the Fréchet distance.
        detection_encoder: str. The `name` of the BERT model for the detection accuracy and MAUVE.
            If the default is not cached and the network is unavailable, both are skipped.
        curve: str or `Path`. An image file for the quality-diversity plot.
        temperatures: list of float. The temperatures of the curve. Without `curve`, the points
            are returned but not plotted.

    Returns:
        A dict with the text count `"samples"`, `"smoothing"`, and `"results"` by source name.
        Each result has the metrics of the `"generated"` and the `"real"` texts, the count of
        `"references"`, and the `"assessment"`: a dict with the fields of `evaluation.Assessment`.
        With a curve, a model's result also has the points of its `"curve"` and
        `"at_real_self_bleu"`, which is the result of `evaluation.at_self_bleu`.

    Example:
        >>> output = evaluate(
        ...     {"samples": ["A dog runs.", "A bird sings."]},
        ...     reference=["A dog sits.", "A cat runs."],
        ...     training=["A dog runs.", "A cat sits."],
        ...     pretrained=False,
        ... )
        >>> output["results"]["samples"]["generated"]["copied"]
        0.5
    """
    if curve is not None:
        check_image_path(curve)
        temperatures = temperatures or evaluation.TEMPERATURES
    check_sampling_arguments(seed, temperature, *temperatures or ())
    if n < 2 or references < 1:
        raise InputError(
            "`n` must be at least 2, and `references` at least 1. "
            f"Received: n={n}, references={references}"
        )
    reader = ReferenceReader(
        reference, training, text_column, label_column, n, encoding, keep_lines
    )
    resolved_sources = resolve_sources(sources, reader)
    options: dict[str, Any] = {"two_sample": True}
    if pretrained:
        options |= _load_pretrained_metrics(language_model, embedder, detection_encoder)
    evaluators = create_evaluators(
        resolved_sources, n, references=references, smoothing=smoothing, **options
    )
    count = evaluators[0].count
    if count < 2:
        raise InputError(
            "Self-BLEU needs at least 2 samples and 2 held-out texts. Pass larger files. "
            f"Received: a set of {count}"
        )
    if count < n:
        logger.info(f"Comparing {count:,} texts per source, which is the size of the smallest set.")

    results = {
        source.name: _evaluate_source(source, evaluator, seed, temperature, temperatures)
        for source, evaluator in zip(resolved_sources, evaluators, strict=True)
    }
    if curve is not None:
        curves = {
            name: result.get("curve", [result["generated"]]) for name, result in results.items()
        }
        evaluation.plot_curves(curve, curves, [result["real"] for result in results.values()])
    return {"samples": count, "smoothing": smoothing, "results": results}


def _evaluate_source(
    source: Source,
    evaluator: Evaluator,
    seed: int,
    temperature: float | None,
    temperatures: Sequence[float] | None,
) -> dict[str, Any]:
    logger.info(f"Scoring {source.name}.")
    samples = source.get_samples(evaluator, evaluator.count, seed, temperature)
    scores = evaluator.score(
        samples.texts, samples.labels, documents=samples.documents, saw_held_out=source.saw_held_out
    )
    result: dict[str, Any] = {
        "generated": scores,
        "real": evaluator.real,
        "references": evaluator.references,
        "assessment": evaluator.assess(scores)._asdict(),
    }
    if not source.is_model:
        return result
    model = source.content
    if not source.saw_held_out:
        scores |= evaluator.model_scores(model)
    if temperature is None:
        temperature = getattr(model, "temperature", None)
    if temperature is not None:
        scores["temperature"] = temperature
    if temperatures:
        points = evaluator.curve(model, set(temperatures), seed, saw_held_out=source.saw_held_out)
        result["curve"] = points
        result["at_real_self_bleu"] = evaluation.at_self_bleu(points, evaluator.real["self_bleu"])
    return result


def _load_pretrained_metrics(
    language_model: str | None, embedder: str | None, detection_encoder: str | None
) -> dict[str, Any]:
    """Return the pretrained models, as keyword arguments of `Evaluator`."""
    start_tensorflow()
    from keras_textgan.pretrained import Embedder, Perplexity

    try:
        return {
            "perplexity": Perplexity(language_model) if language_model else Perplexity(),
            "embedder": Embedder(embedder) if embedder else Embedder(),
            "detection_encoder": _load_detection_encoder(detection_encoder),
        }
    except InputError as error:
        raise InputError(
            f"{str(error).rstrip('.')}. `pretrained=False` (--no-pretrained) skips the metrics "
            "that need a pretrained model."
        ) from error


def _load_detection_encoder(name: str | None) -> Any:
    """Return the encoder, or `None` if the default cannot be downloaded without a network."""
    from keras_textgan.pretrained.loading import NotDownloadedError

    if name:
        return evaluation.load_detection_encoder(name)
    try:
        return evaluation.load_detection_encoder()
    except NotDownloadedError as error:
        logger.warning(
            f"{str(error).rstrip('.')}. Skipping the detection accuracy and MAUVE. The assessment "
            "uses the n-gram detection accuracy."
        )
        return None
