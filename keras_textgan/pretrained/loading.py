"""Downloads and loads pretrained checkpoints."""

import json
import logging
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import keras
import keras_hub
import safetensors
import tokenizers
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import httpx

from keras_textgan.errors import InputError
from keras_textgan.pretrained.tokenizer import (
    HuggingFaceTokenizer,
    KerasHubTokenizer,
    PretrainedTokenizer,
    convert_tokenizer,
)

PINNED_REVISIONS = {
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    "google-bert/bert-base-cased": "cd5ef92a9fb2f889e972770a36d4ed042daf221e",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}
"""The commit of each default model, so that an update on the Hub does not change any result."""

_HUB_SCHEME = "hf://"
_ALLOW_PATTERNS = [
    "*.json",
    "*.txt",
    "*.model",
    "*.spm",
    "model*.safetensors",
    "model*.weights.h5",
]
_IGNORE_PATTERNS = ["onnx/*", "openvino/*"]
_NETWORK_ERRORS = (httpx.TransportError, ConnectionError, TimeoutError)
_EPSILON_KEYS = {"bert": "layer_norm_eps", "gpt2": "layer_norm_epsilon", "llama": "rms_norm_eps"}

logger = logging.getLogger(__name__)


class NotDownloadedError(InputError):
    """A pretrained model is not cached, and the network is unavailable."""


class PretrainedModel(NamedTuple):
    """A loaded checkpoint.

    Attributes:
        backbone: A `keras_hub.models.Backbone`.
        tokenizer: Its `PretrainedTokenizer`.
        directory: `Path` of its files, or `None` for a preset that keras-hub downloads.
    """

    backbone: keras_hub.models.Backbone
    tokenizer: PretrainedTokenizer
    directory: Path | None


def load_pretrained(name: str) -> PretrainedModel:
    """Loads a checkpoint, and downloads it first if it is not cached.

    Args:
        name: str. A keras-hub preset name, `"hf://<repository>"`, or a directory in the keras-hub
            or the Hugging Face format.

    Returns:
        A `PretrainedModel`.

    Raises:
        NotDownloadedError: If the download fails because the network is unavailable.
        InputError: If the download fails for another reason, or the checkpoint is invalid.
    """
    preset = (
        _download_repository(name.removeprefix(_HUB_SCHEME))
        if name.startswith(_HUB_SCHEME)
        else name
    )
    directory = Path(preset) if Path(preset).is_dir() else None
    try:
        backbone = keras_hub.models.Backbone.from_preset(preset)
        _apply_transformers_config(backbone, read_config(directory, "config.json"))
        return PretrainedModel(backbone, _load_tokenizer(preset, directory), directory)
    except (ValueError, KeyError, OSError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{name} does not load as a keras-hub preset, an hf:// name or a model directory: "
            f"{_summarize_error(error)}"
        ) from error


def read_config(directory: Path | None, filename: str) -> Any:
    """Returns the parsed JSON file of a checkpoint, or an empty dict if the file does not exist."""
    if directory is None or not (path := directory / filename).is_file():
        return {}
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} must contain valid JSON: {error}") from error


def _apply_transformers_config(backbone: keras_hub.models.Backbone, config: dict[str, Any]) -> None:
    """Applies the normalization epsilon and the exact GELU, which keras-hub's converters ignore."""
    if config.get("model_type") not in _EPSILON_KEYS:
        return
    epsilon = config.get(_EPSILON_KEYS[config["model_type"]])
    uses_exact_gelu = config["model_type"] == "bert" and config.get("hidden_act", "gelu") == "gelu"
    for layer in backbone._flatten_layers():
        if epsilon is not None and hasattr(layer, "epsilon"):
            layer.epsilon = epsilon
        if uses_exact_gelu and layer.name == "feedforward_intermediate_dense":
            layer.activation = keras.activations.gelu


def _load_tokenizer(preset: str, directory: Path | None) -> PretrainedTokenizer:
    if directory is not None:
        # In the keras-hub format, `tokenizer.json` is a layer config.
        is_keras_format = "class_name" in read_config(directory, "config.json")
        if not is_keras_format and (directory / "tokenizer.json").exists():
            return _load_tokenizer_json(directory)
        if (proto_path := directory / "sentencepiece.bpe.model").exists():
            # Some BERT checkpoints use the XLM-RoBERTa tokenizer without declaring its class.
            return KerasHubTokenizer(keras_hub.tokenizers.XLMRobertaTokenizer(str(proto_path)))
    return convert_tokenizer(keras_hub.tokenizers.Tokenizer.from_preset(preset))


def _load_tokenizer_json(directory: Path) -> HuggingFaceTokenizer:
    tokenizer = tokenizers.Tokenizer.from_buffer((directory / "tokenizer.json").read_bytes())
    tokenizer_config = read_config(directory, "tokenizer_config.json")
    model_config = read_config(directory, "config.json")

    def find_token_id(key: str, bert_key: str) -> int | None:
        if token := tokenizer_config.get(key) or tokenizer_config.get(bert_key):
            return tokenizer.token_to_id(token["content"] if isinstance(token, dict) else token)
        token_id = model_config.get(f"{key}_id")
        return token_id[0] if isinstance(token_id, list) else token_id

    return HuggingFaceTokenizer(
        tokenizer, find_token_id("bos_token", "cls_token"), find_token_id("eos_token", "sep_token")
    )


def _download_repository(repository: str) -> str:
    """Returns the snapshot directory in the Hugging Face cache. A cache hit sends no request."""
    download_snapshot = partial(
        huggingface_hub.snapshot_download,
        repository,
        revision=PINNED_REVISIONS.get(repository),
        allow_patterns=_ALLOW_PATTERNS,
        ignore_patterns=_IGNORE_PATTERNS,
    )
    try:
        directory = str(download_snapshot(local_files_only=True))
        if any(Path(directory).glob("model*.*")):
            return directory
    except OSError, ValueError:
        pass
    try:
        files: Any = download_snapshot(dry_run=True)
        byte_count = sum(file.file_size for file in files if file.will_download)
        logger.warning(f"Downloading {repository}, {byte_count / 1e6:,.0f} MB, to the local cache.")
        return str(download_snapshot())
    except Exception as error:  # The errors of the Hub client share no other base class.
        raise _convert_download_error(repository, error) from error


def _convert_download_error(repository: str, error: BaseException) -> InputError:
    """Describes the root cause. The Hub client wraps any cause in advice to check the network."""
    message = f"{_HUB_SCHEME}{repository} could not be downloaded"
    while error.__cause__ and not isinstance(error, (HfHubHTTPError, *_NETWORK_ERRORS)):
        error = error.__cause__
    if isinstance(error, _NETWORK_ERRORS):
        return NotDownloadedError(f"{message}: {_summarize_error(error)}")
    if not isinstance(error, HfHubHTTPError):
        return InputError(f"{message}: {type(error).__name__}: {_summarize_error(error)}")
    reason = " ".join((error.server_message or error.response.reason_phrase).split()).rstrip(".")
    message = f"{message}: the Hub returned HTTP {error.response.status_code}: {reason}."
    if isinstance(error, RepositoryNotFoundError):
        message += (
            " Check the name. For a gated or private model, request access on the Hub and run "
            "`hf auth login`."
        )
    return InputError(message)


def _summarize_error(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
