"""What the environment says about this machine's part in the fleet."""

from pathlib import Path
from typing import Annotated

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, Field, SecretStr, ValidationError

from schemas.errors import FleetError

PREFIX = "FLEETBUS_"

_Place = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(BaseModel, frozen=True, validate_default=True):
    fleet: _Place = Path("fleet.yaml")
    home: _Place = Field(default_factory=lambda: user_data_path("fleetbus"))
    redis_url: SecretStr | None = None
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8420
    public_url: Annotated[str, Field(pattern=r"^https?://[^\s?#]+$")] | None = None
    """Where people's browsers find the dashboard, if that is not the host and port."""
    token: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    encoder: str = "Xenova/all-MiniLM-L6-v2"
    """A model's name on the Hugging Face hub, or a folder that holds its files."""

    @classmethod
    def of(cls, environment: dict[str, str]) -> "Settings":
        given = {name: environment.get(PREFIX + name.upper()) for name in cls.model_fields}
        try:
            return cls.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as invalid:
            error = invalid.errors()[0]
            name = PREFIX + str(error["loc"][0]).upper()
            raise FleetError(f"{name} {error['msg'].removeprefix('Input ')}.") from None
