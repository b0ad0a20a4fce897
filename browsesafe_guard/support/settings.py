"""Read a YAML or JSON file into a pydantic model, with errors of one line that name the key."""

import difflib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from browsesafe_guard.errors import InputError

LARGEST_FILE = 1 << 20
_MOST_PROBLEMS = 5
ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Location = tuple[int | str, ...]


class Settings(BaseModel):
    """The base of every file format here: unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


SettingsT = TypeVar("SettingsT", bound=Settings)


class _Loader(yaml.SafeLoader):
    """YAML lets a repeated key win silently, which would hide half of a policy."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{key} is given twice")
        mapping[key] = value
    return mapping


def load_settings(kind: type[SettingsT], path: Path) -> SettingsT:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"larger than {LARGEST_FILE} bytes")
        data = path.read_bytes()
        if path.suffix.lower() == ".json":
            return kind.model_validate(json.loads(data, object_pairs_hook=_without_repeats))
        return kind.model_validate(yaml.load(data, _Loader) or {})
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = ": put a value that starts with * in quotes" * ("alias" in (error.context or ""))
        raise InputError(f"{path}: {line}{error.problem}{hint}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: Invalid JSON: {error.msg}") from None
    except (yaml.YAMLError, UnicodeDecodeError):
        raise InputError(f"{path}: not text in UTF-8, or in UTF-16 with a BOM") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except ValidationError as error:
        raise InputError(f"{path}: {_describe(error, kind, data)}") from None
    except ValueError as error:  # also YAML's own, for a value such as the date 2026-13-01
        raise InputError(f"{path}: {error}") from None


def _describe(error: ValidationError, kind: type[Settings], data: bytes) -> str:
    document = None
    with suppress(yaml.YAMLError):  # JSON is YAML too, unless it is indented with tabs
        document = yaml.compose(data.replace(b"\t", b" "), _Loader)
    problems = []
    for problem in error.errors(include_input=False)[:_MOST_PROBLEMS]:
        message, location = problem["msg"].removeprefix("Value error, "), problem["loc"]
        if problem["type"] == "extra_forbidden":
            message = f"unknown key{_suggestion(kind, location)}"
        # People count the items of a list from one.
        key = ".".join(str(step + 1 if isinstance(step, int) else step) for step in location)
        problems.append(": ".join(filter(None, (_line(document, location), key, message))))
    return "; ".join(problems)


def _line(node: yaml.Node | None, location: Location) -> str:
    """Of the deepest part of the location that the file has."""
    mark = None
    for step in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            mark = node.start_mark
        elif isinstance(node, yaml.MappingNode):
            key, node = next(((k, v) for k, v in node.value if k.value == step), (None, None))
            mark = key.start_mark if key else mark
    return f"line {mark.line + 1}" if mark else ""


def _suggestion(kind: type[BaseModel], location: Location) -> str:
    for step in location[:-1]:
        if step in kind.model_fields:
            kind = _model_in(kind.model_fields[str(step)].annotation) or kind
    nearest = difflib.get_close_matches(str(location[-1]).lower(), kind.model_fields, 1, 0)
    return f" (the nearest is {nearest[0]})" if nearest else ""


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if arguments := get_args(annotation):
        return next(filter(None, map(_model_in, arguments)), None)
    is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return annotation if is_model else None
