import io

import backbones
import keras_hub
import pytest
import sentencepiece
import tokenizers

from keras_textgan.pretrained.loading import load_pretrained
from keras_textgan.pretrained.tokenizer import convert_tokenizer


def split_text(tokenizer, text):
    return tokenizer.decode([[token_id] for token_id in tokenizer.encode([text])[0]])


def test_tokenizer_json_is_used_without_its_padding_and_truncation(tmp_path):
    bpe = backbones.train_byte_level_bpe(["in 2024"], ["endoftext"])
    bpe.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(
        [tokenizers.pre_tokenizers.Digits(individual_digits=True), bpe.pre_tokenizer]
    )
    bpe.enable_truncation(2)
    bpe.enable_padding(length=20)
    tokenizer = load_pretrained(backbones.save_transformers_llama(tmp_path, bpe)).tokenizer
    assert split_text(tokenizer, "in 2024") == ["in", " ", "2", "0", "2", "4"]
    assert tokenizer.start_token_id == 0


@pytest.mark.parametrize(
    ("tokenizer_class", "special_names", "expected"),
    [
        (keras_hub.tokenizers.GPT2Tokenizer, ["endoftext"], ["it", " '", "s", " 2024"]),
        (
            keras_hub.tokenizers.Llama3Tokenizer,
            backbones.LLAMA_SPECIAL_NAMES,
            ["it", " '", "s", " ", "202", "4"],
        ),
    ],
)
def test_bpe_presets_are_pre_tokenized(tokenizer_class, special_names, expected):
    # Without pre-tokenization, the frequent merge "'s" would apply after the space.
    texts = ["it's"] * 9 + ["it '", "202", "202", " 2024"]
    bpe = backbones.train_byte_level_bpe(texts, special_names)
    tokenizer = convert_tokenizer(tokenizer_class(*backbones.get_vocabulary_and_merges(bpe)))
    assert split_text(tokenizer, "it 's 2024") == expected


@pytest.mark.parametrize(
    ("extra_tokens", "lowercase", "expected"),
    [([], True, "cafe"), (["é"], True, "café"), ([], False, "Café")],
)
def test_only_uncased_bert_presets_without_accented_letters_strip_accents(
    extra_tokens, lowercase, expected
):
    vocabulary = [*backbones.BERT_SPECIAL_TOKENS, "cafe", "café", "Café", *extra_tokens]
    source = keras_hub.tokenizers.BertTokenizer(vocabulary, lowercase=lowercase)
    assert split_text(convert_tokenizer(source), "Café") == [expected]


def test_sentencepiece_presets_keep_their_token_ids():
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a cat sat", "a dog"]),
        model_writer=proto,
        model_type="word",
        vocab_size=7,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    tokenizer = convert_tokenizer(keras_hub.tokenizers.MistralTokenizer(proto.getvalue()))
    assert tokenizer.encode(["a dog sat"]) == processor.encode(["a dog sat"])
    assert tokenizer.decode_vocabulary()[" dog"] == processor.piece_to_id("▁dog")
