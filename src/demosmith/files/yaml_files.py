"""Read the small files that users write by hand, with errors that name the line or the field."""

import re
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from demosmith.errors import DemosmithError
from demosmith.files.text import read_text

LARGEST_YAML = 1_000_000


def keyword(text: Any) -> Any:
    """`End effector` → `end_effector`."""
    return re.sub(r"[\s-]+", "_", text.strip()).lower() if isinstance(text, str) else text


class UserModel(BaseModel):
    """Field names in any letter case; an empty value is no value; an unknown field is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if len({keyword(key) for key in fields}) < len(fields):
            raise ValueError("a field is given twice")
        return {keyword(key): value for key, value in fields.items() if value not in ("", "null", "~")}


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, so that a channel may be called `no` or `1`. Refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


Model = TypeVar("Model", bound=UserModel)


def read_yaml(path: Path, model: type[Model], failure: type[DemosmithError]) -> Model:
    try:
        return model.model_validate(load_yaml(path, failure, _TextLoader) or {})
    except ValidationError as error:
        raise failure(f"{path}: {_first_problem(error, model)}.\nCorrect that line.") from error


def load_yaml(path: Path, failure: type[DemosmithError], loader: type[Any] = yaml.SafeLoader) -> Any:
    """The file's content. Aliases may repeat a part, but not multiply the file past the limit on its size."""
    text = read_text(path, LARGEST_YAML, failure)
    try:
        reader = loader(text)
        root = reader.get_single_node()
        if root is None:
            return None
        if _expanded_size(root, {}) > 2 * LARGEST_YAML:
            raise failure(f"{path} has aliases (`*name`) that expand to more than 1 MB.\nWrite the values out instead.")
        return reader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise failure(f"{path}{line}: {error.problem}.\nWrite `name: value`, indented with spaces.") from error
    except RecursionError as error:
        raise failure(f"{path} is nested too deeply, or an alias contains itself.\nWrite the values out.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise failure(f"{path} is not YAML.\nSave it as plain text.") from error


def _expanded_size(node: yaml.Node, known: dict[yaml.Node, int]) -> int:
    """About how many characters the node would take with every alias written out."""
    if node not in known:
        if isinstance(node, yaml.ScalarNode):
            known[node] = 1 + len(node.value)
        else:
            children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
            known[node] = 1 + sum(_expanded_size(child, known) for child in children)
    return known[node]


def _first_problem(error: ValidationError, model: type[UserModel]) -> str:
    problem = error.errors()[0]
    place = " → ".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = f" (the fields are {', '.join(model.model_fields)})" if len(problem["loc"]) == 1 else ""
        return f"{place} is not a known field{known}"
    if problem["type"] in ("model_type", "dict_type"):
        return f"{place or 'the file'} should hold lines like `name: value`, with a space after the colon"
    given = f", not {problem['input']!r}" if isinstance(problem["input"], str) else ""
    return f"{place or 'the file'}: {problem['msg'].removeprefix('Value error, ')}{given}"
