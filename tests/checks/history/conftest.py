from functools import partial

import pytest

from tests.support.run_history import Project


@pytest.fixture
def make_project(tmp_path, webhook):
    return partial(Project, tmp_path, webhook)


@pytest.fixture
def project(make_project):
    return make_project()
