"""Fixtures for all tests: the type check of kernel calls, and data from outside the repository."""

import pytest

lazy from foveate.kernels.jit import decorators
lazy from foveate.model.cues.objects import download
lazy from scripts.support import datasets


@pytest.fixture(scope="session", autouse=True)
def check_monomorphic_kernels():
    """Make a monomorphic kernel raise TypeError for arguments that do not match its signature."""

    def compile_checked_entry_point(function, signature):
        dispatcher = decorators._create_dispatcher.__wrapped__(function)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decorators, "_compile_entry_point", compile_checked_entry_point)
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Return the directory of the public data sets. Skip the test if it is absent."""
    if not datasets.DATA_DIRECTORY.is_dir():
        pytest.skip("the public data is absent; see docs/data.md")
    return datasets.DATA_DIRECTORY


@pytest.fixture(scope="session")
def objects_network():
    """Download the backbone. Skip the test if the hub is unreachable; any other error fails it."""
    try:
        download.read_backbone()
    except download.HubUnreachableError as error:
        pytest.skip(str(error))
