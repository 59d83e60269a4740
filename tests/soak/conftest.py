import pytest

pytest.register_assert_rewrite("harness", "clients", "faults", "journal")


def pytest_addoption(parser):
    parser.addoption("--seconds", type=float, default=6, help="total duration of the client activity")
    parser.addoption("--seed", type=int, default=1, help="seeds every random choice, but not the timing")
    parser.addoption("--pause", type=float, default=0.2, help="mean seconds between a client's actions")
