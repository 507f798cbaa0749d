# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads._suite.command import parse
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads.bench import Finished


def figure(output, stderr="", **source):
    return parse([{"name": "rate", "better": "higher", **source}], Finished(output, stderr, 2.5))[0][1]


def test_wall_time_is_always_there_and_is_primary_only_when_first():
    rate = {"name": "rate", "better": "higher", "regex": "(7)"}
    for metrics, order in [
        ([], ["wall_time"]),
        ([rate], ["rate", "wall_time"]),
        ([{"name": "wall_time"}, rate], ["wall_time", "rate"]),
    ]:
        assert [metric.name for metric, _ in parse(metrics, Finished("7", "", 2.5))] == order


@pytest.mark.parametrize(
    "output",
    [
        "rate: 12.5\n",
        "rate: 3\nrate: 12.5\n",
        "\ufeffrate: 12.5\r\n",
        "rate: \x1b[1;32m12.5\x1b[0m\n",
        "rate: 1\rrate: 12.5",
    ],
)
def test_a_regex_takes_its_last_match_whatever_the_terminal_dressing(output):
    assert figure(output, regex=r"^rate: ([0-9.]+)$") == 12.5


def test_a_regex_also_reads_standard_error_and_csv():
    assert figure("", "rate 1e3\n", regex=r"rate (\S+)") == 1000
    assert figure("get,12.5,30\n", regex=r"get,([0-9.]+),") == 12.5


@pytest.mark.parametrize(
    ("output", "regex"),
    [
        ("rate: 1,234 a second", r"rate: ([0-9.]+)"),
        ("1,234 orders", r"([0-9.]+) orders"),
        ("rate: 1,234", r"rate: (\S+)"),
        ("rate: 12.5", r"rate: (\d+)"),
        ("12.5 orders", r"(\d+) orders"),
        ("rate: 1.5e6", r"rate: ([0-9.]+)"),
        ("1.5e6 orders", r"([0-9.]+) orders"),
        ("1.5e-06 s", r"([0-9.]+) s"),
        ("rate 125 orders", r".*(\d+) orders"),
        ("rate: nan", r"rate: (\S+)"),
        ("nothing", r"rate: (\S+)"),
    ],
)
def test_part_of_a_number_is_never_taken_for_the_whole(output, regex):
    with pytest.raises(MitigationError):
        figure(output, regex=regex)


@pytest.mark.parametrize("path", ["runs.0.rate", "runs[0].rate", "$.runs[-1].rate", ".runs[0].rate"])
@pytest.mark.parametrize(
    "output",
    [
        '{"runs": [{"rate": 12.5}]}',
        '[INFO] starting\n{\r\n "runs": [\r\n  {"rate": "12.5"}\r\n ]\r\n}\r\nbye\n',
        '\ufeff{"runs": [{"rate": 1}]}\n{"runs": [{"rate": 12.5}]}\n{"done": true}\n',
    ],
)
def test_json_is_found_among_other_lines(path, output):
    assert figure(output, json=path) == 12.5


def test_a_json_key_may_hold_a_dot():
    assert figure('{"latency": {"99.9": 4, "99": 2}}', json="latency.99.9") == 4


@pytest.mark.parametrize(
    "output", ['{"rate": true}', '{"rate": null}', '{"rate": {}}', '{"other": 1}', '{"rate": 1', '{"rate": NaN}']
)
def test_json_without_a_number_is_an_error(output):
    with pytest.raises(MitigationError):
        figure(output, json="rate")
