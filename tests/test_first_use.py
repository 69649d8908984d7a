"""What a newcomer is told without asking, and what a stored file still says."""

import warnings

import pytest

import ppl_bayes as pb


def test_eliciting_a_regression_warns_when_it_narrows_the_intervals_by_half():
    stated = "y ~ x", {"x": [0, 1]}, {"Intercept": (-10, 10), "x": (-4, 4)}
    with pytest.warns(UserWarning, match="-4 to 4; the prior gives -1.4") as caught:
        pb.RegressionModel.elicit(*stated, half_width=(1, 12))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        pb.RegressionModel.elicit(*stated, half_width=(6, 12))
        pb.RegressionModel.elicit(*stated, half_width=(1, 12), coverage="at_least")
