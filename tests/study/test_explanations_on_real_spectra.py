"""The figures of docs/suggestions.md, on every ninth real quasar in CI."""

import pytest

from benchmarks.suggestions import FAULTS, UNTOUCHED, quasars, trials, without_bals
from benchmarks.suggestions_absorbers import completeness, decoy_purity, mock_purity
from qsoanalysis.study.explanations import explain
from qsoanalysis.study.explanations_models import line_models


@pytest.fixture(scope="module")
def analysis(real_study):
    return real_study.analysis()


@pytest.fixture(scope="module")
def chosen(real_spectra, count):
    others = [each for each in real_spectra.values() if each.facts.spectral_class != "QSO"]
    return quasars(real_spectra.values(), 0)[:: count(9, 1)] + others


@pytest.fixture(scope="module", params=["built-in lists", "published templates"])
def table(request, analysis, chosen, shared):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "published templates":
            built_in = line_models()
            patch.setenv("QSOVIZ_REFERENCE", str(shared / "reference"))
            assert len(line_models()) > len(built_in)
        return trials(analysis, chosen)


@pytest.mark.parametrize("kind", ["troughs", "wrong redshift", "star", "galaxy"])
def test_the_suggestion_is_right_for_90_percent(table, kind):
    assert table["right"][table["kind"] == kind].mean() >= 0.9


@pytest.mark.parametrize("kind", FAULTS)
def test_it_is_right_for_90_percent_of_the_faults_put_in_faultless_quasars(table, kind):
    assert table["right"][(table["kind"] == kind) & table["clean"]].mean() >= 0.9


def test_accepting_it_records_90_percent_of_absorbers_whatever_else_the_quasar_has(table):
    assert table["recorded"][table["kind"].str.endswith("absorber")].mean() >= 0.9


def test_under_5_percent_of_real_quasars_are_called_misclassified_or_wrong_in_redshift(table):
    untouched = table[table["kind"].str.startswith(UNTOUCHED)]
    assert (~untouched["right"]).groupby(untouched["kind"]).mean().max() < 0.05


def test_a_redshift_that_another_epoch_contradicts_is_corrected(analysis):
    sample, wrong = analysis.sample, "7750-58402-0178"
    other = sample[sample["object"] == sample.at[wrong, "object"]].drop(wrong)["z"].iloc[0]
    found = explain(analysis, wrong).suggestion
    assert found.tag == "wrong_redshift"
    assert found.z == pytest.approx(other, abs=0.02)


def test_the_absorber_search_is_complete_above_1_angstrom_and_pure(analysis, chosen, count):
    hosts = without_bals(analysis, quasars(chosen))
    assert completeness(hosts)[["1 to 2 Å", "2 to 3 Å"]].to_numpy().mean() >= 0.9
    assert decoy_purity(hosts)["purity"].item() >= 0.9
    assert mock_purity(count(100, 1000))["purity"].item() >= 0.9
