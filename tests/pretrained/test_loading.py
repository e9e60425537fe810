from types import SimpleNamespace

import backbones
import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import httpx

from keras_textgan.errors import InputError
from keras_textgan.models import LanguageModel
from keras_textgan.pretrained import embedder
from keras_textgan.pretrained.loading import PINNED_REVISIONS, NotDownloadedError, load_pretrained
from keras_textgan.pretrained.perplexity import DEFAULT_LANGUAGE_MODEL


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    """Returns a function that routes all requests of the Hub client to a handler."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)

    def set_handler(handler):
        monkeypatch.setattr(
            httpx.HTTPTransport, "handle_request", lambda _, request: handler(request)
        )

    return set_handler


def test_gated_model_error_quotes_the_hub(mock_hub):
    def handle_request(request):
        if "/tree/" in request.url.path:
            file = {"type": "file", "path": "config.json", "size": 1, "oid": "0" * 40}
            return httpx.Response(200, json=[file])
        if "/api/" in request.url.path:
            return httpx.Response(200, json={"id": "acme/gated", "sha": "0" * 40})
        headers = {"X-Error-Code": "GatedRepo", "X-Error-Message": "Access is restricted."}
        return httpx.Response(401, headers=headers)

    mock_hub(handle_request)
    with pytest.raises(InputError, match=r"HTTP 401: Access is restricted.*hf auth login") as error:
        load_pretrained("hf://acme/gated")
    assert error.type is not NotDownloadedError


def test_missing_model_error_quotes_the_hub(mock_hub):
    headers = {"X-Error-Code": "RepoNotFound", "X-Error-Message": "Repository not found"}
    mock_hub(lambda request: httpx.Response(404, headers=headers))
    with pytest.raises(
        InputError, match=r"HTTP 404: Repository not found\. Check the name"
    ) as error:
        load_pretrained("hf://acme/missing")
    assert error.type is not NotDownloadedError


@pytest.mark.parametrize(
    ("cause", "expected_type"),
    [
        (httpx.ConnectError("no route"), NotDownloadedError),
        (OverflowError("timeout is too large"), InputError),
        (OSError("no space left on device"), InputError),
    ],
)
def test_only_network_failures_raise_not_downloaded_error(mock_hub, cause, expected_type):
    def handle_request(request):
        raise cause

    mock_hub(handle_request)
    with pytest.raises(InputError, match=f"could not be downloaded: .*{cause}$") as error:
        load_pretrained("hf://acme/model")
    assert error.type is expected_type


@pytest.mark.parametrize(
    "name",
    [
        embedder.ENGLISH,
        embedder.MULTILINGUAL,
        DEFAULT_LANGUAGE_MODEL,
        LanguageModel.presets["pretrained"].backbone,
    ],
)
def test_default_models_are_requested_at_their_pinned_revision(mock_hub, name):
    request_paths = []

    def handle_request(request):
        request_paths.append(request.url.path)
        return httpx.Response(404)

    mock_hub(handle_request)
    with pytest.raises(InputError):
        load_pretrained(name)
    assert PINNED_REVISIONS[name.removeprefix("hf://")] in request_paths[-1]


def test_download_size_is_logged(tmp_path, monkeypatch, caplog):
    def download_snapshot(repository, local_files_only=False, dry_run=False, **options):
        if local_files_only:
            raise FileNotFoundError
        if dry_run:
            return [SimpleNamespace(file_size=35 * 10**7, will_download=flag) for flag in (1, 0)]
        return tmp_path

    backbones.save_transformers_bert(tmp_path, ["word"])
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    assert load_pretrained("hf://acme/model").directory == tmp_path
    assert "Downloading acme/model, 350 MB" in caplog.text


@pytest.mark.parametrize("filename", ["config.json", "model.safetensors", "tokenizer.json"])
def test_corrupt_checkpoint_raises_input_error(tmp_path, filename):
    backbones.save_transformers_bert(tmp_path, ["word"])
    (tmp_path / filename).write_text("{}")
    with pytest.raises(InputError, match="does not load"):
        load_pretrained(str(tmp_path))
