import random
import re
import string
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_textgan.data import Corpus, clean, grammar
from keras_textgan.data.redaction import redact_corpus

PROPERTY_SETTINGS = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def redact_texts(*texts, documents=None, seed=0):
    return redact_corpus(Corpus(list(texts), documents=documents), seed).texts


def redact_marked_text(marked_text):
    """Redacts a text with one `{value}`. Returns the value and its surrogate."""
    prefix, value, suffix = re.split("[{}]", marked_text)
    (result,) = redact_texts(prefix + value + suffix)
    assert result.startswith(prefix) and result.endswith(suffix), result
    return value, result[len(prefix) : len(result) - len(suffix)]


def get_shape(value):
    shape = re.sub(r"\d", "0", value)
    return re.sub("[A-Z]", "A", re.sub("[a-z]", "a", shape))


@pytest.mark.parametrize(
    "marked_text",
    [
        "Reach us on {617-555-0142} today.",
        "Reach us on {617 - 555 - 0142} today .",
        "Reach us on ({617) 555 0142}.",
        "Reach us on {555 2019}.",
        "Reach us on {+33 1 99 00 12 34}.",
        "Reach us on {01.99.00.12.34}.",
        "Reach us on {612 345 678}.",
        "Reach us on {030/2312501}.",
        "Reach us on {8 (495) 123-45-67}.",
        "Reach us on {6 1 7 5 5 5 0 1 4 2}.",
        "電話は{０３－１２３４－５６７８}です。",
        "اتصل على {٠٥٠١٢٣٤٥٦٧} غدا",
        "I used {7316} twice.",
        "The door code is {1987}.",
        "The code for the back gate is {2020}.",
        "{1999} is my PIN.",
        "Use {2019} at the gate.",
        "The safe opens with {1984}.",
        "Try {WXYZ-ABCD-9QRS} instead.",
        "Open example.museum{/wkrptz} now.",
        "My PIN is {4000}.",
        "The PIN is {1 9 8 7}.",
        "Der Code ist {2001}.",
        "门禁密码是{1987}。",
        "The card ending in {2024} expired.",
        "The CVV is {318}.",
        "Charge {4111 1111 1111 1987} now.",
        "Pay to {NL91 ABNA 0417 1643 00} now.",
        "Pay to {DE89 3704 0044 0532 0130 00} now.",
        "Sort it to {20-41-77} now.",
        "Where is {QX-90417B}?",
        "Where is {INV-2021}?",
        "Where is order #{2018}?",
        "It came from {192.0.2.17}.",
        "It came from {2001:db8:85a3::8a2e:370:7334}.",
        "It came from {00:1b:44:aa:3a:b7}.",
        "Send it to {EC1A 1BB}.",
        "Send it to {K1A 0B1}.",
        "Send it to {94105-1804}.",
        "Try {f3a9c1e} instead.",
        "Try {550e8400-e29b-41d4-a716-446655440000} instead.",
        "Try {dGhpcyBpcyBh/c2VjcmV0+Zm9v}== instead.",
        "My password is {hunter2!x}.",
        "Follow @{quiet_otter} there.",
        "Set api_key: {qzxwvbnm} first.",
        "TOKEN: {qzxwvbnm}",
        "Open https://example.com{/a/Zq7-x?token=abcxyz&v=2}.",
        "Open example.org{/invite/wkrptz} now.",
        "Open www.example.de{?id=wkrptz} now.",
        "Open http : / / example . com{ / reset / wkrptz} now .",
        "Open ftp://{admin:wkrptz}@example.com now.",
    ],
)
def test_identifier_is_replaced_by_surrogate_of_same_shape(marked_text):
    value, surrogate = redact_marked_text(marked_text)
    assert get_shape(surrogate) == get_shape(value)
    assert surrogate != value
    assert not any(run in surrogate for run in re.findall(r"\w{4,}", value))


@pytest.mark.parametrize(
    "address",
    [
        "ines.kovac+news@mail.acme.co.uk",
        "INES_KOVAC@ACME.IO",
        "inés.kovac@acme.es",
        "ines . kovac @ acme . com",
        "ines.kovac [at] acme [dot] com",
        "ines(at)acme.io",
        "INES [AT] ACME.COM",
        "ines dot kovac at acme dot com",
        "инес.ковач@почта.рф",
    ],
)
def test_email_address_gets_random_user_and_reserved_domain(address):
    _, surrogate = redact_marked_text(f"Write to {{{address}}} today.")
    assert re.search(r"example\.(com|net|org)$", surrogate, re.IGNORECASE)
    assert not re.search("ines|kovac|acme|ковач", surrogate, re.IGNORECASE)


def test_email_address_and_name_are_replaced_after_paper_cleaning():
    text = clean("Tell Margaret Vlodrek to write to red.fox@acme.com.", "paper")
    assert not re.search("margaret|vlodrek|red.fox|acme", redact_texts(text)[0])


@pytest.mark.parametrize(
    ("number", "prefix"),
    [("+44 7700 900123", "+99 9"), ("07700 900123", "000"), ("6175550142", "10")],
)
def test_phone_surrogate_has_unassigned_prefix(number, prefix):
    assert redact_texts(number)[0].startswith(prefix)


@pytest.mark.parametrize(
    "text",
    [
        "It was built in 1987 and sold in 2019.",
        "The 1990s, the mid-1980s and 1914-1918.",
        "The town was founded in 1066.",
        "I changed my PIN in 2019.",
        "It costs $1299, €1.299,00, 4,999.99 or 2499 dollars.",
        "We sold 1,250,000 units and 3500 tickets to over 4321 fans.",
        "It has 5000mAh, 1920x1080 pixels and weighs 1250 g.",
        "We open 10:30-17:45 on 2024-03-15 and 15/03/2024.",
        "She won 6-4 6-3 7-5, and they won 102-98.",
        "I rate it 4.5/5 and 10/10.",
        "See www.example.com and/or the help page.",
        "Meet me @ 5 pm, @user.",
        "My password is incorrect.",
        "I bought a Sony camera from Amazon in Paris in May.",
        "We flew from London to New York and then to China.",
        "The price rose, and the baker will mark the bill.",
        "the red fox sleeps all day",
        "the green cat ran after a brown dog",
        "Will you send it? Hope so.",
        "Die Lieferung ist gestern nicht angekommen und die Rechnung fehlt.",
        "Посылка пришла вчера, но коробка была открыта.",
        "包裹昨天到了，但是盒子坏了。",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert redact_texts(text) == [text]


@pytest.mark.parametrize(
    "marked_text",
    [
        "It was left with {John Smith} today.",
        "It was left with {Rose Baker} today.",
        "It was left with {Will Young} today.",
        "It was left with {Zarnek Voltrimsky} today.",
        "It was left with {Chukwuemeka Okonjo-Iweala} today.",
        "It was left with {Seán O'Halloran} today.",
        "It was left with {François Lefèvre} today.",
        "It was left with {Jennifer Sunshine} today.",
        "It was left with {PRIYA RAMASWAMY} today.",
        "It was left with {Kowalczyk} today.",
        "It was left with Mr. {Small} today.",
        "Please ask {Grace} about it.",
        "{Margaret} never came.",
        "It was left with {April Stone} today.",
        "It was left with {Wei Zhang} today.",
        "{Rose} called twice.",
        "{Zarnek} never came.",
        "{Mark Brown} never came.",
        "{JOHN SMITH} NEVER CAME.",
        "it was left with {john smith} today",
        "it was left with {rose baker} today",
        "it was left with {zarnek voltrimsky} today",
        "please ask {okafor} about it",
        "Das Paket für {Jürgen Brandstetter} ist gestern nicht angekommen.",
        "Посылку вчера получил {Иван Петров}, но она была открыта.",
        "昨日、{田中}さんに連絡しました。",
        "请联系{王建国}先生。",
        "어제 {김민준}님이 전화했습니다.",
    ],
)
def test_rare_name_is_replaced(marked_text):
    name, surrogate = redact_marked_text(marked_text)
    assert set(re.findall(r"\w\w+", name)).isdisjoint(re.findall(r"\w+", surrogate))
    assert (surrogate.islower(), surrogate.isupper()) == (name.islower(), name.isupper())


def test_name_with_initial_and_particles_is_replaced():
    (result,) = redact_texts("It was left with Pieter J. van der Brink today.")
    assert re.fullmatch(r"It was left with (?!Pieter)\w+ J\. van der (?!Brink)\w+ today\.", result)


@pytest.mark.parametrize(
    ("documents", "is_kept"), [([0, 1, 2], True), ([0, 1, 1], False), ([0, 0, 0], False)]
)
def test_name_is_kept_only_if_three_documents_contain_it(documents, is_kept):
    texts = ["I met Nadia Vlodrek.", "Nadia Vlodrek left.", "Ask Nadia Vlodrek."]
    results = redact_texts(*texts, documents=documents)
    assert ["Vlodrek" in result for result in results] == [is_kept] * 3


def test_rare_full_name_of_frequent_words_is_replaced():
    texts = ["Ask John."] * 3 + ["Ask Smith."] * 3
    results = redact_texts(*texts, "Ask John Smith.")
    assert results[:-1] == texts
    assert not re.search(r"\b(John|Smith)\b", results[-1])


@pytest.mark.parametrize(("document_count", "is_kept"), [(30_000, False), (30_001, True)])
def test_names_are_kept_with_a_note_above_the_size_limit(document_count, is_kept):
    corpus = redact_corpus(Corpus(["Ask Vlodrek for 73164.", *["a"] * (document_count - 1)]))
    assert ("Vlodrek" in corpus.texts[0]) == is_kept
    assert any("names are not redacted" in note for note in corpus.notes) == is_kept
    assert "73164" not in corpus.texts[0]


@pytest.mark.parametrize(
    ("first_text", "value"),
    [
        ("The door code is 1987.", "1987"),
        ("Open example.com/r/wkrptz now.", "wkrptz"),
        ("Follow @otterfan there.", "otterfan"),
        ("Ask Mr. Pilot about it.", "Pilot"),
    ],
)
def test_value_is_replaced_where_it_occurs_without_context(first_text, value):
    second_text = f"{value} did not help."
    assert value not in redact_texts(first_text, second_text)[1]


def test_year_in_temporal_context_is_kept_although_it_equals_a_code():
    assert redact_texts("The door code is 1987.", "Built in 1987.")[1] == "Built in 1987."


def test_equal_values_share_a_surrogate_only_within_a_document():
    texts = ["Vlodrek 617-555-0142", "VLODREK 617.555.0142", "Vlodrek 617-555-0142"]
    first, second, third = redact_texts(*texts, documents=[0, 0, 1])
    assert second == first.upper().replace("-", ".")
    assert third.split()[1] != first.split()[1]


def test_surrogate_is_independent_of_the_value():
    assert redact_texts("Vlodrek has 73164.") == redact_texts("Zarnek has 90528.")


def test_surrogate_depends_on_the_seed_and_the_remaining_text():
    results = [redact_texts("73164829"), redact_texts("73164829", seed=1)]
    results.append(redact_texts("73164829", "Thanks."))
    assert len({result[0] for result in results}) == 3


def test_value_equal_to_the_first_sampled_surrogate_is_replaced():
    (surrogate,) = redact_texts("The code is 7316.")
    assert redact_texts(surrogate) != [surrogate]


@pytest.mark.parametrize("code_count", [3_000, 10_000])
def test_no_surrogate_contains_a_replaced_code(code_count):
    codes = {f"{code:04}" for code in random.Random(0).sample(range(10_000), code_count)}
    output = " ".join(redact_texts(*(f"pin {code}" for code in sorted(codes)), "617555014277"))
    assert codes.isdisjoint(re.findall(r"(?=(\d{4}))", output))


def test_result_is_equal_in_another_process():
    texts = ["Ask Rose Baker on 617-555-0142.", "Иван Петров: ip@acme.ru"]
    program = (
        "import sys; from keras_textgan.data import Corpus, redaction;"
        f"print(ascii(redaction.redact_corpus(Corpus({texts!a})).texts));"
        "assert 'tensorflow' not in sys.modules"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.strip() == ascii(redact_texts(*texts))


def test_labels_and_documents_are_preserved():
    corpus = redact_corpus(Corpus(["Use 73164.", "Fine."], ["73164", "b"], [4, 9]))
    assert (corpus.labels, corpus.documents, corpus.redacted) == (["73164", "b"], [4, 9], True)


def test_redacted_corpus_is_returned_unchanged():
    corpus = redact_corpus(Corpus(["Use 73164."]))
    assert redact_corpus(corpus, seed=1) is corpus


def test_only_quotations_in_notes_are_redacted():
    (note,) = redact_corpus(Corpus(["a"], notes=["Took 'Use 73164' from line 48213."])).notes
    assert re.fullmatch(r"Took 'Use (?!73164)\d{5}' from line 48213\.", note)


@pytest.mark.parametrize("cleaning", ["default", "paper"])
@pytest.mark.parametrize("create_records", [grammar.sentences, grammar.plots])
def test_demo_corpus_is_unchanged(create_records, cleaning):
    texts = [clean(max(record.values(), key=len), cleaning) for record in create_records(1000)]
    assert redact_texts(*texts) == texts


@pytest.mark.parametrize("unit", ["1", "1 ", "a.", "a@", "a-", "a.co/", "Zq ", "王"])
def test_long_repetitive_text_preserves_prefix_and_suffix(unit):
    """Quadratic backtracking would make this test run for minutes."""
    (result,) = redact_texts(f"Start, {unit * (100_000 // len(unit))}, 73164, end.")
    assert re.fullmatch(r"Start, .*, (?!73164)\w{5}, end\.", result)


def create_strings(alphabet, min_size, max_size):
    return st.text(alphabet, min_size=min_size, max_size=max_size)


PHONE_NUMBERS = st.builds(
    str.join,
    st.sampled_from(["", " ", "-", ".", " - "]),
    st.tuples(*(create_strings("123456789", size, size) for size in (3, 3, 4))),
)
TOKENS = create_strings(string.ascii_letters + string.digits, 10, 30)
VALUES_WITH_TEMPLATES = st.one_of(
    st.tuples(PHONE_NUMBERS, st.just("Reach me on {} later.")),
    st.tuples(create_strings(string.digits, 4, 8), st.just("The gate code is {}.")),
    st.tuples(TOKENS, st.sampled_from(["Mail {}@acme.com now.", "See acme.io/r/{} now."])),
)


@PROPERTY_SETTINGS
@given(st.lists(VALUES_WITH_TEMPLATES, min_size=1, max_size=8), st.integers())
def test_no_generated_value_remains(rows, seed):
    output = "\n".join(
        redact_texts(*(template.format(value) for value, template in rows), seed=seed)
    )
    assert not [value for value, _ in rows if value in output]


FRAGMENTS = st.sampled_from(
    [*"@./- :+'0７٣ßİ王", "1987", "code ", "a.com", "http://", "Mr ", "Rose"]
)


@PROPERTY_SETTINGS
@given(st.lists(st.lists(FRAGMENTS | st.text(max_size=4)).map("".join), max_size=4))
def test_arbitrary_texts_are_redacted_deterministically(texts):
    results = redact_texts(*texts)
    assert len(results) == len(texts)
    assert results == redact_texts(*texts)
