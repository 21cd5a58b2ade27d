import io

import pytest

from sieveline import InputError
from sieveline.records import parsing

TWO = [{"a": "é\u2028"}, {"a": 2**70}]


def read(data):
    values = parsing.parse_values(parsing.read_text(io.BytesIO(data)))
    return values[0] if len(values) == 1 else values


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "form", ["[{},\r\n{}]", "{}\n{}", "\r\n{}\r\n\r\n{}\r\n", "{}\n\ufeff{}\n"]
)
def test_files_as_people_save_them(form, encoding):
    text = form.format('{"a": "é\u2028"}', f'{{"a": {2**70}}}')
    assert read(text.encode(encoding)) == TWO


def test_a_repeated_key_hides_no_value():
    fields = parsing.json_in('{"a": 1, "a (earlier, #0)": 2, "a": 3}')
    assert (fields["a"], sorted(fields.values())) == (3, [1, 2, 3])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"a": 1}\n{"a": }', "line 2, column 7"),
        (b'{"a": 1}\n{"a": "\xe9"}', "line 2 is not valid utf-8"),
        (b"```json\n[]\n```", "Markdown fence"),
        (b"// rows\n[]", "no comments"),
        (b"[1,\n]", "trailing comma"),
        (b"[" * 1_000_000, "nested more than"),
        (b"1" * 5000, "4,300 digits"),
    ],
    ids=["syntax", "encoding", "fence", "comment", "comma", "depth", "digits"],
)
def test_bad_input(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(parsing, "MAX_INPUT_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over the limit of"):
        read(b" " * (3 << 20))
    with open("/dev/zero", "rb") as endless, pytest.raises(InputError, match="over the limit of"):
        parsing.read_text(endless)
