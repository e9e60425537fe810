import model_cases
import numpy as np
import pytest
from scipy.special import log_softmax

from keras_textgan import workflows
from keras_textgan.errors import InputError
from keras_textgan.pretrained import Perplexity
from keras_textgan.pretrained.loading import load_pretrained

TEXTS = ["A doctor runs.", "Zoë sees 東京.", "The old captain leaves the city at night."]


@pytest.fixture(scope="module")
def gpt2_perplexity():
    return Perplexity(model_cases.get_backbone_directory("gpt2"))


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_batched_score_equals_the_score_of_single_texts(architecture):
    backbone, tokenizer, _ = load_pretrained(model_cases.get_backbone_directory(architecture))
    token_nlls = []
    for target_ids in tokenizer.encode(TEXTS):
        input_ids = np.array([[tokenizer.start_token_id, *target_ids[:-1]]])
        hidden_states = backbone({"token_ids": input_ids, "padding_mask": np.ones_like(input_ids)})
        logits = backbone.token_embedding(hidden_states, reverse=True)[0].numpy()
        token_nlls += list(-log_softmax(logits, 1)[np.arange(len(target_ids)), target_ids])
    expected = pytest.approx(np.exp(np.mean(token_nlls)), rel=1e-4)
    perplexity = Perplexity(model_cases.get_backbone_directory(architecture))
    assert perplexity.score([*TEXTS, ""]) == expected
    # These texts need several batches.
    assert perplexity.score(TEXTS * 100) == expected


def test_texts_are_truncated_to_the_context_length(gpt2_perplexity):
    assert gpt2_perplexity.score(["word " * 100]) == gpt2_perplexity.score(["word " * 200])


def test_empty_texts_are_rejected(gpt2_perplexity):
    with pytest.raises(InputError, match="Received: 2 empty texts"):
        gpt2_perplexity.score(["", " "])


def test_evaluate_reports_perplexity_and_frechet_distance():
    output = workflows.evaluate(
        {"real": TEXTS, "collapsed": ["night"] * 3},
        TEXTS,
        training=model_cases.get_corpus(),
        language_model=model_cases.get_backbone_directory("gpt2"),
        embedder=model_cases.get_backbone_directory("bert"),
    )
    real, collapsed = output["results"].values()
    assert real["generated"]["perplexity"] == pytest.approx(real["real"]["perplexity"])
    assert collapsed["generated"]["frechet_distance"] > real["real"]["frechet_distance"]


def test_evaluate_rejects_a_bidirectional_language_model():
    with pytest.raises(InputError, match=r"causal language model.*--no-pretrained"):
        workflows.evaluate(
            {"real": TEXTS},
            TEXTS,
            training=model_cases.get_corpus(),
            language_model=model_cases.get_backbone_directory("bert"),
        )
