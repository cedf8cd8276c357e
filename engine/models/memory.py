"""Owns every symbol's and pool's models: the objects that run in Python, and the records that `meta` uses."""

from typing import NamedTuple

from firsttouch.engine.config.durations import ALWAYS
from firsttouch.engine.config.extensions import UserObjects
from firsttouch.engine.kernel.memory import Memory, grown
from firsttouch.engine.models import calibration, gate, meta, sizing
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.fitted_scorer import require_features
from firsttouch.engine.models.model_set import ModelSet, new_scorer
from firsttouch.engine.models.scorer import Scorer
from firsttouch.engine.operators.record import Record


class MetaModel(NamedTuple):
    """A classifier, and the index of the symbol whose LABELLER holds the rest of the model."""

    scorer: Scorer
    owner: int


class ModelMemory:
    """A symbol gets its models at its first signal. Keep no record across `grow`, which moves the arrays."""

    def __init__(self, memory: Memory, own: UserObjects) -> None:
        self._memory = memory
        self._own = own
        self.sets: dict[int, ModelSet] = {}
        self.pools: dict[str, MetaModel] = {}
        self.labellers = meta.LABELLER.zeros(0)
        self.predictions = meta.PREDICTION.zeros(0)
        require_features(memory.config, own, memory.templates.features_of)
        # One set of each kind is built at once, so that a bad model shows, and river loads, before any tick.
        overrides = {name: memory.config.for_symbol(name) for name in memory.config.symbols}
        one_of_each = {(settings.meta, settings.primary.kind): name for name, settings in overrides.items()}
        self._trial_sets = [
            self._new_set(symbol, self._new_scorer(symbol)) for symbol in ("", *one_of_each.values())
        ]
        self.has_models = any(models.scorer or models.online for models in self._trial_sets)

    def grow(self) -> None:
        """Makes sure of a record for each of the loop's symbols and signal rows."""
        self.labellers = grown(self.labellers, len(self._memory.indexes))
        self.predictions = grown(self.predictions, len(self._memory.arrays.signals))

    def set_of(self, index: int) -> ModelSet:
        if index not in self.sets:
            symbol, model = self._memory.names[index], self.meta_model_for(index)
            self.sets[index] = models = self._new_set(symbol, model and model.scorer)
            if model:
                labeller, settings = self.labellers[index], self._memory.config.for_symbol(symbol)
                labeller["has_model"], labeller["owner"] = True, model.owner
                labeller["is_gated"] = settings.meta.gate
                labeller["trained_until"] = ALWAYS if models.trained_until is None else models.trained_until
                sizing.configure(labeller["sizer"], settings, is_pooled=self.pool_of(index) is not None)
        return self.sets[index]

    def meta_model_for(self, index: int) -> MetaModel | None:
        """The symbol's pool's, or a new one of its own."""
        self.grow()
        if (pool := self.pool_of(index)) in self.pools:
            return self.pools[pool]
        if (scorer := self._new_scorer(self._memory.names[index])) is None:
            return None
        calibration.start(self.record_of(index)["calibration"])
        gate.start(self.record_of(index)["gate"], is_pooled=pool is not None)
        if pool is not None:
            self.pools[pool] = MetaModel(scorer, index)
        return MetaModel(scorer, index)

    def record_of(self, owner: int) -> Record:
        return self.labellers[owner]["model"]

    def pool_of(self, index: int) -> str | None:
        return self._memory.config.pool_of(self._memory.names[index])

    def status(self, index: int) -> tuple[gate.GateStatus | None, ModelTotals]:
        models, pool = self.sets.get(index), self.pools.get(self.pool_of(index) or "")
        totals = ModelTotals.total([models.totals] if models else [])
        if self._memory.config.for_symbol(self._memory.names[index]).meta.model == "none":
            return None, totals
        if not (pool or models):
            return gate.UNTRIED, totals
        return gate.status(self.record_of(pool.owner if pool else index)["gate"]), totals

    def warnings(self) -> list[str]:
        return sorted({one for models in self.sets.values() for one in models.warnings()})

    def require_storable(self) -> None:
        for models in self._trial_sets:
            if models.scorer:
                models.scorer.to_state()

    def _new_scorer(self, symbol: str) -> Scorer | None:
        features = list(self._memory.templates.features_of(symbol))
        return new_scorer(symbol, self._memory.config.for_symbol(symbol), features, self._own)

    def _new_set(self, symbol: str, scorer: Scorer | None) -> ModelSet:
        features = self._memory.templates.features_of(symbol)
        return ModelSet(symbol, self._memory.config.for_symbol(symbol), features, self._own, scorer)
