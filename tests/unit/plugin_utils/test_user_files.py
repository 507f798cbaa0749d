# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._user_files import load_yaml, parse_yaml, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "file").write_bytes(f"a: café{newline}b: off{newline}".encode(encoding))
    assert load_yaml(tmp_path / "file", "the policy") == {"a": "café", "b": "off"}


@pytest.mark.parametrize(
    ("content", "message"), [(None, "Check the path"), (b"ELF\0\1", "not a text file"), (b"x" * 99, "larger than")]
)
def test_unusable_files(tmp_path, content, message):
    if content:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(MitigationError, match=message):
        read_text(tmp_path / "file", "the policy", 50)


def test_scalars_stay_as_typed():
    assert parse_yaml("off: [no, 0x10, 1.10, 2027-06-30, null]", "It") == {
        "off": ["no", "0x10", "1.10", "2027-06-30", None]
    }
    assert parse_yaml('{\n\t"a": 1\n}', "It") == {"a": "1"}


def test_no_break_spaces_from_a_web_page_are_spaces():
    assert parse_yaml("a:\n\xa0\xa0-\xa0b:\xa0c", "It") == {"a": [{"b": "c"}]}
    assert parse_yaml("a\xa0: b\xa0\nc\u202f:\n  - d\xa0# why", "It") == {"a": "b", "c": ["d"]}


@pytest.mark.parametrize("text", ["```yaml\na: b\n```\n", "\n```\r\na: b\r\n```", '```json\n{\t"a": "b"}\n```'])
def test_a_markdown_fence_around_everything_is_ignored(text):
    assert parse_yaml(text, "It") == {"a": "b"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "line 2.*given twice"),
        ("\n```yaml\na: 1\na: 2\n```", "line 4.*given twice"),
        ("Our policy:\n\n```yaml\na: 1\n```", "line 3.*Markdown fence"),
        ("a:\n\tb: 1", "indent with spaces"),
        ("a: 1\n---\nb: 2", "2 YAML documents"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("a: !!map b", "not valid YAML"),
        ("a: !!map [b]", "not valid YAML"),
        ("a: &a [*a, *a]", "counting its aliases"),
        ("a: \x07", "not valid YAML"),
    ],
)
def test_bad_yaml_gets_one_clear_error(text, message):
    with pytest.raises(MitigationError, match=message):
        parse_yaml(text, "It")
