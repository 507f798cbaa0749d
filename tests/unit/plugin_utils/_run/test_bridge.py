# SPDX-License-Identifier: GPL-3.0-or-later
import contextlib
import signal
import time
from unittest import mock

import pytest
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.bridge.action import Bridge
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.context import CutShort, NoAnswer, Unreachable


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (AnsibleError("Missing sudo password"), NoAnswer, "needs root.*--ask-become-pass"),
        ({"failed": True, "module_stderr": "/bin/sh: 1: sudo: not found"}, NoAnswer, "needs root"),
        (AnsibleConnectionFailure("Connection refused"), Unreachable, "^Connection refused$"),
    ],
)
def test_no_root_is_told_apart_from_no_connection(answer, error, message):
    action = mock.Mock()
    action._execute_module.side_effect = [answer]
    with pytest.raises(NoAnswer, match=message) as raised:
        Bridge(action, {}).execute("ping", {})
    assert type(raised.value) is error


def test_a_crashed_module_is_named_with_its_exception():
    action = mock.Mock()
    action._execute_module.return_value = {"failed": True, "exception": mock.Mock(**{"event.msg": "list is empty"})}
    assert Bridge(action, {}).execute("ping", {})["msg"] == "ping crashed, which is a bug: list is empty"


def test_a_step_that_hangs_is_cut_short_even_if_it_catches_errors():
    action = mock.Mock()
    with pytest.raises(CutShort, match="no answer within 1 s") as raised, Bridge(action, {}).as_task(1):  # noqa: SIM117
        with contextlib.suppress(Exception):
            time.sleep(30)
    assert raised.value.is_silence and action._connection.reset.called


def test_a_step_that_crashes_leaves_the_connection_fit_for_the_next():
    action = mock.Mock(**{"cleanup.side_effect": AnsibleConnectionFailure("gone")})
    with pytest.raises(CutShort, match=r"a bug: KeyError\('line'\)") as raised, Bridge(action, {}).as_task(60):
        raise KeyError("line")
    assert not raised.value.is_silence and signal.alarm(0) == 0
    assert action._connection.close.called and action._connection._shell.tmpdir is None
