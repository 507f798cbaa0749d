# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading what users write: files however they were saved, and YAML without its surprises."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._errors import MitigationError

YAML_LIMIT = 1024 * 1024
_MOST_YAML_VALUES = 200_000
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: str | Path, what: str, limit: int) -> str:
    """A file's text with plain line ends. `what` names the file in messages, as in "the policy"."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1) if path.stat().st_size <= limit else None
    except OSError as error:
        raise MitigationError(f"Cannot read {what} {path}: {error.strerror}. Check the path.") from error
    if content is None or len(content) > limit:
        raise MitigationError(f"Cannot read {what} {path}: it is larger than the limit of {limit >> 20} MiB.")
    text = _decode(content)
    if text is None or "\0" in text:
        raise MitigationError(f"Cannot read {what} {path}: it is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def _decode(content: bytes) -> str | None:
    encodings = [encoding for mark, encoding in _BYTE_ORDER_MARKS if content.startswith(mark)][:1]
    if not encodings and b"\0" in content[:2]:
        encodings = ["utf-16-be" if content[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8-sig", "cp1252"]:
        try:
            return content.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


class _TextLoader(yaml.SafeLoader):
    """Leaves `off`, `0x10` and `2027-06-30` as the text that was typed, and refuses a key given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, __ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _as_text(loader: Any, node: yaml.Node) -> str:
    return str(loader.construct_scalar(node))


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_text)


def parse_yaml(text: str, where: str) -> Any:
    """YAML or JSON as lists, mappings, None and strings: whoever knows a value's meaning converts it."""
    if len(text) > YAML_LIMIT:
        raise MitigationError(f"{where} is larger than the limit of {YAML_LIMIT >> 20} MiB.")
    text = _as_meant(text)
    try:
        documents = [document for document in yaml.load_all(text, _TextLoader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = "it has a tab; indent with spaces" if "'\\t'" in str(error.problem) else error.problem
        if fence := re.search(r"(?m)^```", text):
            line = text.count("\n", 0, fence.start()) + 1
            problem = "it has a Markdown fence (```); keep only the YAML between the fences"
        raise MitigationError(f"{where}, line {line}, is not valid YAML: {problem}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise MitigationError(f"{where} is not valid YAML: {error}") from error
    if len(documents) > 1:
        raise MitigationError(f"{where} holds {len(documents)} YAML documents. Join them into one.")
    _refuse_expansion(documents, where)
    return documents[0] if documents else None


def _as_meant(text: str) -> str:
    """Without what copying from a web page or a chat adds. Every line keeps its number."""
    text = re.sub("[\xa0\u2007\u202f]", " ", text)
    opening, __, rest = text.strip().partition("\n")
    inside, __, closing = rest.rpartition("\n")
    if re.fullmatch(r"``` ?\w*\s*", opening) and closing.strip() == "```":
        text = text[: text.index("```")].rstrip(" ") + f"\n{inside}\n"
    # Tabs are white space in JSON, but not in YAML.
    return text.replace("\t", " ") if text.lstrip().startswith(("{", "[")) else text


def _refuse_expansion(value: Any, where: str) -> None:
    """A few aliases can stand for billions of values, or for a loop."""
    pending = [value]
    for __ in range(_MOST_YAML_VALUES):
        if not pending:
            return
        item = pending.pop()
        if isinstance(item, dict | list):
            pending.extend(item.values() if isinstance(item, dict) else item)
        if len(pending) > _MOST_YAML_VALUES:
            break
    raise MitigationError(f"{where} holds more than the limit of {_MOST_YAML_VALUES:,} values, counting its aliases.")


def load_yaml(path: str | Path, what: str) -> Any:
    return parse_yaml(read_text(path, what, YAML_LIMIT), str(path))
