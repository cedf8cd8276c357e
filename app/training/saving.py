"""`ft.save_model`."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from firsttouch.connectors.fitted.convert import to_plain
from firsttouch.connectors.fitted.original import Original
from firsttouch.connectors.fitted.parts import Unsupported
from firsttouch.connectors.storage.disk import ensure_folder, explain_os_errors, write_durably
from firsttouch.engine.errors import ConfigError
from firsttouch.engine.models.fitted import FittedModel
from firsttouch.training.dataset import TrainingSet


def save_model(
    model: Any,
    path: str | os.PathLike[str],
    *,
    trained_on: TrainingSet | pd.DataFrame | None = None,
    trained_until: str | date | np.datetime64 | None = None,
    features: Sequence[str] | None = None,
) -> FittedModel:
    """Writes a fitted scikit-learn, LightGBM or XGBoost classifier as data, for `meta.model = "file:PATH"`.

    `trained_on` is the training set, or the rows of its `labels` or `spans` that the model saw. The file
    records when the last of them became known; `trained_until` gives that time directly. `features` names
    the columns of a model that was fitted without names. What it returns can be passed as `model=`.

    >>> import firsttouch as ft, tempfile
    >>> from firsttouch.replay_data import SAMPLE
    >>> from sklearn.linear_model import LogisticRegression
    >>> data = ft.training_set(ft.replay(SAMPLE))
    >>> fitted = LogisticRegression().fit(data.X[["side", "return_5"]], data.y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(fitted, f"{folder}/model.ftm", trained_on=data).features
    ['side', 'return_5']
    """
    original = Original(model, features)
    try:
        plain = to_plain(original, _last_known(trained_on, trained_until))
    except Unsupported as error:
        raise ConfigError(
            f"model: this {original.kind} cannot be saved as data: {error}. Trees, forests, boosted trees "
            "and logistic regressions can, also behind scalers and imputers. "
            "ft.replay(model=...) takes any classifier with predict_proba"
        ) from None
    target = Path(path).expanduser()
    # A worker that starts meanwhile reads the old file or the new, and never a part.
    partial = target.parent / f".{target.name}.{os.getpid()}.partial"
    with explain_os_errors("write the model", target), ensure_folder(target.parent):
        try:
            write_durably(partial, plain.data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    return plain


def _last_known(trained_on: object, trained_until: Any) -> int | None:
    if trained_on is not None:
        if trained_until is not None:
            raise ConfigError("trained_until: give this or trained_on, not both")
        rows = trained_on.spans if isinstance(trained_on, TrainingSet) else trained_on
        times = rows.get("resolved_ts", rows.get("end")) if isinstance(rows, pd.DataFrame) else None
        if times is None or not pd.api.types.is_datetime64_any_dtype(times) or times.isna().all():
            raise ConfigError(
                "trained_on: expected a training set, or rows of its labels or spans, such as "
                "data.labels.loc[X.index]"
            )
        trained_until = times.max()
    if trained_until is None:
        return None
    try:
        if not isinstance(trained_until, str | date | np.datetime64) or pd.isna(
            time := pd.Timestamp(trained_until)
        ):
            raise ValueError
        return time.as_unit("ns").value
    except (ValueError, OverflowError):
        raise ConfigError(
            f'trained_until = {trained_until!r:.60}: expected a time, such as "2024-06-28 16:00-04:00"'
        ) from None
