import pytest


@pytest.fixture(scope="session")
def guard(real_guard):
    """The tests in this folder are about the model."""
    return real_guard
