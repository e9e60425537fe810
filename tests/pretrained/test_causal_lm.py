import backbones
import keras_hub
import model_cases
import numpy as np
import pytest
import tensorflow as tf

from keras_textgan.errors import InputError
from keras_textgan.pretrained import CausalLM
from keras_textgan.text.tokens import SPECIAL_TOKENS, shift_right

VOCABULARY_SIZE = 10_000


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def directory(request):
    return model_cases.get_backbone_directory(request.param)


@pytest.fixture(scope="module")
def causal_lm(directory):
    return CausalLM(directory)


@pytest.fixture(scope="module")
def tokenizer(causal_lm):
    return causal_lm.tokenizer(model_cases.get_corpus().texts, VOCABULARY_SIZE, "default")


@pytest.fixture(scope="module")
def decoder(causal_lm, tokenizer):
    return causal_lm.decoder(tokenizer, rank=2, dropout=0.0)


@pytest.fixture(scope="module")
def decoder_inputs(causal_lm, tokenizer):
    input_ids = shift_right(tokenizer.rows(model_cases.get_corpus().texts[:3]).to_tensor())[:, :5]
    return input_ids, tf.constant(causal_lm.label_vectors(["horror", "a comedy", "SciFi"]))


def get_tokens(tokenizer):
    return tokenizer.get_vocabulary()[len(SPECIAL_TOKENS) :]


def test_decoder_logits_equal_those_of_keras_hub(directory, tokenizer, decoder):
    reference_tokenizer = keras_hub.tokenizers.Tokenizer.from_preset(directory)
    backbone = keras_hub.models.Backbone.from_preset(directory)
    text = model_cases.get_corpus().texts[0]
    reference_ids = np.array(
        [[reference_tokenizer.start_token_id, *reference_tokenizer([f": {text}"])[0]]]
    )
    inputs = {"token_ids": reference_ids, "padding_mask": np.ones_like(reference_ids)}
    expected = backbone.token_embedding(backbone(inputs), reverse=True).numpy()[0, 1:]

    token_ids = tokenizer.rows([text]).to_tensor()
    logits = decoder.logits(decoder(shift_right(token_ids))).numpy()[0]
    target_ids = [*reference_ids[0, 2:], reference_tokenizer(["\n"])[0][0]]
    np.testing.assert_allclose(logits[:, token_ids[0]], expected[:, target_ids], atol=1e-5)


def test_incremental_decoding_equals_the_full_forward_pass(decoder, decoder_inputs):
    input_ids, context = decoder_inputs
    expected = decoder(input_ids, context).numpy()
    state = decoder.initial_state(3, context)
    for position in range(5):
        features, state = decoder.step(input_ids[:, position], state)
        np.testing.assert_allclose(features, expected[:, position], atol=1e-5)


def test_decoding_from_gathered_states_equals_the_full_forward_pass(decoder, decoder_inputs):
    input_ids, context = decoder_inputs
    expected = decoder(input_ids, context).numpy()
    positions, indices = np.array([3, 0, 1, 3], "int32"), np.array([0, 0, 2, 1], "int32")
    state = decoder.states(input_ids, context)(positions, indices)
    features, _ = decoder.step(tf.constant(input_ids.numpy()[indices, positions + 1]), state)
    np.testing.assert_allclose(features, expected[indices, positions + 1], atol=1e-5)


def test_vocabulary_has_exactly_the_characters_of_the_texts(causal_lm):
    texts = ["the hero waits in zürich", "東京"]
    tokenizer = causal_lm.tokenizer(texts, VOCABULARY_SIZE, "default")
    assert set("".join(get_tokens(tokenizer))) == set("".join(texts))
    assert [text.decode() for text in tokenizer.detokenize(tokenizer(texts)).numpy()] == texts


def test_restrict_vocabulary_returns_a_restricted_copy(causal_lm):
    texts = ["a b c d e f g h i j k l m n o p q r s t u v w x y z"]
    allowed, *others = [word for word in causal_lm.word_ranks() if len(word) > 4]
    restricted, unrestricted = (
        set(get_tokens(model.tokenizer(texts, VOCABULARY_SIZE, "default")))
        for model in (causal_lm.restrict_vocabulary({allowed}), causal_lm)
    )
    assert {token for token in restricted if len(token) > 2} == {f" {allowed}"}
    assert unrestricted >= {f" {word}" for word in others}


def test_lowercase_texts_use_the_embeddings_of_capitalized_tokens(causal_lm, tokenizer, decoder):
    name = next(token for token in get_tokens(tokenizer) if token.istitle() and len(token) > 6)
    lowercase_texts = [text.lower() for text in model_cases.get_corpus().texts]
    lowercase_tokenizer = causal_lm.tokenizer(lowercase_texts, VOCABULARY_SIZE, "default")
    embeddings = causal_lm.decoder(lowercase_tokenizer, rank=0, dropout=0.0).embeddings
    np.testing.assert_array_equal(
        embeddings[lowercase_tokenizer.token_to_id(name.lower())],
        decoder.embeddings[tokenizer.token_to_id(name)],
    )


def test_merging_lora_adapters_preserves_the_output(causal_lm, tokenizer, decoder):
    adapted_decoder = causal_lm.decoder(tokenizer, rank=2, dropout=0.0)
    for layer in (adapted_decoder.blocks[0].attention_in, adapted_decoder.blocks[0].hidden_out):
        layer.up.assign(np.random.default_rng(0).normal(0, 0.1, layer.up.shape))
    token_ids = tf.constant([[1, 7, 9]])
    expected = adapted_decoder(token_ids)
    adapted_decoder.merge_adapters()
    np.testing.assert_allclose(adapted_decoder(token_ids), expected, atol=1e-5)
    assert not np.allclose(expected, decoder(token_ids), atol=1e-3)


def test_known_fraction_is_low_for_other_languages(causal_lm):
    foreign_texts = ["El héroe espera en la ciudad vieja.", "英雄在等待"]
    assert causal_lm.compute_known_fraction(model_cases.get_corpus().texts) > 0.9
    assert causal_lm.compute_known_fraction(foreign_texts) < 0.2


def test_decoder_uses_the_epsilon_of_the_checkpoint(tmp_path):
    bpe = backbones.train_byte_level_bpe(["a cat"], ["endoftext"])
    causal_lm = CausalLM(backbones.save_transformers_llama(tmp_path, bpe, rms_norm_eps=0.25))
    decoder = causal_lm.decoder(causal_lm.tokenizer(["a cat"], 10, "default"), 0, 0.0)
    assert decoder.norm.epsilon == decoder.blocks[0].attention_norm.epsilon == 0.25


def test_encoder_checkpoint_is_rejected():
    with pytest.raises(InputError, match=r"GPT-2 or a Llama 3.*BertBackbone"):
        CausalLM(model_cases.get_backbone_directory("bert"))
