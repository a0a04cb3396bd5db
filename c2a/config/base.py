"""What all sections of params.yaml have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from c2a.errors import likely_fix


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise UnknownKey(key, likely_fix(key, cls.model_fields))
        return {} if given is None else given

    def part[Part: Section](self, kind: type[Part]) -> Part:
        """Just the settings that `kind` has, so that a job's key holds no others."""
        return kind.model_construct(**{name: getattr(self, name) for name in kind.model_fields})


class UnknownKey(ValueError):
    def __init__(self, key: str, fix: str) -> None:
        super().__init__(f"unknown key. {fix}")
        self.key = key


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def as_range(value: Any) -> Any:
    values = as_list(value)
    if len(values) not in (1, 2):
        raise ValueError("give one number, or the lowest and the highest")
    return sorted([values[0], values[-1]], key=float)


OneOrMore = BeforeValidator(as_list)
Range = BeforeValidator(as_range)
Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
