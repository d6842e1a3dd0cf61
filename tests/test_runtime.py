"""What a computation takes from its surroundings."""

from epinfer.system.runtime import thread_count


def test_a_cpu_quota_limits_the_threads(monkeypatch):
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda cores: 1)
    assert (thread_count(None), thread_count(3)) == (1, 3)
