"""Read a YAML or JSON file into a pydantic model, with errors of one line that name the key."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from browsesafe_guard.errors import InputError

LARGEST_FILE = 1 << 20


class Settings(BaseModel):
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


def load_settings(kind: type[SettingsT], path: Path) -> SettingsT:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"larger than {LARGEST_FILE} bytes")
        data = path.read_bytes()
        if path.suffix.lower() == ".json":
            return kind.model_validate_json(data)
        return kind.model_validate(yaml.load(data, _Loader) or {})
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{path}: {line}{error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not text in UTF-8, or in UTF-16 with a BOM") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except ValidationError as error:
        raise InputError(f"{path}: {_describe(error)}") from None
    except ValueError as error:  # also YAML's own, for a value such as the date 2026-13-01
        raise InputError(f"{path}: {error}") from None


def _describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors(include_input=False):
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown key"
        key = ".".join(map(str, problem["loc"]))
        problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)
