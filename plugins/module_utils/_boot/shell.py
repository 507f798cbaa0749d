# SPDX-License-Identifier: GPL-3.0-or-later
"""The variables that shell files would set, found without running them.

Plain assignments are followed exactly. A variable that depends on a command or a condition becomes unknown,
which is an error only if its value is asked for.
"""

import re
from typing import Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from .._errors import Refusal
from .._host import Host
from .files import Edits, read_existing

_LARGEST = 64 * 1024
_DEEPEST = 16
_SKIPPED = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&&|\|\||<<|\d*[<>]+&?|[\n;&|()]")
_ORDINARY = re.compile(r"[^\s;&|()<>'\"`$\\{}]+", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=", re.ASCII)
_PARAMETER = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:(:?[-+])(.*))?\}$)", re.ASCII | re.DOTALL)
_CLOSER = {'"': '"', "`": "`", "$(": ")", "${": "}"}
_ENDS = {"if": "fi", "case": "esac", "for": "done", "while": "done", "until": "done", "{": "}", "(": ")"}
_JOINERS = ("then", "else", "elif", "do", "!")
_OPAQUE = ("eval", "exit", "return", "exec", "read", "declare", "typeset", "alias", "command", "trap")


class Assignment(NamedTuple):
    """The span is that of the value as it is written."""

    name: str
    path: str
    start: int
    end: int
    value: Optional[str]
    appends: bool


class _Word(NamedTuple):
    text: str
    start: int


def quote_like(written: str, value: str) -> str:
    """The value as a shell word, in single quotes if the old one had them."""
    if written.startswith("'") and "'" not in value:
        return f"'{value}'"
    return '"' + re.sub(r'([$`"\\])', r"\\\1", value) + '"'


class Shell:
    """`bash` allows `+=`, for distributions whose /bin/sh has it. `drafts` stand in for files on the host."""

    def __init__(self, host: Host, bash: bool, drafts: Optional[Edits] = None) -> None:
        self._host = host
        self._bash = bash
        self._drafts = drafts or {}
        self._values: Dict[str, str] = {}
        self._unknown: Dict[str, str] = {}
        self._set_by_functions: Set[str] = set()
        self._open: List[str] = []
        self._depth = 0
        self.assignments: List[Assignment] = []

    def value(self, name: str) -> Optional[str]:
        """None if it is unset."""
        if name in self._unknown:
            raise Refusal(
                f"The value of {name} depends on a command or a condition ({self._unknown[name]}), so it cannot be "
                "known without running the file. Make that a plain assignment."
            )
        return self._values.get(name)

    def assign(self, name: str, value: Optional[str], where: str) -> None:
        """None makes the value unknown."""
        if "function" in self._open:
            self._set_by_functions.add(name)
        if value is None or self._open or name in self._set_by_functions:
            self._unknown[name] = where
        else:
            self._values[name] = value
            self._unknown.pop(name, None)

    def source(self, path: str) -> None:
        text = (self._drafts[path] if path in self._drafts else read_existing(self._host, path)) or ""
        if len(text) > _LARGEST or self._depth > _DEEPEST:
            raise Refusal(f"{path} is over {_LARGEST // 1024} KiB or includes itself. Simplify it.")
        if text.startswith("\ufeff") or re.search(r"\0|\r[^\n]|(?:^|\n)[^#\n]*\r", text):
            raise Refusal(
                f"{path} has Windows line ends or encoding, which a shell misreads. Convert it with dos2unix."
            )
        self._depth += 1
        outer = len(self._open)
        words: List[_Word] = []
        chained = False
        for word in _words(text, path):
            if word.text not in ("\n", ";", "&&", "||", "|", "&", "(", ")"):
                words.append(word)
                continue
            if not words and word.text == "\n":
                continue
            where = _place(text, path, (words or [word])[0].start)
            command = self._without_keywords(words, where)
            uncertain = chained or word.text in ("|", "&")
            if word.text == "(":
                self._open += ["function", ")"] if command else [")"]
            elif command:
                self._open += ["chain"] * uncertain
                self._run(command, path, where)
                del self._open[len(self._open) - uncertain :]
            if word.text == ")" and self._open[-1:] == [")"]:
                self._open.pop()
            words, chained = [], word.text in ("&&", "||", "|")
        if len(self._open) != outer:
            raise _cannot_follow(path, "a block that does not end")
        self._depth -= 1

    def _without_keywords(self, words: List[_Word], where: str) -> List[_Word]:
        for at, (word, __) in enumerate(words):
            if word == "for" and words[at + 1 :]:
                self.assign(words[at + 1].text, None, where)
            if word == "function":
                raise _cannot_follow(where, "'function'")
            if word in _ENDS:
                self._open.append(_ENDS[word])
            elif self._open[-1:] == [word]:
                self._open.pop()
                if self._open[-1:] == ["function"]:
                    self._open.pop()
            elif word not in _JOINERS:
                return words[at:]
            if word in ("for", "case"):
                break
        return []

    def _run(self, words: List[_Word], path: str, where: str) -> None:
        if words[0].text in ("export", "readonly", "local"):
            words = [word for word in words if _ASSIGNMENT.match(word.text)]
        for name in re.findall(r"\$\{(\w+):?=", " ".join(word.text for word in words)):
            self.assign(name, None, where)
        command = [word.text for word in words if not _ASSIGNMENT.match(word.text)]
        if not command:
            for word in words:
                self._assign_word(word, path, where)
        elif words[0].text.startswith("GRUB_"):
            raise _cannot_follow(where, "an assignment with a space outside its quotes")
        elif command[0] in _OPAQUE or "<<" in command or command[0][0] in "$`\"'\\":
            raise _cannot_follow(where, f"'{'<<' if '<<' in command else command[0]}'")
        elif command[0] in (".", "source"):
            target = self._expand("".join(command[1:2]))
            if not target or not target.startswith("/") or not (self._open or self._host.exists(target)):
                raise _cannot_follow(where, "an included file that cannot be found")
            self.source(target)
        elif command[0] == "unset" and "-f" not in command:
            for name in command[1:]:
                self.assign(name, "", where)
                self._values.pop(name, None)

    def _assign_word(self, word: _Word, path: str, where: str) -> None:
        target, __, written = word.text.partition("=")
        name, appends = target.rstrip("+"), target.endswith("+")
        if appends and not self._bash:
            raise _cannot_follow(where, "+=, which this distribution's /bin/sh does not have")
        value = self._expand(written)
        end = word.start + len(word.text)
        self.assignments.append(Assignment(name, path, end - len(written), end, value, appends))
        self.assign(name, self._expand(f"${{{name}}}{written}") if appends else value, where)

    def _expand(self, text: str, quoted: bool = False) -> Optional[str]:
        value, at = "", 0
        while at < len(text):
            end = _piece_end(text, at, quoted)
            piece = self._expand_piece(text[at:end], quoted)
            if piece is None:
                return None
            value, at = value + piece, end
        return value

    def _expand_piece(self, piece: str, quoted: bool) -> Optional[str]:
        if len(piece) == 1 or piece[0] not in "'\"\\$`":
            return piece
        if piece[0] == "'":
            return piece[1:-1]
        if piece[0] == '"':
            return self._expand(piece[1:-1], quoted=True)
        if piece[0] == "\\":
            return piece if quoted and piece[1] not in '$`"\\\n' else piece[1].strip("\n")
        found = _PARAMETER.match(piece)
        name = found and (found.group(1) or found.group(2))
        if not found or not name or name in self._unknown:
            return None
        operator, alternative = found.group(3, 4)
        value = self._values.get(name, "")
        if not operator:
            return value
        is_set = bool(value) if operator[0] == ":" else name in self._values
        if is_set == (operator[-1] == "+"):
            return self._expand(alternative, quoted)
        return value


def _words(text: str, path: str) -> Iterator[_Word]:
    at = 0
    while at < len(text):
        skipped = _SKIPPED.match(text, at)
        at = start = skipped.end() if skipped else at
        operator = _OPERATOR.match(text, at)
        if operator:
            at = operator.end()
        while not operator and at < len(text) and text[at] not in " \t\n;&|()<>":
            try:
                at = _piece_end(text, at, quoted=False)
            except (IndexError, RecursionError):
                raise _cannot_follow(_place(text, path, at), "a quote or bracket that is never closed") from None
        if at > start:
            yield _Word(text[start:at], start)
    yield _Word("\n", at)


def _piece_end(text: str, at: int, quoted: bool) -> int:
    """Where the quotation, escape, expansion or plain run that starts here ends. IndexError if it never does."""
    opener, closer = _bracket(text, at)
    if opener:
        return _closed_at(text, at + len(opener), closer, quoted or opener == '"')
    if text[at] == "'" and not quoted:
        end = text.find("'", at + 1)
        if end < 0:
            raise IndexError
        return end + 1
    if text[at] == "\\":
        return min(at + 2, len(text))
    # $'...' is a quotation in some shells only, so it counts as an expansion that is not known.
    special = r"[\d@*#?$!-]" if quoted else r"[\d@*#?$!-]|'[^']*'"
    found = re.compile(rf"\$(?:[A-Za-z_]\w*|{special})", re.ASCII).match(text, at) or _ORDINARY.match(text, at)
    return found.end() if found else at + 1


def _closed_at(text: str, at: int, closer: str, quoted: bool) -> int:
    while text[at] != closer:
        if closer == "`":
            at += 2 if text[at] == "\\" else 1
        elif closer == ")" and text[at] == "(":
            at = _closed_at(text, at + 1, ")", False)
        else:
            at = _piece_end(text, at, quoted and closer != ")")
    return at + 1


def _bracket(text: str, at: int) -> Tuple[str, str]:
    return next((pair for pair in _CLOSER.items() if text.startswith(pair[0], at)), ("", ""))


def _place(text: str, path: str, at: int) -> str:
    line = text.count("\n", 0, at) + 1
    return f"{path}, line {line}"


def _cannot_follow(where: str, what: str) -> Refusal:
    return Refusal(f'Cannot follow {where} without running it: it has {what}. Use plain NAME="value" lines.')
