"""From what a user asked for to the experiment that does it."""

from epinfer.checks.family import family_of
from epinfer.checks.studies.experiment import Experiment
from epinfer.checks.studies.refitting import Request
from epinfer.errors import InputError
from epinfer.inference.method import Context
from epinfer.inference.neural import Network
from epinfer.inference.neural.designs import CountDesign


def experiment_for(request: Request, context: Context) -> Experiment:
    """Set up a study's experiment. A neural method's network is trained here, once."""
    model, like, method, options, *_ = request
    if isinstance(model, Experiment):
        if like is not None or method is not None or options:
            raise InputError("An Experiment has its own design and method, and takes no others.")
        return model
    if isinstance(method, Network):
        request = request._replace(method="npe", options={"network": method, **options})
    if isinstance(model, Network):
        request = _of_network(request)
    return family_of(request.model).experiment(request, context)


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
