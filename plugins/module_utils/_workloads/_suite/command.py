# SPDX-License-Identifier: GPL-3.0-or-later
"""The user's own command, measured by its wall time or by figures that it prints."""

import contextlib
import os
import re
from typing import Any, Dict, List, Mapping, Optional

from ..._convert import Invalid, one_of, text
from ..._errors import MitigationError
from ..bench import SHELL, Bench, require_success
from ..foresight import is_valid_shell, missing_program
from ..options import Option, absolute_path, account_name, checked, duration, matching, option_table
from ..printed_figures import Printed, by_path, by_regex, scale_of
from ..transcript import Transcript
from ..workload import Figures, Metric, Seconds, Workload

WALL_TIME = Metric("wall_time", "s", "lower")
_DEFAULT_TIMEOUT = 600.0
_CONTEXT = 200


def _regex(value: Any) -> str:
    try:
        groups = re.compile(text(value)).groups
    except re.error as error:
        raise Invalid(f"a regular expression ({error})", value) from None
    if groups != 1:
        raise Invalid("a regular expression with one group around the number, such as 'rate: ([0-9.]+)'", value)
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
        raise Invalid("a list of metrics with different names", value)
    return metrics


def _environment(value: Any) -> Dict[str, str]:
    if not isinstance(value, Mapping) or not all(
        re.fullmatch(r"[A-Za-z_]\w*", str(name))
        and isinstance(item, (str, int, float))
        and not isinstance(item, bool)
        and "\0" not in str(item)
        for name, item in value.items()
    ):
        raise Invalid("a mapping of variable names to text or numbers (put true, false, on and off in quotes)", value)
    return {"".join(name): "".join(str(item)) for name, item in value.items()}


class Command(Workload):
    tool = ""  # Commands have nothing in common, so each has a vote of its own.
    category = "application"
    accepts = option_table(
        command=Option(text, private=True),
        metrics=Option(_metrics, []),
        setup=Option(text, private=True),
        before_each=Option(text, private=True),
        fail_regex=Option(text),
        user=Option(account_name),
        chdir=Option(absolute_path),
        environment=Option(_environment, {}, private=True),
        expected_seconds=Option(duration),
    )

    def check(self) -> None:
        if not self.options["command"]:
            raise MitigationError("The workload 'command' needs the option command, such as: command: ./my-benchmark")
        try:
            re.compile(self.options["fail_regex"] or "")
        except re.error as error:
            raise MitigationError(f"The option 'fail_regex' is not a regular expression: {error}.") from None

    def usual_seconds(self) -> Seconds:
        return Seconds(timed=self.options["expected_seconds"] or self.seconds)

    def run_limit(self) -> float:
        return float(self.options["timeout"] or max(_DEFAULT_TIMEOUT, 3 * self.usual_seconds().timed))

    def setup_limit(self) -> float:
        return max(_DEFAULT_TIMEOUT, self.run_limit()) if self.options["setup"] else super().setup_limit()

    def secrets(self) -> List[str]:
        return list(self.options["environment"].values())

    def scripts(self) -> List[str]:
        return [self.options[name] for name in ("command", "setup", "before_each") if self.options[name]]

    def foresee(self) -> Optional[str]:
        scripts = [name for name in ("setup", "before_each", "command") if self.options[name]]
        for name in scripts:
            if not is_valid_shell(self.options[name]):
                return f"Its option {name} is not valid for {SHELL[0]}. Check its quotes and brackets."
        folder = self.options["chdir"]
        if folder and not os.path.isdir(folder):
            return f"Its option chdir names {folder}, which is not a folder here."
        # Only the first, which may build or install what the others run.
        program = missing_program(self.options[scripts[0]], folder, dict(os.environ, **self.options["environment"]))
        if not program:
            return None
        remedy = "Correct it" if folder or not program.startswith(".") else "Give its whole path, or the option chdir"
        return f"Its option {scripts[0]} starts with {program}, which is missing or not executable here. {remedy}."

    def version(self, bench: Bench) -> str:
        return ""

    def prepare(self, bench: Bench) -> None:
        self._units: Dict[str, str] = {}
        bench.environment = dict(os.environ, LC_ALL="C", TMPDIR=bench.folder)
        if bench.account:
            name = bench.account.pw_name
            bench.environment.update(HOME=bench.account.pw_dir, USER=name, LOGNAME=name)
        bench.environment.update(SPECFLEET_SCRATCH=bench.folder, SPECFLEET_SECONDS=f"{self.seconds:g}")
        bench.environment.update(self.options["environment"])
        if self.options["setup"]:
            # With its output in a log, a server that it leaves in the background can go on printing.
            process = bench.start([*SHELL, self.options["setup"]], cwd=self.options["chdir"])
            require_success("The setup command", process.wait())

    def run(self, bench: Bench) -> Figures:
        if self.options["before_each"]:
            self._shell(bench, "before_each", None)
        with contextlib.closing(Transcript(bench.scratch)) as transcript:
            is_searched = self.options["fail_regex"] or any("better" in metric for metric in self.options["metrics"])
            seconds = self._shell(bench, "command", transcript if is_searched else None)
            for match in transcript.matches(self.options["fail_regex"]) if self.options["fail_regex"] else ():
                around = match.string[max(0, match.start() - _CONTEXT) : match.end() + _CONTEXT]
                bench.point_out("where fail_regex matches", around)
                raise MitigationError("The command printed something that matches fail_regex.")
            return parse(self.options["metrics"], transcript, seconds, self._units)

    def _shell(self, bench: Bench, option: str, transcript: Optional[Transcript]) -> float:
        title = "The command" if option == "command" else f"The {option} command"
        argv = [*SHELL, self.options[option]]
        return bench.run(argv, cwd=self.options["chdir"], title=title, verbose=True, transcript=transcript).seconds


def parse(metrics: List[Dict[str, Any]], transcript: Transcript, seconds: float, units: Dict[str, str]) -> Figures:
    """`units` remembers the unit in which each metric was first printed."""
    figures = []
    for metric in metrics:
        name = metric["name"]
        if name == WALL_TIME.name:
            figures.append((WALL_TIME, seconds))
            continue
        if "regex" in metric:
            printed = by_regex(name, metric["regex"], transcript)
        else:
            printed = by_path(name, metric["json"], transcript)
        _require_one_scale(metric, printed, units)
        # Figures are compared only within a unit, so naming it also keeps apart boots that print different ones.
        figures.append((Metric(name, metric.get("unit", units[name]), metric["better"]), printed.value))
    return figures if WALL_TIME in dict(figures) else [*figures, (WALL_TIME, seconds)]


def _require_one_scale(metric: Dict[str, str], printed: Printed, units: Dict[str, str]) -> None:
    scale, declared = scale_of(printed.unit), scale_of(metric.get("unit", ""))
    remedy = "Make the command print it in one unit, such as in JSON."
    if scale_of(units.setdefault(metric["name"], printed.unit)) != scale:
        raise MitigationError(f"The unit of the metric '{metric['name']}' changed between repetitions. {remedy}")
    if None not in (scale, declared) and scale != declared:
        raise MitigationError(
            f"The command printed the metric '{metric['name']}' in another unit than its {metric['unit']}. {remedy}"
        )
