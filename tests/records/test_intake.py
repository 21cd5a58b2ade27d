from dataclasses import dataclass
from types import MappingProxyType

import numpy
import pytest
from pydantic import BaseModel, RootModel

from sieveline import InputError, Policy, dedupe, pipeline, quarantine, select
from tests.support.strategies import MARKER


@dataclass
class User:
    login: str


@dataclass
class Issue:
    user: User


class Model(BaseModel):
    user: User


def test_any_iterable_of_mappings_dataclasses_or_models():
    plain = {"user": {"login": "ada"}}
    source = iter([MappingProxyType(plain), Issue(User("ada")), Model(user=User("ada"))])
    assert pipeline([])(source) == [plain] * 3


def test_a_path_goes_through_a_nested_model():
    assert select([{"user": User("ada")}], "user.login") == [{"user": {"login": "ada"}}]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("text", "type str: parse it first"),
        (None, "got None: pass a list"),
        ({"items": [{"a": 1}]}, r'type dict: pass the list inside it, such as result\["items"\]'),
        (Model(user=User("ada")), "type Model"),
        ([{"a": 1}, "b"], "at index 1, got a value of type str.*wrap each item"),
        ([[("a", 1)]], "at index 0, got a value of type list"),
    ],
)
def test_what_is_not_records(source, message):
    with pytest.raises(InputError, match=message):
        select(source, "a")


@pytest.mark.parametrize("apply", [dedupe, lambda records: quarantine(records, "*")])
def test_nesting_has_a_limit(apply):
    value = "leaf"
    for _ in range(250):
        value = {"a": value}
    assert len(apply([value])) == 1
    value["self"] = value
    with pytest.raises(InputError, match="more than 254 levels deep, or contains itself"):
        apply([value])


def test_a_root_model_is_its_list():
    rows = RootModel[list[User]]([User("ada")])
    assert pipeline([])(rows) == [{"login": "ada"}]
    assert Policy.from_dict({"tools": [{"stages": []}]}).shape(rows).value == [{"login": "ada"}]


@pytest.mark.parametrize("value", [numpy.array([MARKER]), RootModel[list[str]]([MARKER])])
def test_strings_in_arrays_and_root_models_are_text(value):
    assert quarantine([{"a": "fine", "b": value}], "*") == []


def test_a_model_of_pydantics_first_version():
    class Old:  # the two members that mark one; the real class does not load on every Python
        __fields_set__ = frozenset({"login"})

        def dict(self):
            return {"login": "ada"}

    assert select([Old()], "login") == [{"login": "ada"}]
