"""Planted faults, the metrics that expose them, and the resulting assessments."""

import random
from types import SimpleNamespace

import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from keras_textgan import data
from keras_textgan.data import Corpus, grammar
from keras_textgan.evaluation import Evaluator, load_detection_encoder

COUNT = 200
# A bag of hashed bigrams replaces the pretrained encoder in the fast tests.
VECTORIZER = HashingVectorizer(n_features=128, ngram_range=(2, 2))
BIGRAM_ENCODER = SimpleNamespace(embed=lambda texts: VECTORIZER.transform(texts).toarray())


def shuffle_words(texts):
    rng = random.Random(0)
    return [" ".join(rng.sample(words, len(words))) for words in map(str.split, texts)]


def create_texts(count, seed):
    """Return sentences of a Markov chain over 200 words, which rarely repeats a sentence."""
    rng, texts = random.Random(seed), []
    for _ in range(count):
        word_ids = [rng.randrange(200)]
        for _ in range(rng.randint(7, 12)):
            word_ids.append((7 * word_ids[-1] + rng.randrange(12)) % 200)
        texts.append(" ".join(f"w{word_id}" for word_id in word_ids) + ".")
    return texts


TRAIN, HELD_OUT, UNSEEN = create_texts(600, 0), create_texts(COUNT, 1), create_texts(COUNT, 2)
SAMPLES = {
    "real": UNSEEN,
    "shuffled": shuffle_words(UNSEEN),
    "repeated": UNSEEN[:1] * COUNT,
    "copied": TRAIN[-COUNT:],
    "near_copied": [f"w0 {text}" for text in TRAIN[-COUNT:]],
    "unterminated": [text.rstrip(".") for text in UNSEEN],
}


@pytest.fixture(scope="module")
def evaluator():
    return Evaluator(TRAIN, HELD_OUT, detection_encoder=BIGRAM_ENCODER)


@pytest.fixture(scope="module")
def scores(evaluator):
    return {name: evaluator.score(texts) for name, texts in SAMPLES.items()}


def test_real_text_scores_at_the_baseline(evaluator, scores):
    for column in (evaluator.real, scores["real"]):
        assert column["detection_accuracy"] == pytest.approx(0.5, abs=0.07)
        assert column["ngram_detection_accuracy"] == pytest.approx(0.5, abs=0.07)
        assert column["mauve"] > 0.85


def test_shuffled_words_are_exposed_by_detection_and_bigram_lift(evaluator, scores):
    assert scores["shuffled"]["ngram_detection_accuracy"] > 0.8
    assert scores["shuffled"]["bigram_lift"] < 1.3 < 4 < evaluator.real["bigram_lift"]
    assert scores["shuffled"]["bleu_1"] == scores["real"]["bleu_1"]


def test_repeated_sentence_is_exposed_by_detection_mauve_and_self_bleu(scores):
    repeated = scores["repeated"]
    assert min(repeated["detection_accuracy"], repeated["ngram_detection_accuracy"]) > 0.95
    assert repeated["mauve"] < 0.1
    assert repeated["self_bleu"] == 1


def test_copies_are_exposed_by_the_copy_rate_and_not_by_two_sample_tests(scores):
    assert scores["copied"]["copied"] == 1
    assert scores["copied"]["detection_accuracy"] < 0.57
    assert scores["copied"]["mauve"] > 0.85


@pytest.mark.parametrize(
    ("name", "category", "evidence"),
    [
        ("real", "close", "pretrained features"),
        ("shuffled", "noise", "shuffled words"),
        ("repeated", "collapsed", "0.5% of its samples are distinct"),
        ("copied", "copied", "100% of the samples"),
        ("near_copied", "copied", "nearly equal"),
        ("unterminated", "distinguishable", "n-gram classifier"),
    ],
)
def test_assessment_names_the_fault_and_its_evidence(evaluator, scores, name, category, evidence):
    assessment = evaluator.assess(scores[name])
    assert assessment.category == category
    assert evidence in assessment.text
    assert "approximate" not in assessment.text


def assess(train, held_out, texts, **options):
    evaluator = Evaluator(train, held_out, two_sample=True, **options)
    return evaluator.assess(evaluator.score(texts))


def test_assessment_states_a_small_held_out_count():
    assessment = assess(TRAIN, HELD_OUT[:30], SAMPLES["shuffled"])
    assert assessment.category == "noise"
    assert "count is only 30" in assessment.text


@pytest.mark.parametrize("count", [0, 1, 19])
def test_too_few_held_out_texts_are_inconclusive(count):
    assessment = assess(TRAIN[:50], HELD_OUT[:count], UNSEEN, strict=False)
    assert assessment.category == "inconclusive"
    assert f"this one has {count}." in assessment.text


def test_copies_are_reported_without_held_out_texts():
    assert assess(TRAIN[:50], [], TRAIN[:50], strict=False).category == "copied"


def test_empty_samples_are_collapsed():
    assert assess(TRAIN, HELD_OUT[:30], [""] * 30).category == "collapsed"


def test_copies_at_the_duplicate_rate_of_real_text_are_not_reported():
    assessment = assess(TRAIN, HELD_OUT[:100] + TRAIN[:100], UNSEEN[:100] + TRAIN[100:200])
    assert assessment.category == "close"


def test_held_out_text_from_another_source_is_inconclusive():
    assessment = assess(TRAIN, [text.upper() for text in HELD_OUT[:50]], UNSEEN)
    assert assessment.category == "inconclusive"
    assert "same source" in assessment.text


def test_scores_without_a_detection_accuracy_are_inconclusive():
    evaluator = Evaluator(TRAIN, HELD_OUT[:30])
    assert evaluator.assess(evaluator.score(UNSEEN)).category == "inconclusive"


@pytest.mark.parametrize("clustered_side", ["held_out", "samples"])
def test_documents_are_not_detected(clustered_side):
    def add_names(texts, name_ids):
        names = ("".join(random.Random(n).sample("abcdefghijklmnopqrstuv", 9)) for n in name_ids)
        return [f"{name} {name} {text}" for name, text in zip(names, texts, strict=True)]

    documents = [index // 20 for index in range(COUNT)]
    sides = [add_names(UNSEEN, range(100, 100 + COUNT)), add_names(HELD_OUT, documents)]

    def detect(documents):
        if clustered_side == "held_out":
            evaluator = Evaluator(TRAIN, Corpus(sides[1], documents=documents))
            return evaluator.compute_two_sample_scores(sides[0])
        return Evaluator(TRAIN, sides[0]).compute_two_sample_scores(sides[1], documents)

    assert detect(None)["ngram_detection_accuracy"] > 0.9
    assert detect(documents)["ngram_detection_accuracy"] < 0.6


@pytest.mark.slow
def test_default_encoder_exposes_shuffled_words_and_not_real_text():
    train, held_out, _ = data.read(grammar.plots(200), "Plot").split(0.3)
    evaluator = Evaluator(train, held_out, 100, detection_encoder=load_detection_encoder())
    shuffled = evaluator.score(shuffle_words(train.texts[:100]))
    assert shuffled["detection_accuracy"] > 0.95
    assert shuffled["mauve"] < 0.1
    assert evaluator.real["detection_accuracy"] < 0.62
    assert evaluator.real["mauve"] > 0.8
