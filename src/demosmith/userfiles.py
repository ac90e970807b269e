"""Read the small files that users write by hand, with errors that name the line or the field."""

import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from demosmith.errors import DemosmithError

LARGEST_YAML = 1_000_000


def keyword(text: Any) -> Any:
    """`End effector` → `end_effector`."""
    return re.sub(r"[\s-]+", "_", text.strip()).lower() if isinstance(text, str) else text


class UserModel(BaseModel):
    """Field names in any letter case; an empty value is no value; an unknown field is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, fields: Any) -> Any:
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
        if path.stat().st_size > LARGEST_YAML:
            raise failure(f"{path} is larger than 1 MB.\nIs it the right file?")
        return model.model_validate(yaml.load(path.read_bytes(), _TextLoader) or {})
    except OSError as error:
        raise failure(f"cannot read {path}: {error.strerror}.\nCheck the path.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise failure(f"{path}{line}: {error.problem}.\nWrite `name: value`, indented with spaces.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise failure(f"{path} is not YAML in UTF-8.\nSave it as plain UTF-8 text.") from error
    except ValidationError as error:
        raise failure(f"{path}: {_first_problem(error, model)}.\nCorrect that line.") from error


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
