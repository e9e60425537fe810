import sys
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from unittest.mock import Mock

import pytest

from keras_textgan.data import named
from keras_textgan.data.named import wikipedia_plots
from keras_textgan.errors import InputError


@pytest.fixture
def download_mock(monkeypatch):
    monkeypatch.setitem(sys.modules, "kagglehub", Mock())
    return sys.modules["kagglehub"].dataset_download


def test_plots_are_downloaded_from_kaggle(download_mock):
    download_mock.return_value = "cache/plots.csv"
    assert wikipedia_plots() == Path("cache/plots.csv")
    download_mock.assert_called_once_with(
        "jrobischon/wikipedia-movie-plots/versions/1", path="wiki_movie_plots_deduped.csv"
    )


def test_connection_error_has_single_line_message(download_mock):
    download_mock.side_effect = ConnectionError("several\nlines")
    with pytest.raises(InputError, match=r"^Could not download.*pass its path\.$"):
        wikipedia_plots()


@pytest.fixture
def serve_dataset(tmp_path, monkeypatch):
    """Yields a function that serves the files of a named dataset from a local HTTP server."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(named, "_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / name)

        def serve_dataset(name, *contents):
            for number, content in enumerate(contents):
                (tmp_path / str(number)).write_bytes(content.encode())
            hashes = {
                str(n): sha256(content.encode()).hexdigest() for n, content in enumerate(contents)
            }
            monkeypatch.setitem(named._FILE_HASHES, name, hashes)

        yield serve_dataset
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "header", "line", "text"),
    [
        ("news", "", '"title {n}\tconcepts\t{label}\n', '"title 7'),
        (
            "emotion",
            "tweet_id,sentiment,author,content\n",
            '1,{label},me,"@ann, {n}"\n',
            "@user, 7",
        ),
    ],
)
def test_dataset_is_sampled_with_published_split_ratios(
    name, header, line, text, serve_dataset, monkeypatch
):
    monkeypatch.setattr(named, "_SAMPLE_SIZE", 50)
    serve_dataset(
        name, header + "".join(line.format(n=n % 52, label="ab"[n % 3 % 2]) for n in range(60))
    )
    splits = named.labelled(name)
    assert [len(split) for split in splits] == [30, 10, 10]
    texts = {text for split in splits for text in split.texts}
    assert len(texts) == 50 and text in texts


def test_only_verified_downloads_are_cached(serve_dataset, tmp_path):
    serve_dataset("sst", *(f"0 bad {n}\n1 good {n}\n1 fine {n}\n" for n in range(3)))
    (tmp_path / "2").write_text("0 changed\n")
    with pytest.raises(InputError, match="hash mismatch"):
        named.labelled("sst")
    (tmp_path / "2").write_bytes(b"0 bad 2\n1 good 2\n1 fine 2\n")
    (tmp_path / "0").unlink()
    train, _, test = named.labelled("sst")
    assert (train.texts[0], test.labels) == ("bad 0", ["negative", "positive", "positive"])
