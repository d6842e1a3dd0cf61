"""From what a user asked for to the experiment that does it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from epinfer.checks.studies.experiment import Experiment
from epinfer.errors import InputError
from epinfer.inference.neural import Network, Simulator
from epinfer.inference.neural.designs import CountDesign
from epinfer.linelist import LineListModel
from epinfer.model import Model
from epinfer.system.progress import Progress


class Request(NamedTuple):
    """The arguments of `sbc` or `recover` that say what is studied."""

    model: Any
    like: Any
    method: Any
    options: Mapping[str, Any]
    truth: Mapping[str, float] | None
    draws: int = 100


def experiment_for(
    request: Request, seed: int, threads: int | None, progress: Progress
) -> Experiment:
    """A neural method's network is trained here, once for the whole study."""
    model, like, method, options, *_ = request
    if isinstance(model, Experiment):
        if like is not None or method is not None or options:
            raise InputError("An Experiment has its own design and method, and takes no others.")
        return model
    if isinstance(model, LineListModel):
        from epinfer.checks.studies.outbreaks import for_line_lists

        return for_line_lists(request, seed, threads, progress)
    from epinfer.checks.studies import fixed_designs

    if isinstance(method, Network):
        request = request._replace(method="npe", options={"network": method, **options})
    if isinstance(model, Network):
        request = _of_network(request)
    if isinstance(request.model, Model):
        return fixed_designs.for_counts(request, seed, threads, progress)
    if isinstance(model, Simulator):
        return fixed_designs.for_simulator(request, seed, threads, progress)
    raise InputError(
        f"Expected a Model, Simulator, Network, LineListModel or Experiment, not {model!r}. To "
        "read a model, use Model.from_file."
    )


def _of_network(request: Request) -> Request:
    network = request.model
    if not isinstance(network.design, CountDesign):
        raise InputError(
            "This network does not hold its simulator. Give that first, as in "
            "sbc(simulator, network=network)."
        )
    problem = network.design.problem
    like = problem if request.like is None else network.design.prepare(request.like)
    options = {"network": network, **request.options}
    return request._replace(
        model=problem.model, like=like, method=request.method or "npe", options=options
    )
