"""The `logistic` meta-model as a river classifier. The engine uses `Blend`, and so need not import river."""

from firsttouch.engine.models.blend import Blend
from firsttouch.engine.models.learner import Learner


class Logistic(Blend, Learner):
    """For river's own tools."""
