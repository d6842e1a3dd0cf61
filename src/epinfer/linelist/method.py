"""The method `nuts`, for line lists."""

from typing import ClassVar

from epinfer.inference.method import Context, Method
from epinfer.linelist.data.cases import Cases
from epinfer.linelist.fitting import fit, sampler_settings
from epinfer.linelist.model.model import LineListModel
from epinfer.results import Fit

ListAndModel = tuple[LineListModel, Cases]


class LineListNuts(Method):
    options = ("chains", "warmup", "draws", "target_accept", "max_seconds")
    for_studies: ClassVar = {"chains": 2, "warmup": 100, "draws": 200, "target_accept": 0.8}
    fully_described = True

    def prepare(self, problem: ListAndModel, context: Context) -> None:
        given = {name: x for name, x in self.settings.items() if x is not None}
        sampler_settings(**self.for_studies | given)  # A study's refits would each fail alone.

    def fit(self, problem: ListAndModel, context: Context) -> Fit:
        seed, threads, _, progress = context
        return fit(*problem, seed=seed, threads=threads, progress=progress, **self.settings)

    def refit(self, problem: ListAndModel, seed: int) -> Fit:
        return fit(*problem, seed=seed, threads=1, draws_only=True, **self.settings)
