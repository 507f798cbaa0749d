# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading what users write: files however they were saved, and YAML without its surprises."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import yaml
from ansible.module_utils.common.yaml import SafeLoader  # libyaml's: Python's own takes ten times as long.
from ansible.utils.display import Display

from ...module_utils._convert import shown
from ...module_utils._errors import MitigationError, did_you_mean
from .yaml_events import TOO_DEEP, build_documents, require_within_limits

COLLECTION = Path(__file__).resolve().parents[3]
YAML_LIMIT = 1024 * 1024
_NOT_TEXT = "it is not a text file in an encoding that can be read here. Save it as UTF-8 text."
_CODE_PAGES = ["cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"]


def load_document(value: object, what: str, ready: Path | None = None) -> tuple[Path | None, Any]:
    """The file, if any, and the content of what is given as a path, YAML text, a name in `ready`, or itself."""
    if not isinstance(value, str | Path):
        return None, value
    typed = str(value).strip()
    if not os.path.isfile(os.path.expanduser(typed)):
        if re.search(r"\n|:(\s|$)|^\ufeff?[{\[]", typed):
            return None, parse_yaml(str(value).lstrip("\ufeff"), f"The {what}")
        if ready and "/" not in typed:
            names = sorted(path.stem for path in ready.glob("*.yml"))
            name = re.sub(r"\.ya?ml$", "", typed).lower().replace("_", "-")
            name = next((one for one in names if one.replace("_", "-") == name), name)
            if name not in names:
                raise MitigationError(
                    f"The {what} {shown(typed)} is neither a file in {Path.cwd()} nor a ready {what}."
                    f"{did_you_mean(name, names)} The ready ones are {', '.join(names)}."
                )
            typed = str(ready / f"{name}.yml")
    return Path(typed), load_yaml(typed, f"the {what}")


def load_yaml(path: str | Path, what: str) -> Any:
    return parse_yaml(read_text(path, what, YAML_LIMIT), str(path))


def check_task_file(path: str) -> None:
    """As UTF-8, which is all that Ansible reads, and only for its size. Ansible's own loader judges the rest."""
    with _opened(path, "the task file", YAML_LIMIT) as file:
        content = file.read(YAML_LIMIT + 1).decode("utf-8")
    check_yaml_size(content, f"the task file {path}")


def read_text(path: str | Path, what: str, limit: int) -> str:
    """A file's text with plain line ends. `what` names the file in messages, as in "the policy"."""
    with _opened(path, what, limit) as file:
        content = file.read(limit + 1)
        _require_size(len(content), limit)  # A pipe has no size until it is read.
        return _decoded(io.BytesIO(content), path, limit, limit).read().rstrip("\x1a")


def read_lines(path: str | Path, what: str, limit: int, most_lines: int, longest_line: int) -> Iterator[str]:
    """Like read_text, but a line at a time. The whole file is checked against the limits before the first."""
    with _opened(path, what, limit) as file, _decoded(file, path, most_lines, longest_line) as text:
        yield from (line.rstrip("\x1a") for line in text)


@contextmanager
def _opened(path: str | Path, what: str, limit: int) -> Iterator[BinaryIO]:
    """Puts the file's name in front of any error from inside."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            _require_size(path.stat().st_size, limit)
            yield file
    except OSError as error:
        raise MitigationError(f"Cannot read {what} {path}: {error.strerror or error}. Check the path.") from error
    except UnicodeError as error:
        raise MitigationError(f"Cannot read {what} {path}: {_NOT_TEXT}") from error
    except MitigationError as error:
        raise MitigationError(f"Cannot read {what} {path}: {error}") from error


def _require_size(size: int, limit: int) -> None:
    if size > limit:
        raise MitigationError(f"it is larger than the limit of {limit >> 20} MiB.")


def _decoded(file: BinaryIO, path: str | Path, most_lines: int, longest_line: int) -> TextIO:
    text = io.TextIOWrapper(file, json.detect_encoding(file.read(4)))  # Which of UTF-8, UTF-16 and UTF-32.
    try:
        _check_lines(text, most_lines, longest_line)
    except UnicodeDecodeError as error:
        if text.encoding != "utf-8":
            raise
        text = io.TextIOWrapper(text.detach(), _code_page(error.object))
        _check_lines(text, most_lines, longest_line)
        # Nothing in a file tells the Danish Søren from the Czech Sřren, so a guess is never made in silence.
        # pylint: disable-next=invalid-slice-index
        sample = error.object[error.start :][:40].decode(text.encoding, "ignore").splitlines()[0]
        Display().warning(
            f"{path} is not UTF-8, and was read as {text.encoding}: {sample!r}. If that is garbled, save it as UTF-8."
        )
    return text


def _code_page(content: bytes) -> str:
    """Western European, unless its words are those of a language with another alphabet."""
    # Given a whole file, which is mostly ASCII keys and numbers, the library misreads even "Müller".
    words = b" ".join(sorted(set(re.findall(rb"[\x80-\xff]{4,}", content))))[:2000]
    if len(words) < 8 or len(set(words)) < 5:  # Too little to tell from a row of accents or dashes.
        return "cp1252"
    try:
        from charset_normalizer import from_bytes  # It takes 60 ms to import, and few files need it.
    except ImportError as error:
        raise MitigationError("it is not UTF-8. Save it as that, or run: pip install charset-normalizer") from error
    best = from_bytes(b" ".join([words] * 10), cp_isolation=_CODE_PAGES).best()  # It needs 32 letters to judge.
    return best.encoding if best and (best.coherence or best.multi_byte_usage) else "cp1252"


def _check_lines(text: TextIO, most_lines: int, longest_line: int) -> None:
    text.seek(0)
    lines = unfinished = 0
    # A line that is too long cannot fit inside one piece, so only those that cross a border need measuring.
    while piece := text.read(longest_line):
        if "\0" in piece:
            raise MitigationError(_NOT_TEXT)
        if unfinished + len(piece.partition("\n")[0]) > longest_line:
            raise MitigationError(
                f"line {lines + 1} is longer than the limit of {longest_line:,} characters. Check that it is the "
                "right file, and that its lines have their ends."
            )
        lines += piece.count("\n")
        if lines > most_lines:
            raise MitigationError(f"it has more than the limit of {most_lines:,} lines. Split it.")
        unfinished = len(piece.rpartition("\n")[2]) + (0 if "\n" in piece else unfinished)
    text.seek(0)


def parse_yaml(text: str, where: str) -> Any:
    """YAML or JSON as lists, mappings, None and strings: whoever knows a value's meaning converts it."""
    text = _as_meant(text)
    check_yaml_size(text, where)
    with _yaml_errors(text, where):
        documents = [document for document in build_documents(_events(text)) if document is not None]
    if len(documents) > 1:
        raise MitigationError(f"{where} holds {len(documents)} YAML documents. Join them into one.")
    return documents[0] if documents else None


def check_yaml_size(text: str, what: str) -> None:
    """Refuse YAML that is invalid, or too large or deep to load. Nothing is built, so any tag passes."""
    if len(text) > YAML_LIMIT:
        raise MitigationError(f"{what} is larger than the limit of {YAML_LIMIT >> 20} MiB.")
    with _yaml_errors(text, what):
        require_within_limits(_events(text), what)


def _events(text: str) -> Iterator[yaml.Event]:
    # As bytes, because libyaml takes none of Ansible's own string types.
    return iter(yaml.parse(text.encode("utf-8", "surrogatepass"), SafeLoader))


@contextmanager
def _yaml_errors(text: str, where: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line, column = (error.problem_mark.line + 1, error.problem_mark.column) if error.problem_mark else (1, 0)
        problem = str(error.problem)[:200]
        if "nesting depth" in problem:  # libyaml reads ahead, and so can meet its own limit before ours.
            raise MitigationError(f"{where} {TOO_DEEP}") from error
        if "".join(text.split("\n")[line - 1 : line])[column:].startswith("\t"):
            problem = "it has a tab; indent with spaces"
        if fence := re.search(r"(?m)^```", text):
            line = text.count("\n", 0, fence.start()) + 1
            problem = "it has a Markdown fence (```); keep only the YAML between the fences"
        raise MitigationError(f"{where}, line {line}, is not valid YAML: {problem}.") from error
    except yaml.YAMLError as error:
        raise MitigationError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from error


def _as_meant(text: str) -> str:
    """Without what copying from a web page or a chat adds. Every line keeps its number."""
    text = re.sub("[\xa0\u2007\u202f]", " ", text)
    opening, __, rest = text.strip().partition("\n")
    inside, __, closing = rest.rpartition("\n")
    if re.fullmatch(r"``` ?\w*\s*", opening) and closing.strip() == "```":
        text = text[: text.index("```")].rstrip(" ") + f"\n{inside}\n"
    if not text.lstrip().startswith(("{", "[")):
        return text
    # In JSON, unlike YAML, tabs are white space and an emoji is written as two escapes.
    pair = r"(?i)(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}"
    return re.sub(pair, lambda escapes: json.loads(f'"{escapes[0].lower()}"'), text.replace("\t", " "))
