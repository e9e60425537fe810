"""Measure the coherence of the plots of a story model, with and without its word recall."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import keras_textgan as ktg
from keras_textgan import data, metrics
from keras_textgan.cli.console import print_table
from keras_textgan.data import grammar, grammar_words
from keras_textgan.data.sentences import split_sentences
from keras_textgan.models.config import StagePlan
from keras_textgan.training import origin

type Plot = list[str]
"""The sentences of one plot."""

EMBEDDER = "hf://sentence-transformers/all-MiniLM-L6-v2"
ENDING_WORDS = set(grammar_words.COMMON_WORDS["finally"].split())
# The autoencoder of the trained preset was fitted to the movie plots, so it stays frozen.
WARM_START_OPTIONS: dict[str, Any] = {
    "start_from": "movie-plots",
    "learning_rate": 0.0,
    "plans": {"autoencoder": StagePlan(1, 0, 1, 1), "adversarial": StagePlan(1, 0, 2000, 2000)},
}


def score_by_grammar(plots: list[Plot], max_sentences: int) -> dict[str, float]:
    """Returns the percentage of plots that satisfy each rule of the built-in grammar."""

    def is_consistent_and_complete(plot: Plot) -> bool:
        has_same_characters = grammar.find_characters(" ".join(plot)) == grammar.find_characters(
            plot[0]
        )
        return 1 < len(plot) < max_sentences and has_same_characters

    rules: dict[str, Callable[[Plot], object]] = {
        "keep their cast and stop, %": is_consistent_and_complete,
        "stop on an ending, %": lambda plot: ENDING_WORDS & {*metrics.tokenize(plot[-1])},
        "keep one genre, %": lambda plot: grammar.find_genre(" ".join(plot)),
        "grammatical throughout, %": lambda plot: all(map(grammar.is_grammatical, plot)),
    }
    return {
        name: 100 * sum(map(bool, map(rule, plots))) / len(plots) for name, rule in rules.items()
    }


def score_by_embedding(plots: list[Plot], embedder: Any) -> dict[str, float]:
    """Returns the cosine similarity of adjacent sentences, and its margins over shuffled ones."""
    embeddings = embedder.embed([sentence for plot in plots for sentence in plot])
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    plot_ids = np.repeat(range(len(plots)), list(map(len, plots)))
    rng = np.random.default_rng(0)

    def compute_similarity(order: np.ndarray) -> float:
        cosines = (embeddings[order[1:]] * embeddings[order[:-1]]).sum(1)
        return 100 * float(cosines[plot_ids[1:] == plot_ids[:-1]].mean())

    similarity = compute_similarity(np.arange(len(embeddings)))
    within_plot_similarity = compute_similarity(np.lexsort((rng.random(len(embeddings)), plot_ids)))
    across_plot_similarity = compute_similarity(rng.permutation(len(embeddings)))
    return {
        "cosine of adjacent sentences, %": similarity,
        "margin over a shuffle of all sentences": similarity - across_plot_similarity,
        "margin over a shuffle within plots": similarity - within_plot_similarity,
    }


def score_diversity(plots: list[Plot], copies: metrics.Copies) -> dict[str, float]:
    # One sentence per plot, so that repetition within a plot does not count.
    middle_sentences = [plot[len(plot) // 2] for plot in plots]
    return {
        "sentences per plot": float(np.mean(list(map(len, plots)))),
        "self-BLEU, %": 100 * metrics.self_bleu(middle_sentences),
        "copied, %": 100 * copies.rate([sentence for plot in plots for sentence in plot]),
    }


def sample_real_plots(file: str | None, count: int) -> list[str]:
    if file is None:
        return [row["Plot"] for row in grammar.plots(count, seed=1)]
    texts = data.read_records(file, "Plot", False).texts
    return np.random.default_rng(0).choice(np.array(texts, object), count).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="the run directory to train in")
    parser.add_argument("--plots", help="the movie plots (default: the built-in corpus)")
    parser.add_argument("-n", type=int, help="number of plots (default: 1,000; with --plots, 200)")
    parser.add_argument("--seed", type=int, default=0, help="generation seed (default: 0)")
    arguments = parser.parse_args()
    count = arguments.n or (200 if arguments.plots else 1000)

    corpus = data.read(arguments.plots or grammar.plots(), "Plot")
    options: dict[str, Any] = WARM_START_OPTIONS if arguments.plots else {"preset": "tiny"}
    ktg.workflows.train(corpus, arguments.run, "story", report=False, privacy=False, **options)
    model: Any = ktg.workflows.load(arguments.run)
    model_without_recall: Any = ktg.workflows.load(arguments.run)
    model_without_recall.recall = None
    sources = {
        "generated": model.generate(count, arguments.seed),
        "without recall": model_without_recall.generate(count, arguments.seed),
        "real": sample_real_plots(arguments.plots, count),
    }

    score_coherence = partial(score_by_grammar, max_sentences=model.max_sentences)
    if arguments.plots:
        score_coherence = partial(score_by_embedding, embedder=ktg.pretrained.Embedder(EMBEDDER))
    copies = metrics.Copies(origin.split_corpus(corpus, model.seed)[0].texts)
    columns = []
    for texts in sources.values():
        plots = [list(split_sentences(text)) for text in texts]
        columns.append(score_coherence(plots) | score_diversity(plots, copies))
    rows = [[name, *(f"{column[name]:.1f}" for column in columns)] for name in columns[0]]
    print_table([["", *sources], *rows])
    print(*sources["generated"][:3], sep="\n\n")


if __name__ == "__main__":
    main()
