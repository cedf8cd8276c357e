"""How `meta.model` names a fitted model.

The user writes "file:PATH". Once the file is read, the config says "file:PATH@DIGEST", and for a model that
was passed from Python, "fitted:CLASS@DIGEST". The digest is of the content, and alone says which model it is.
"""

import re

FILE, FITTED = "file:", "fitted:"
DIGEST_LENGTH = 12

_WITH_DIGEST = re.compile(rf"(?s)(?:{FILE}|{FITTED}).+@([0-9a-f]{{{DIGEST_LENGTH}}})")


def is_fitted(model: str) -> bool:
    return model.startswith(FILE) or digest_in(model) is not None


def digest_in(model: str) -> str | None:
    return match[1] if (match := _WITH_DIGEST.fullmatch(model)) else None


def path_in(model: str) -> str | None:
    if not model.startswith(FILE):
        return None
    return model.removeprefix(FILE).removesuffix(f"@{digest_in(model)}" if digest_in(model) else "")


def model_identity(model: str) -> str:
    """Equal for two values of `meta.model` if, and only if, they are the same model."""
    return digest_in(model) or model


def model_name(model: str) -> str:
    """A value of `meta.model` as rows and messages show it: without a file's folders."""
    return FILE + re.split(r"[/\\]", model.removeprefix(FILE))[-1] if model.startswith(FILE) else model
