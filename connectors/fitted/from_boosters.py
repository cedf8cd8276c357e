"""LightGBM's and XGBoost's trees, from each library's own description of them."""

import json
from typing import Any

import numpy as np

from firsttouch.connectors.fitted.parts import Unsupported, is_a, joined
from firsttouch.engine.models.fitted import LIGHTGBM_ZERO
from firsttouch.engine.models.fitted_format import LEAF, MISSING_GOES_LEFT, ZERO_IS_MISSING, Nodes, Trees


def from_lightgbm(model: Any) -> Trees:
    # Like `predict`, this stops at the best iteration.
    dump = getattr(model, "booster_", model).dump_model()
    objective, *options = dump.get("objective", "custom").split()
    if objective not in ("binary", "cross_entropy"):
        raise Unsupported(f"its objective is {objective}, not binary")
    scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    trees = [_lightgbm_tree(tree["tree_structure"]) for tree in dump["tree_info"]]
    return joined(trees, scale=scale / len(trees) if dump["average_output"] else scale)


def _lightgbm_tree(root: dict[str, Any]) -> Nodes:
    nodes, rows = [root], []
    for node in nodes:
        if "leaf_coeff" in node:
            raise Unsupported("its trees have linear leaves")
        if "leaf_value" in node:
            rows.append((0, LEAF, LEAF, node["leaf_value"], 0))
            continue
        if node["decision_type"] != "<=":
            raise Unsupported("it has categorical features")
        threshold, missing_type = node["threshold"], node["missing_type"]
        # With no missing type, NaN counts as 0.
        goes_left = threshold >= 0 if missing_type == "None" else node["default_left"]
        missing = MISSING_GOES_LEFT * goes_left + ZERO_IS_MISSING * (missing_type == "Zero")
        if threshold == -LIGHTGBM_ZERO:
            threshold = np.nextafter(threshold, -1)
        rows.append((node["split_feature"], len(nodes), len(nodes) + 1, threshold, missing))
        nodes += [node["left_child"], node["right_child"]]
    return Nodes(*map(np.array, zip(*rows, strict=True)))


def from_xgboost(model: Any) -> Trees:
    booster = model
    # A classifier stops at the best iteration, and a Booster's `predict` does not.
    if not is_a(model, "xgboost", "Booster"):
        if model.missing is not None and not np.isnan(model.missing):
            raise Unsupported(f"it takes {model.missing} as missing")
        booster = model.get_booster()
        if (best := booster.attr("best_iteration")) is not None and model.booster != "gblinear":
            booster = booster[: int(best) + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    if (objective := learner["objective"]["name"]) not in ("binary:logistic", "reg:logistic"):
        raise Unsupported(f"its objective is {objective}, not binary:logistic")
    boosted = learner["gradient_booster"]
    if boosted["name"] == "gblinear":
        raise Unsupported("its booster is gblinear")
    trees = boosted.get("gbtree", boosted)["model"]["trees"]
    weights = boosted.get("weight_drop") or [1.0] * len(trees)
    base = np.float32(learner["learner_model_param"]["base_score"].strip("[]"))
    return joined(
        [_xgboost_tree(tree, weight) for tree, weight in zip(trees, weights, strict=True)],
        start=float(np.float32(-np.log(float(1 / base - 1)))),
        float32_inputs=True,
        float32_sum=True,
    )


def _xgboost_tree(tree: dict[str, Any], weight: float) -> Nodes:
    if any(tree.get("split_type", ())):
        raise Unsupported("it has categorical features")
    left, value = np.array(tree["left_children"]), np.array(tree["split_conditions"], np.float32)
    # XGBoost goes left below the threshold, and not at it.
    value = np.where(left == LEAF, value * np.float32(weight), np.nextafter(value, np.float32(-np.inf)))
    column = np.where(left == LEAF, 0, tree["split_indices"])
    return Nodes(column, left, np.array(tree["right_children"]), value, np.array(tree["default_left"]))
