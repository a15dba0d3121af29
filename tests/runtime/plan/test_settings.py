"""A parameter can be set by its bare name, as messages spell it."""

import pytest

from corrflow.runtime import InputError

GRAPH = """
variables: {both: false}
blocks:
  source: {type: constant_source, value: 1, length: 2}
  first: {type: gain}
  second: {type: gain, enabled: both}
connections: [source -> first, source -> second]
"""


def test_the_one_block_that_runs_and_has_the_parameter_gets_it(load):
    assert load(GRAPH).run({"gain": "2 * 3"})["first"].tolist() == [6, 6]


def test_among_several_blocks_the_choices_are_named(load):
    with pytest.raises(InputError, match=r"Set one of: first\.gain, second\.gain\.$"):
        load(GRAPH).run({"gain": 2, "both": True})


def test_a_name_that_nothing_has_is_refused(load):
    with pytest.raises(InputError, match=r"has no variable 'bot'\. Did you mean 'both'"):
        load(GRAPH).run({"bot": 2})
