import dataclasses
import inspect
import sys
from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from copywatch.base.late_methods import compile_dataclass_methods_late

pytestmark = pytest.mark.skipif(sys.version_info[:2] != (3, 13), reason="Other Pythons are left as they are.")


@pytest.fixture(autouse=True)
def late(monkeypatch):
    monkeypatch.setattr(dataclasses, "_FuncBuilder", dataclasses._FuncBuilder)
    compile_dataclass_methods_late()


@pytest.mark.parametrize("slots", [False, True])
def test_each_method_is_compiled_at_its_first_use_and_works_as_ever(slots):
    @dataclass(frozen=True, order=True, slots=slots)
    class Point:
        x: int
        tags: tuple = field(default_factory=tuple)

    assert not inspect.isfunction(vars(Point)["__repr__"])
    assert repr(Point(1)).endswith("Point(x=1, tags=())")
    assert inspect.isfunction(vars(Point)["__repr__"])
    assert {Point(1), Point(1), replace(Point(1), x=2)} == {Point(1), Point(2)}
    assert Point(1) < Point(2)
    assert list(inspect.signature(Point).parameters) == ["x", "tags"]
    with pytest.raises(FrozenInstanceError):
        Point(1).x = 2
    with pytest.raises(FrozenInstanceError):
        del Point(1).x


def test_a_method_that_is_first_used_through_a_subclass_stays_with_its_own_class():
    @dataclass
    class Base:
        x: int

    class Child(Base):
        pass

    assert Child(1) == Child(1) != Base(1)
    assert "__init__" not in vars(Child)
    assert Base.__hash__ is None


def test_a_method_of_the_class_itself_is_kept_or_refused_as_ever():
    @dataclass
    class Quiet:
        secret: str

        def __repr__(self):
            return "Quiet"

    assert repr(Quiet("x")) == "Quiet"
    with pytest.raises(TypeError, match="Cannot overwrite"):

        @dataclass(frozen=True)
        class Thawed:
            def __setattr__(self, name, value):
                pass
