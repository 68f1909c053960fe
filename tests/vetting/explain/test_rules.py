"""Each kind of evidence, planted in a mock, gives its tag and says what was planted."""

import math
import re

import numpy as np
import pytest

from benchmarks.suggestions_faults import Planted, with_absorber
from qsoanalysis.fitting.builtin import builtin_models
from qsoanalysis.lines.settings import CIVSettings, TroughSettings
from qsoanalysis.prepare.calibrate import calibrate
from qsoanalysis.prepare.settings import CalibrationSettings
from qsoanalysis.simulate.mocks import mock
from qsoanalysis.simulate.settings import Population
from qsoanalysis.vetting.explain.confusions import LINE_CONFUSIONS
from qsoanalysis.vetting.explain.evidence import Evidence
from qsoanalysis.vetting.explain.nearest import no_comparison
from qsoanalysis.vetting.explain.rules import suggest
from tests.mocks import toy


def suggested(spectrum):
    calibrated, alone = (
        calibrate(spectrum, CalibrationSettings()),
        no_comparison(spectrum.flux.size),
    )
    return suggest(Evidence(calibrated, alone, builtin_models(), TroughSettings(), CIVSettings()))


def made(z=2.0, **planted):
    population = Population(z_range=(z, z + 0.01), sn_range=(15, 16), planted=planted, legacy=0)
    return mock(0, 1, population).spectrum


def with_system(spectrum, ion, z, width):
    return with_absorber(spectrum, Planted(ion, z, width), np.random.default_rng(0))


def rest(spectrum):
    return spectrum.wavelength / (1 + spectrum.z)


def number_after(words, text):
    return float(re.search(re.escape(words) + r" (-?[\d,.]*\d)", text)[1].replace(",", ""))


@pytest.mark.parametrize("z", [0.3, 1.0, 2.0, 3.5])
def test_an_ordinary_quasar_is_left_as_it_is(z):
    found = suggested(made(z))
    assert (found.tag, found.z, found.masks, found.also) == ("ordinary", None, (), ())


@pytest.mark.parametrize("confusion", LINE_CONFUSIONS, ids=lambda each: each.label)
def test_a_line_confusion_is_named_and_its_key_undoes_it(confusion):
    quasar = made(2.2)
    mistaken = (1 + quasar.z) / (1 + confusion.redshift(0)) - 1
    assert confusion.redshift(mistaken) == pytest.approx(quasar.z)
    found = suggested(quasar.with_facts(z=mistaken))
    assert found.tag == "wrong_redshift"
    assert found.z == pytest.approx(quasar.z, abs=0.01)
    assert f"{confusion.line} was taken for {confusion.taken_for}" in found.evidence


def test_c_iv_taken_for_lyman_alpha_means_a_lower_redshift():
    assert LINE_CONFUSIONS[0].label == "C IV taken for Lyα"
    assert LINE_CONFUSIONS[0].redshift(2.374) == pytest.approx(1.648, abs=1e-3)


def test_a_quasar_without_a_redshift_is_given_one():
    assert suggested(made().with_facts(z=math.nan)).z == pytest.approx(made().z, abs=0.01)


@pytest.mark.parametrize("kind", ["star", "galaxy"])
def test_accepting_a_misclassification_records_the_true_class(kind):
    verdict = suggested(made(**{kind: 1})).verdict("x", "Ada")
    assert (verdict.tags, verdict.true_class, verdict.z) == (("misclassified",), kind.upper(), None)


def test_a_bare_continuum_is_a_star_unless_it_is_noisy_or_lies_behind_an_absorber():
    assert suggested(toy(sn=15, lines=[])).tag == "misclassified"
    assert suggested(toy(sn=0.3, lines=[])).tag == "unsure"
    distant = suggested(with_system(toy(sn=15, lines=[]), "Mg II", 1.1, 1.2))
    assert (distant.tag, distant.also) == ("peculiar", ("nal",))
    assert "weak" in distant.evidence


def test_absorbers_of_both_kinds_are_named_tagged_and_masked():
    quasar = made()
    found = suggested(with_system(with_system(quasar, "Mg II", 1.507, 2.5), "C IV", quasar.z, 1.0))
    assert re.search(r"Mg II.*Fe II.* at z = 1\.507.*C IV", found.evidence)
    verdict = found.verdict("x", "Ada")
    assert (found.tag, verdict.tags) == ("nal", ("intrinsic_absorber", "nal"))
    assert {each.ion for each in verdict.absorbers} == {"Mg II", "C IV"}
    for line in (2796.35 * 2.507, 2600.17 * 2.507, 1550.78 * (1 + quasar.z)):
        assert any(low < line < high for low, high in verdict.masks)


@pytest.mark.parametrize(
    ("z", "ion", "line", "slow", "fast"),
    [
        (2.0, "C IV", 1549.06, 8000, 13_000),
        (2.4, "C IV", 1549.06, 35_000, 39_000),
        (1.0, "Mg II", 2799.5, 2000, 6000),
    ],
)
def test_a_trough_is_found_at_its_velocities(z, ion, line, slow, fast):
    quasar = made(z)
    velocity = 299_792.458 * (1 - rest(quasar) / line)
    found = suggested(quasar.scaled(1 - 0.6 * ((velocity > slow) & (velocity < fast))))
    assert found.tag == "bal"
    assert ion in found.evidence
    assert number_after("from", found.evidence) == pytest.approx(slow, abs=700)
    assert number_after(" to", found.evidence) == pytest.approx(fast, abs=700)


@pytest.mark.parametrize(("survey", "junction"), [("sdss", (5800, 6100)), ("desi", (7470, 7720))])
def test_a_step_is_a_fault_where_the_arms_meet(survey, junction):
    quasar = made(1.4).with_facts(survey=survey)
    found = suggested(quasar.scaled(np.interp(quasar.wavelength, junction, (1, 0.6))))
    assert found.tag == "calibration"
    assert number_after("falls by", found.evidence) == pytest.approx(40, abs=8)


def test_reddening_is_measured():
    quasar = made()
    found = suggested(quasar.scaled(10 ** (-0.4 * 0.25 * 2.9 * (rest(quasar) / 5500) ** -1.2)))
    assert found.tag == "peculiar"
    assert number_after("E(B−V) ≈", found.evidence) == pytest.approx(0.25, abs=0.06)


def test_a_break_is_placed():
    quasar = made()
    found = suggested(quasar.scaled(np.minimum(rest(quasar) / 1800, 1) ** 2.8))
    assert found.tag == "peculiar"
    assert number_after("breaks near", found.evidence) == pytest.approx(1800, abs=200)
