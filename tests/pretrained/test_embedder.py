import shutil

import backbones
import model_cases
import numpy as np
import pytest
from scipy.special import erf, softmax

from keras_textgan.errors import InputError
from keras_textgan.pretrained import Embedder

WORDS = ["query", ":", "the", "cafe", "naive", "##s"]
TEXTS = ["The Café", "naïve cafés the"]
TOKEN_IDS = [[2, 7, 8, 3], [2, 9, 8, 10, 7, 3]]
PROMPT_IDS = [5, 6]


@pytest.fixture
def weights(tmp_path):
    return backbones.save_transformers_bert(tmp_path / "model", WORDS)


@pytest.fixture
def directory(tmp_path, weights):
    return tmp_path / "model"


def compute_hidden_states(weights, token_ids):
    """Runs the one-layer BERT in NumPy, with the epsilon and the exact GELU of its config."""

    def apply_dense(name, x):
        name = f"encoder.layer.0.{name}"
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def apply_norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.01)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    indices = {"word": token_ids, "position": range(len(token_ids)), "token_type": 0}
    x = sum(weights[f"embeddings.{name}_embeddings.weight"][indices[name]] for name in indices)
    x = apply_norm("embeddings", x)
    q, k, v = (apply_dense(f"attention.self.{name}", x) for name in ("query", "key", "value"))
    attended = softmax(q @ k.T / np.sqrt(q.shape[-1]), -1) @ v
    x = x + apply_dense("attention.output.dense", attended)
    x = apply_norm("encoder.layer.0.attention.output", x)
    inner = apply_dense("intermediate.dense", x)
    x = x + apply_dense("output.dense", inner * (1 + erf(inner / np.sqrt(2))) / 2)
    return apply_norm("encoder.layer.0.output", x)


def assert_embeddings_equal(actual, weights, sequences, pool=lambda states: states.mean(0)):
    pooled = np.array([pool(compute_hidden_states(weights, ids)) for ids in sequences])
    np.testing.assert_allclose(actual, pooled / np.linalg.norm(pooled, axis=1)[:, None], atol=2e-6)


def test_default_is_the_mean_over_the_ids_of_tokenizer_json(directory, weights):
    assert_embeddings_equal(Embedder(str(directory)).embed(TEXTS), weights, TOKEN_IDS)


def test_cls_pooling_is_read_from_the_config(directory, weights):
    backbones.write_json(directory / "1_Pooling/config.json", {"pooling_mode_cls_token": True})
    embeddings = Embedder(str(directory)).embed(TEXTS)
    assert_embeddings_equal(embeddings, weights, TOKEN_IDS, lambda states: states[0])


def test_several_pooling_modes_are_concatenated(directory, weights):
    def pool(states):
        weighted_mean = np.average(states, 0, np.arange(len(states)) + 1)
        scaled_sum = states.sum(0) / np.sqrt(len(states))
        return np.hstack([states.max(0), scaled_sum, weighted_mean, states[-1]])

    modes = ["max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    backbones.write_json(directory / "1_Pooling/config.json", {"pooling_mode": modes})
    assert_embeddings_equal(Embedder(str(directory)).embed(TEXTS), weights, TOKEN_IDS, pool)


def test_default_prompt_can_be_excluded_from_pooling(directory, weights):
    config = {"prompts": {"search": "query: "}, "default_prompt_name": "search"}
    backbones.write_json(directory / "config_sentence_transformers.json", config)
    backbones.write_json(directory / "1_Pooling/config.json", {"include_prompt": False})
    embeddings = Embedder(str(directory)).embed(TEXTS)
    sequences = [[ids[0], *PROMPT_IDS, *ids[1:]] for ids in TOKEN_IDS]
    assert_embeddings_equal(embeddings, weights, sequences, lambda states: states[3:].mean(0))


def test_e5_directory_gets_the_query_prompt(directory, weights):
    embedder = Embedder(str(shutil.copytree(directory, directory.with_name("e5-base-v2"))))
    sequences = [[ids[0], *PROMPT_IDS, *ids[1:]] for ids in TOKEN_IDS]
    assert_embeddings_equal(embedder.embed(TEXTS), weights, sequences)
    assert_embeddings_equal(embedder.embed(TEXTS, prefixed=False), weights, TOKEN_IDS)


def test_texts_are_truncated_to_max_seq_length(directory, weights):
    backbones.write_json(directory / "sentence_bert_config.json", {"max_seq_length": 4})
    embeddings = Embedder(str(directory)).embed(TEXTS)
    assert_embeddings_equal(embeddings, weights, [TOKEN_IDS[0], [2, 9, 8, 3]])


def test_words_excludes_subword_and_special_tokens(directory):
    assert Embedder(str(directory)).words() == {"query", "the", "cafe", "naive"}


def test_unsupported_module_is_reported(directory, caplog):
    modules = [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]
    backbones.write_json(directory / "modules.json", modules)
    Embedder(str(directory))
    assert "Dense module" in caplog.text


def test_embedding_is_independent_of_the_batch():
    embedder = Embedder(model_cases.get_backbone_directory("bert"), depths=(0.5, 1.0))
    texts = [model_cases.get_corpus().texts[0] * 30, "", *model_cases.get_corpus().texts[:2]]
    embeddings = embedder.embed(texts)
    expected = [embedder.embed([text])[0] for text in texts]
    np.testing.assert_allclose(embeddings, expected, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=1), 2**0.5, rtol=1e-5)
    assert not np.allclose(embeddings[2], embeddings[3], atol=1e-3)


@pytest.mark.parametrize("depths", [(), (0,), (1.5,)])
def test_invalid_depths_are_rejected(depths):
    with pytest.raises(InputError, match="Received: depths="):
        Embedder("unused", depths)
