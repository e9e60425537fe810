"""Time each hot path against a baseline of stock Keras layers. Run it on an idle machine."""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path

import keras_textgan as ktg
from keras_textgan.data import grammar

MAX_CORPUS_SIZE = 30_000
BLEU_REFERENCE_COUNT = 200_000
BLEU_SAMPLE_COUNT = 1000
BLEU_CASE = f"BLEU-4 of {BLEU_SAMPLE_COUNT:,} sentences"


def time_bleu(texts: list[str]) -> dict:
    """Times `metrics.Bleu` and NLTK. NLTK's time is extrapolated from a single sentence."""
    from nltk.translate.bleu_score import sentence_bleu

    samples, references = texts[:BLEU_SAMPLE_COUNT], texts[-BLEU_REFERENCE_COUNT:]
    start = time.perf_counter()
    ktg.metrics.Bleu(references).score(samples)
    seconds = time.perf_counter() - start
    reference_tokens = list(map(ktg.metrics.tokenize, references))
    start = time.perf_counter()
    sentence_bleu(reference_tokens, ktg.metrics.tokenize(samples[0]))
    return {
        "seconds": seconds,
        "baseline_seconds": BLEU_SAMPLE_COUNT * (time.perf_counter() - start),
    }


def run_cases(
    captions: ktg.data.Corpus, plots: ktg.data.Corpus, name_filter: str
) -> Iterator[dict]:
    """Yields the result of each case whose name contains `name_filter`."""
    ktg.runtime.start_tensorflow()
    from latent_cases import LatentCases
    from timing import measure_peak_flops, measure_seconds
    from token_cases import TokenCases

    peak_flops = measure_peak_flops()
    print(f"Peak throughput of a matrix product: {peak_flops / 1e9:.0f} GFLOP/s.")
    for case_class, corpus in ((TokenCases, captions), (LatentCases, plots)):
        for name, build_case in case_class(corpus.select(range(min(len(corpus), MAX_CORPUS_SIZE)))):
            if name_filter in name:
                case = build_case()
                seconds = measure_seconds(case.run_library) / case.repetitions
                yield {
                    "name": name,
                    "seconds": seconds,
                    "baseline_seconds": measure_seconds(case.run_baseline) / case.repetitions,
                    "machine_share": case.flops and case.flops / seconds / peak_flops,
                }
    if name_filter in BLEU_CASE:
        yield {"name": BLEU_CASE, **time_bleu(plots.texts), "machine_share": None}


def format_result(
    name: str, seconds: float, baseline_seconds: float, machine_share: float | None
) -> str:
    line = f"{name:<38}{1e3 * seconds:>10.2f} ms, baseline {1e3 * baseline_seconds:>11.2f} ms "
    line += f"{baseline_seconds / seconds:>7.1f}x"
    return line + (f"  {machine_share:.0%} of peak FLOP/s" if machine_share else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    parser.add_argument("--captions", help="short sentences, such as COCO's (default: synthetic)")
    parser.add_argument("--plots", help="prose, such as the movie plots (default: synthetic)")
    parser.add_argument("--only", default="", metavar="TEXT", help="filter the cases by name")
    arguments = parser.parse_args()
    captions = ktg.data.read(
        arguments.captions or grammar.plots(2000), None if arguments.captions else "Plot"
    )
    plots = ktg.data.read(arguments.plots or grammar.plots(37_000), "Plot", cleaning="paper")
    results = []
    for result in run_cases(captions, plots, arguments.only):
        results.append(result)
        print(format_result(**result), flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
