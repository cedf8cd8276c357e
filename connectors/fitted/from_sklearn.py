"""scikit-learn's classifiers, and the steps of its pipelines."""

import math
from typing import Any

import numpy as np

from firsttouch.connectors.fitted.parts import Unsupported, is_a, joined
from firsttouch.engine.models.fitted_format import LEAF, Column, Linear, Nodes, Operation, Trees

_AVERAGED = ("DecisionTreeClassifier", "ForestClassifier", "BaggingClassifier")


def from_sklearn(model: Any) -> Linear | Trees:
    if is_a(model, "sklearn", *_AVERAGED):
        trees = _averaged(model, list(model.classes_).index(1), np.arange(model.n_features_in_), 1.0)
        return joined(trees, gives_log_odds=False, float32_inputs=True)
    if len(model.classes_) != 2:
        raise Unsupported("it has three classes; fit it on meta_label")
    if is_a(model, "sklearn", "LogisticRegression", "LogisticRegressionCV") or (
        is_a(model, "sklearn", "SGDClassifier") and model.loss == "log_loss"
    ):
        weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
        return Linear(weights[0].tolist(), float(np.ravel(model.intercept_)[0]))
    if is_a(model, "sklearn", "GradientBoostingClassifier"):
        return _gradient_boosting(model)
    if is_a(model, "sklearn", "HistGradientBoostingClassifier"):
        return _histogram_boosting(model)
    raise Unsupported(f"there is no plain form of {type(model).__name__}")


def _averaged(model: Any, win: int, columns: Any, share: float) -> list[Nodes]:
    """The trees of a model that has this share of the vote. `win` is the position of the winning class."""
    if not is_a(model, "sklearn", *_AVERAGED):
        raise Unsupported(f"it bags {type(model).__name__}, and not trees")
    if is_a(model, "sklearn", "DecisionTreeClassifier"):
        counts = model.tree_.value[:, 0]
        totals = counts.sum(axis=1)
        chances = counts[:, win] / np.where(totals > 0, totals, 1) if win >= 0 else 0 * totals
        return [_nodes(model.tree_, share * chances, columns)]
    members = model.estimators_
    subsets = getattr(model, "estimators_features_", [slice(None)] * len(members))
    trees = []
    for member, subset in zip(members, subsets, strict=True):
        # A member's classes are positions in its owner's, and its sample may lack some.
        own_win = list(member.classes_).index(win) if win in member.classes_ else -1
        trees += _averaged(member, own_win, columns[subset], share / len(members))
    return trees


def _nodes(tree: Any, outputs: Any, columns: Any) -> Nodes:
    is_leaf = tree.children_left == LEAF
    return Nodes(
        columns[np.where(is_leaf, 0, tree.feature)],
        tree.children_left,
        tree.children_right,
        np.where(is_leaf, outputs, tree.threshold),
        np.where(is_leaf, 0, tree.missing_go_to_left != 0),
    )


def _gradient_boosting(model: Any) -> Trees:
    if model.init not in (None, "zero"):
        raise Unsupported("it starts from another model, its init")
    scale = 2.0 if model.loss == "exponential" else 1.0
    prior = 0.5 if model.init == "zero" else model.init_.class_prior_[1]
    columns = np.arange(model.n_features_in_)
    trees = [
        _nodes(member.tree_, model.learning_rate * member.tree_.value[:, 0, 0], columns)
        for member in model.estimators_[:, 0]
    ]
    return joined(trees, start=math.log(prior / (1 - prior)) / scale, scale=scale, float32_inputs=True)


def _histogram_boosting(model: Any) -> Trees:
    """scikit-learn has no public way to these trees. If it changes them, the check on probe rows says so."""
    if model.is_categorical_ is not None:
        raise Unsupported("it has categorical features")
    trees = []
    for [predictor] in model._predictors:
        nodes = predictor.nodes
        left = np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.int64))
        value = np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"])
        trees.append(Nodes(nodes["feature_idx"], left, nodes["right"], value, nodes["missing_go_to_left"]))
    return joined(trees, start=model._baseline_prediction.item())


def transformed(step: Any, columns: list[Column]) -> list[Column]:
    """The columns that a pipeline's step makes of these, with its arithmetic in its own order."""
    if step is None or step == "passthrough":
        return columns
    if is_a(step, "sklearn", "Pipeline"):
        for _, inner in step.steps:
            columns = transformed(inner, columns)
        return columns
    if is_a(step, "sklearn", "StandardScaler"):
        centred = _with_step(columns, "subtract", step.mean_ if step.with_mean else None)
        return _with_step(centred, "divide", step.scale_)
    if is_a(step, "sklearn", "RobustScaler"):
        return _with_step(_with_step(columns, "subtract", step.center_), "divide", step.scale_)
    if is_a(step, "sklearn", "MaxAbsScaler"):
        return _clipped(step, _with_step(columns, "divide", step.scale_), -1, 1)
    if is_a(step, "sklearn", "MinMaxScaler"):
        return _clipped(
            step,
            _with_step(_with_step(columns, "multiply", step.scale_), "add", step.min_),
            *step.feature_range,
        )
    if is_a(step, "sklearn", "SimpleImputer"):
        return _imputed(step, columns)
    if is_a(step, "sklearn", "SelectorMixin"):
        return [columns[position] for position in step.get_support(indices=True)]
    if is_a(step, "sklearn", "ColumnTransformer") and not step.transformer_weights:
        return [
            column
            for name, inner, _ in step.transformers_
            if inner != "drop" and (chosen := step._transformer_to_input_indices[name])
            for column in transformed(inner, [columns[position] for position in chosen])
        ]
    if is_a(step, "sklearn", "FunctionTransformer") and step.func is None:
        return columns
    # imbalanced-learn's samplers act only while fitting.
    if hasattr(step, "fit_resample"):
        return columns
    raise Unsupported(f"there is no plain form of its step {type(step).__name__}")


def _with_step(columns: list[Column], operation: Operation, numbers: Any) -> list[Column]:
    if numbers is None:
        return columns
    each = np.broadcast_to(numbers, len(columns)).astype(float).tolist()
    return [
        Column(one.feature, (*one.steps, (operation, number)))
        for one, number in zip(columns, each, strict=True)
    ]


def _clipped(scaler: Any, columns: list[Column], least: float, most: float) -> list[Column]:
    return (
        _with_step(_with_step(columns, "at_least", least), "at_most", most)
        if getattr(scaler, "clip", False)
        else columns
    )


def _imputed(imputer: Any, columns: list[Column]) -> list[Column]:
    if not (isinstance(imputer.missing_values, float) and math.isnan(imputer.missing_values)):
        raise Unsupported(f"its imputer takes {imputer.missing_values} as missing")
    fills = imputer.statistics_.astype(getattr(imputer, "_fill_dtype", float)).astype(float)
    # It drops a column of which it saw no value.
    filled = [
        one
        for one, fill in zip(_with_step(columns, "fill", fills), fills, strict=True)
        if not math.isnan(fill)
    ]
    marked = imputer.indicator_.features_ if imputer.add_indicator else ()
    return filled + _with_step([columns[position] for position in marked], "is_missing", 0.0)
