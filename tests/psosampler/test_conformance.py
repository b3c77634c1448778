"""Optuna's own test cases for samplers, with default arguments."""

import pytest
from optuna.testing import pytest_samplers as cases

from psosampler import PSOSampler


class TestGuided(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return PSOSampler


class TestClassic(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.SingleOnlySamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return PSOSampler.classic
