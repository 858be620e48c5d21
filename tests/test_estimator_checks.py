import inspect

import pytest
from numpydoc.docscrape import NumpyDocString
from sklearn.linear_model import Ridge
from sklearn.utils import estimator_checks as checks

import skfuzzyrec
from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    LagEmbedding,
    NARXEmbedding,
    NARXRegressor,
    SVRNeuroFuzzyRegressor,
    control,
    datasets,
    diagnostics,
    inspection,
    kernels,
    plotting,
    streaming,
    uncertainty,
)

# The checks' X does not hold their y, so the output column is named.
EMBEDDINGS = [LagEmbedding(), NARXEmbedding(output=0), NARXEmbedding(output=0, fill="estimate")]
ESTIMATORS = [
    SVRNeuroFuzzyRegressor(),
    AdaptiveSlopeMLPRegressor(),
    NARXRegressor(output=0),
    NARXRegressor(Ridge(), output=0),
    *EMBEDDINGS,
]


def expected_failures(estimator):
    failures = {}
    if hasattr(estimator, "time"):
        failures["check_methods_sample_order_invariance"] = "rows are samples in time order"
        failures["check_methods_subset_invariance"] = "a row's history is the rows before it"
    if hasattr(estimator, "horizon"):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "a repeated row is another sample in time, which changes the lags after it"
        )
    return failures


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("embedding", EMBEDDINGS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_feature_names_and_set_output(embedding, check):
    check(type(embedding).__name__, embedding)


MODULES = (
    skfuzzyrec,
    control,
    datasets,
    diagnostics,
    inspection,
    kernels,
    plotting,
    streaming,
    uncertainty,
)


@pytest.mark.parametrize("public", [getattr(m, name) for m in MODULES for name in m.__all__])
def test_docstring_matches_signature_and_has_an_example(public):
    doc = NumpyDocString(inspect.getdoc(public))
    assert doc["Examples"]
    documented = [name for entry in doc["Parameters"] for name in entry.name.split(", ")]
    if documented or inspect.isfunction(public):
        assert documented == list(inspect.signature(public).parameters)
