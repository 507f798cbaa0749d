# SPDX-License-Identifier: GPL-3.0-or-later
"""The user's own command, measured by its wall time or by figures that it prints."""

import contextlib
import json
import os
import re
from typing import Any, Dict, List, Mapping, Optional

from ..._errors import MitigationError
from ..bench import Bench, Finished, require_success
from ..options import Option, absolute_path, account_name, checked, duration, matching, one_of, option_table, text
from ..workload import Figures, Metric, Workload

WALL_TIME = Metric("wall_time", "s", "lower")
_DEFAULT_TIMEOUT = 600.0
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


def _regex(value: Any) -> str:
    try:
        groups = re.compile(text(value)).groups
    except re.error as error:
        raise ValueError(f"a regular expression ({error})") from None
    if groups != 1:
        raise ValueError("a regular expression with one group around the number, such as 'rate: ([0-9.]+)'")
    return text(value)


_METRIC_KEYS = {
    "name": Option(matching(r"\w[\w .%/-]{0,63}", "a short name of letters, digits and _ . % / -")),
    "regex": Option(_regex),
    "json": Option(text),
    "better": Option(one_of("higher", "lower")),
    "unit": Option(text),
}


def _metric(given: Any) -> Dict[str, str]:
    metric = checked(
        "a metric of the workload 'command'", _METRIC_KEYS, {"name": given} if given == "wall_time" else given
    )
    if metric == {"name": WALL_TIME.name}:
        return metric
    if "name" not in metric or metric["name"] == WALL_TIME.name or ("regex" in metric) == ("json" in metric):
        raise MitigationError(
            f"A command's metric needs a name other than wall_time, and either regex or json. This one has {metric}."
        )
    if "better" not in metric:
        raise MitigationError(
            f"Say which way the metric '{metric['name']}' improves: add better: higher or better: lower."
        )
    return metric


def _metrics(value: Any) -> List[Dict[str, str]]:
    metrics = [_metric(item) for item in (value if isinstance(value, (list, tuple)) else [value])]
    if len({metric["name"] for metric in metrics}) < len(metrics):
        raise ValueError("a list of metrics with different names")
    return metrics


def _environment(value: Any) -> Dict[str, str]:
    if not isinstance(value, Mapping) or not all(
        re.fullmatch(r"[A-Za-z_]\w*", str(name)) and isinstance(item, (str, int, float)) and not isinstance(item, bool)
        for name, item in value.items()
    ):
        raise ValueError("a mapping of variable names to text or numbers (put true, false, on and off in quotes)")
    return {"".join(name): "".join(str(item)) for name, item in value.items()}


class Command(Workload):
    tool = ""  # Commands have nothing in common, so each has a vote of its own.
    category = "application"
    accepts = option_table(
        command=Option(text),
        metrics=Option(_metrics, []),
        setup=Option(text),
        before_each=Option(text),
        fail_regex=Option(text),
        user=Option(account_name),
        chdir=Option(absolute_path),
        environment=Option(_environment, {}),
        expected_seconds=Option(duration),
    )

    def check(self) -> None:
        if not self.options["command"]:
            raise MitigationError("The workload 'command' needs the option command, such as: command: ./my-benchmark")
        try:
            re.compile(self.options["fail_regex"] or "")
        except re.error as error:
            raise MitigationError(f"The option 'fail_regex' is not a regular expression: {error}.") from None

    def timed_seconds(self) -> float:
        return float(self.options["expected_seconds"] or self.seconds)

    def run_limit(self) -> float:
        return float(self.options["timeout"] or max(_DEFAULT_TIMEOUT, 3 * self.timed_seconds()))

    def setup_limit(self) -> float:
        return max(_DEFAULT_TIMEOUT, self.run_limit()) if self.options["setup"] else super().setup_limit()

    def account(self) -> Optional[str]:
        user: Optional[str] = self.options["user"]
        return user

    def version(self, bench: Bench) -> str:
        return ""

    def prepare(self, bench: Bench) -> None:
        bench.environment = dict(os.environ, LC_ALL="C", TMPDIR=bench.folder)
        if bench.account:
            name = bench.account.pw_name
            bench.environment.update(HOME=bench.account.pw_dir, USER=name, LOGNAME=name)
        bench.environment.update(SPECFLEET_SCRATCH=bench.folder, SPECFLEET_SECONDS=f"{self.seconds:g}")
        bench.environment.update(self.options["environment"])
        if self.options["setup"]:
            # With its output in a log, a server that it leaves in the background can go on printing.
            process = bench.start(["/bin/sh", "-c", self.options["setup"]], cwd=self.options["chdir"])
            require_success("The setup command", process.wait())

    def run(self, bench: Bench) -> Figures:
        if self.options["before_each"]:
            self._shell(bench, "before_each")
        done = self._shell(bench, "command")
        failure = self.options["fail_regex"] and re.search(self.options["fail_regex"], _printed(done), re.MULTILINE)
        if failure:
            raise MitigationError(f"The command printed {failure.group()!r:.100}, which matches fail_regex.")
        return parse(self.options["metrics"], done)

    def _shell(self, bench: Bench, option: str) -> Finished:
        title = "The command" if option == "command" else f"The {option} command"
        return bench.run(["/bin/sh", "-c", self.options[option]], cwd=self.options["chdir"], title=title)


def parse(metrics: List[Dict[str, str]], done: Finished) -> Figures:
    figures = []
    for metric in metrics:
        if metric["name"] == WALL_TIME.name:
            figures.append((WALL_TIME, done.seconds))
            continue
        found = _by_regex(metric["regex"], done) if "regex" in metric else _by_path(metric["json"], done.stdout)
        if not re.fullmatch(_NUMBER, str(found).strip()):
            hint = " A comma may mark decimals or thousands: print the number without it." if "," in str(found) else ""
            raise MitigationError(
                f"The metric '{metric['name']}' is {found!r:.100}, which is not a plain number.{hint}"
            )
        figures.append((Metric(metric["name"], metric.get("unit", ""), metric["better"]), float(found)))
    return figures if WALL_TIME in dict(figures) else [*figures, (WALL_TIME, done.seconds)]


def _printed(done: Finished) -> str:
    """Both streams without colours, carriage returns or a byte order mark."""
    return re.sub(r"\r\n?", "\n", re.sub("\x1b\\[[0-9;]*[A-Za-z]|\ufeff", "", done.stderr + "\n" + done.stdout))


def _by_regex(pattern: str, done: Finished) -> str:
    printed = _printed(done)
    matches = [match for match in re.finditer(pattern, printed, re.MULTILINE) if match.group(1)]
    if not matches:
        raise MitigationError(f"Nothing that the command printed matches the regex '{pattern}'.")
    start, end = matches[-1].span(1)
    before, number, after = printed[max(0, start - 3) : start], printed[start:end], printed[end : end + 3]
    # A comma beside the group is taken for a separator only if the pattern has one too.
    mark = "[.]" if "," in pattern else "[.,]"
    if re.match(f"({mark}|[eE][-+]?)?[0-9]", after) or re.search(f"[0-9]({mark}|[eE][-+]?)?\\Z", before):
        raise MitigationError(
            f"The regex '{pattern}' takes only '{number}' out of {before + number + after!r}. "
            "Make its group cover the whole number, and print numbers without commas."
        )
    return number


def _by_path(path: str, output: str) -> Any:
    """The value at a dotted path, in the last JSON document that has it. Other lines may surround the documents."""
    keys = [key for key in re.split(r"[.\[\]]", path.lstrip("$")) if key]
    output = output.lstrip("\ufeff")
    found, end = [], 0
    for opening in re.finditer(r"^[ \t]*(?=[{\[])", output, re.MULTILINE):
        if opening.end() >= end:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                value, end = json.JSONDecoder().raw_decode(output, opening.end())
                found.append(_descend(value, keys))
    if not found:
        raise MitigationError(f"The command printed no JSON with '{path}' in it on its standard output.")
    return found[-1]


def _descend(value: Any, keys: List[str]) -> Any:
    if not keys:
        return value
    if isinstance(value, list):
        return _descend(value[int(keys[0])], keys[1:])
    # The longest key that is there, because a percentile's name has a dot in it.
    length = next((n for n in range(len(keys), 1, -1) if ".".join(keys[:n]) in value), 1)
    return _descend(value[".".join(keys[:length])], keys[length:])


WORKLOAD = Command
