import pytest

from keras_textgan.data import Extension, read_records


@pytest.fixture
def write_file(tmp_path):
    """Returns a function that writes bytes or a string under `tmp_path`, and returns the path."""

    def write_file(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write_file


@pytest.fixture
def extend_file(write_file, tmp_path):
    """Returns a function that extends a file, checks the round trip, and returns the new bytes."""

    def extend_file(name, content, rows=(("new film", "good"),), encoding="utf-8", added=None):
        source = write_file(name, content, encoding)
        source_bytes = source.read_bytes()
        extension = Extension(source, tmp_path / "first" / name)
        output = extension.add(rows)
        assert source.read_bytes() == source_bytes
        assert extension.added == (len(rows) if added is None else added)

        old, new = read_records(source, label=True), read_records(output)
        assert (new.text_column, new.label_column) == (old.text_column, old.label_column)
        assert new.texts[: len(old.texts)] == old.texts
        assert new.synthetic[len(old.texts) :] == [True] * extension.added
        assert new.dropped == old.dropped

        second_extension = Extension(output, tmp_path / "second" / name)
        assert second_extension.records.texts == extension.records.texts
        second_texts = read_records(second_extension.add(rows)).texts
        assert second_texts == new.texts + new.texts[len(old.texts) :]
        return output.read_bytes()

    return extend_file
