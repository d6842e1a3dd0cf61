import pytest

from epinfer import InputError
from epinfer.engine.backends.gpu import machine
from epinfer.engine.backends.gpu.host import Host

HOST = Host()


@pytest.fixture
def use(monkeypatch):
    """Make `device="gpu"` mean the machine given."""
    return lambda chosen: monkeypatch.setattr(machine, "find_gpu", lambda: chosen)


@pytest.fixture
def host(use):
    use(HOST)
    return HOST


@pytest.fixture
def card():
    try:
        return machine.find_gpu()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["host", "card"])
def gpu(request):
    """The GPU's kernels on the CPU, and then on a real GPU if there is one."""
    return request.getfixturevalue(request.param)
