import shutil

import pytest

BUILDS = [(compiler, level, version) for compiler in ("gcc", "clang") for level in "02"
          for version in "45"]


@pytest.fixture
def build(program):
    """build(*flags, compiler="gcc", source="probed.c"): skips if that compiler is missing."""
    def make(*flags, compiler="gcc", source="probed.c"):
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed")
        return program(source, *flags, compiler=compiler)
    return make


@pytest.fixture(params=BUILDS, ids=lambda choice: "{}-O{}-dwarf{}".format(*choice))
def every_build(request, build):
    compiler, level, version = request.param
    return build(f"-O{level}", f"-gdwarf-{version}", compiler=compiler)


@pytest.fixture
def plain(build):
    return build("-O0", "-gdwarf-5")


@pytest.fixture
def optimised(build):
    return build("-O2", "-gdwarf-5")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out.trace"
