# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils import _cmdline as cmdline
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from hypothesis import given
from hypothesis import strategies as st

LINES = st.text(alphabet='ab_-=" \t\n\u00a0', max_size=30)
TOKENS = st.from_regex(r"[abc][ab_-]{0,2}(=[xy,]{0,2})?", fullmatch=True)
TOKEN_LISTS = st.lists(TOKENS, max_size=6)


def split_like_the_kernel(line):
    tokens, quoted = [""], False
    for character in line:
        quoted ^= character == '"'
        if character in " \t\n" and not quoted:
            tokens.append("")
        else:
            tokens[-1] += character
    return [token for token in tokens if token]


@given(LINES)
def test_split_agrees_with_a_character_scan(line):
    assert cmdline.split(line) == split_like_the_kernel(line)


@given(LINES)
def test_an_empty_edit_keeps_every_token(line):
    assert cmdline.split(cmdline.edit(line)) == cmdline.split(line)


@given(TOKEN_LISTS, TOKEN_LISTS, TOKEN_LISTS)
def test_adding_is_idempotent_and_leaves_init_alone(kernel, init, added):
    edited = cmdline.edit(" ".join([*kernel, "--", *init]), added)
    assert all(cmdline.contains(edited, token) for token in added)
    assert cmdline.kernel_tokens(edited)[: len(kernel)] == kernel
    assert cmdline.partition(edited)[1] == ["--", *init]
    assert cmdline.edit(edited, added) == edited


@given(LINES, TOKENS)
def test_an_added_token_reaches_the_kernel_or_is_refused(line, token):
    try:
        edited = cmdline.edit(line, [token])
    except MitigationError:
        assert line.count('"') % 2
    else:
        assert cmdline.contains(edited, token)


@given(TOKEN_LISTS, TOKENS)
def test_dropping_removes_only_what_was_named(tokens, unwanted):
    edited = cmdline.edit(" ".join(tokens), drop=lambda token: cmdline.same(token, unwanted))
    assert not cmdline.contains(edited, unwanted)
    assert edited.split() == [token for token in tokens if not cmdline.same(token, unwanted)]


def test_dashes_matter_in_values_only():
    assert cmdline.same("kvm-intel.ept=0", 'kvm_intel.ept="0"')
    assert not cmdline.same("a=safe-ret", "a=safe_ret")
    assert not cmdline.same("a", "a=")


@pytest.mark.parametrize("token", ["a;b", "a=$(b)", "a b", "a\n", 'a="b"', "-a", "=a", "", "é"])
def test_unsafe_tokens_are_refused(token):
    with pytest.raises(MitigationError):
        cmdline.require_safe(token)
