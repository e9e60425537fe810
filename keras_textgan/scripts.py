"""Unicode script classes shared by the tokenizers and the metrics. Imports no TensorFlow."""

UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""Scripts written without spaces between words, as the body of an RE2 or `regex` class."""
