"""Tiny checkpoints with random weights, in the keras-hub and the Hugging Face formats."""

import json

import keras
import keras_hub
import numpy as np
import safetensors.numpy
import tokenizers

from keras_textgan import data
from keras_textgan.data import grammar

HIDDEN_DIM, INTERMEDIATE_DIM = 16, 24
BERT_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
LLAMA_SPECIAL_NAMES = ["begin_of_text", "end_of_text", "eot_id", "start_header_id", "end_header_id"]


def read_training_texts():
    return data.read(grammar.plots(60), "Plot").texts


def train_byte_level_bpe(texts, special_names, add_prefix_space=False):
    tokenizer = tokenizers.ByteLevelBPETokenizer(add_prefix_space=add_prefix_space)
    special_tokens = [f"<|{name}|>" for name in special_names]
    tokenizer.train_from_iterator(
        texts, 2000, 1, show_progress=False, special_tokens=special_tokens
    )
    return tokenizer


def get_vocabulary_and_merges(tokenizer):
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [" ".join(pair) for pair in model["merges"]]


def save_preset(directory, backbone, tokenizer):
    # Biases and scales are initialized to constants, which would hide a swap between them.
    rng = np.random.default_rng(0)
    for weight in backbone.weights:
        weight.assign_add(rng.normal(0, 0.1, weight.shape).astype("float32"))
    backbone.save_to_preset(str(directory))
    tokenizer.save_to_preset(str(directory))
    return str(directory)


def save_causal_lm_preset(directory, llama=False):
    """Saves a GPT-2 or Llama preset with one token per word of the built-in corpus."""
    keras.utils.set_random_seed(0)
    special_names = LLAMA_SPECIAL_NAMES if llama else ["endoftext"]
    bpe = train_byte_level_bpe(read_training_texts(), special_names, add_prefix_space=True)
    vocabulary, merges = get_vocabulary_and_merges(bpe)
    sizes = {"hidden_dim": HIDDEN_DIM, "intermediate_dim": INTERMEDIATE_DIM}
    if llama:
        tokenizer = keras_hub.tokenizers.Llama3Tokenizer(vocabulary, merges)
        backbone = keras_hub.models.Llama3Backbone(
            len(vocabulary), num_layers=2, num_query_heads=4, num_key_value_heads=2, **sizes
        )
    else:
        tokenizer = keras_hub.tokenizers.GPT2Tokenizer(vocabulary, merges)
        backbone = keras_hub.models.GPT2Backbone(
            len(vocabulary), num_layers=1, num_heads=2, max_sequence_length=64, **sizes
        )
    return save_preset(directory, backbone, tokenizer)


def save_embedder_preset(directory):
    """Saves an uncased BERT preset with one token per word of the built-in corpus."""
    keras.utils.set_random_seed(0)
    words = {word.strip(".,") for text in read_training_texts() for word in text.lower().split()}
    vocabulary = [*BERT_SPECIAL_TOKENS, *sorted(words)]
    backbone = keras_hub.models.BertBackbone(
        len(vocabulary), 2, 2, HIDDEN_DIM, INTERMEDIATE_DIM, max_sequence_length=64
    )
    tokenizer = keras_hub.tokenizers.BertTokenizer(vocabulary, lowercase=True)
    return save_preset(directory, backbone, tokenizer)


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), "utf-8")


def save_transformers_checkpoint(directory, config, shapes, tokenizer):
    """Saves a one-layer checkpoint with weights of the given `shapes`, and returns the weights."""
    sizes = {"hidden_size": HIDDEN_DIM, "intermediate_size": INTERMEDIATE_DIM}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 32}
    write_json(
        directory / "config.json", {"vocab_size": tokenizer.get_vocab_size()} | sizes | config
    )
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.5, shape).astype("float32") for name, shape in shapes.items()}
    safetensors.numpy.save_file(weights, directory / "model.safetensors")
    tokenizer.save(str(directory / "tokenizer.json"))
    return weights


def save_transformers_bert(directory, words):
    """Saves an uncased BERT in the Hugging Face format, and returns its weights by name."""
    vocabulary = {token: index for index, token in enumerate([*BERT_SPECIAL_TOKENS, *words])}
    layer = "encoder.layer.0"
    modules = {
        **{
            f"{layer}.attention.self.{name}": [HIDDEN_DIM] * 2 for name in ("query", "key", "value")
        },
        f"{layer}.attention.output.dense": [HIDDEN_DIM] * 2,
        f"{layer}.attention.output.LayerNorm": [HIDDEN_DIM],
        f"{layer}.intermediate.dense": [INTERMEDIATE_DIM, HIDDEN_DIM],
        f"{layer}.output.dense": [HIDDEN_DIM, INTERMEDIATE_DIM],
        f"{layer}.output.LayerNorm": [HIDDEN_DIM],
        "embeddings.LayerNorm": [HIDDEN_DIM],
        "pooler.dense": [HIDDEN_DIM] * 2,
    }
    shapes = {f"{name}.weight": shape for name, shape in modules.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in modules.items()}
    for name, count in (("word", len(vocabulary)), ("position", 32), ("token_type", 2)):
        shapes[f"embeddings.{name}_embeddings.weight"] = [count, HIDDEN_DIM]
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 0.01}
    tokenizer = tokenizers.BertWordPieceTokenizer(vocabulary)
    return save_transformers_checkpoint(directory, config, shapes, tokenizer)


def save_transformers_llama(directory, tokenizer, **config):
    """Saves a Llama in the Hugging Face format, whose start and end token has id 0."""
    layer = "model.layers.0"
    shapes = {
        "model.embed_tokens.weight": [tokenizer.get_vocab_size(), HIDDEN_DIM],
        **{f"{layer}.self_attn.{name}_proj.weight": [HIDDEN_DIM] * 2 for name in "qkvo"},
        f"{layer}.mlp.gate_proj.weight": [INTERMEDIATE_DIM, HIDDEN_DIM],
        f"{layer}.mlp.up_proj.weight": [INTERMEDIATE_DIM, HIDDEN_DIM],
        f"{layer}.mlp.down_proj.weight": [HIDDEN_DIM, INTERMEDIATE_DIM],
        f"{layer}.input_layernorm.weight": [HIDDEN_DIM],
        f"{layer}.post_attention_layernorm.weight": [HIDDEN_DIM],
        "model.norm.weight": [HIDDEN_DIM],
    }
    config |= {"model_type": "llama", "num_key_value_heads": 1, "rope_theta": 10_000}
    config |= {"tie_word_embeddings": True, "bos_token_id": 0, "eos_token_id": 0}
    save_transformers_checkpoint(directory, config, shapes, tokenizer)
    return str(directory)
