"""The `state`, `alerts` and `events` sections, and `status_url`."""

import os
import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from copywatch.config.values import LocalPath, Model, Name, Remote, SecretUrl, Url, lowered

STATUS_URL_SETTING = "COPYWATCH_STATUS_URL"

# App Service's own sign-in, which the templates link through. Its query names a path and can hold no key.
_SIGN_IN = re.compile(r"(?<=/\.auth/login/aad)\?post_login_redirect_uri=[\w/]+$")
_LONGEST_URL = 500


class SqliteState(Model):
    type: Literal["sqlite"]
    path: LocalPath = Field(default="copywatch.db", validate_default=True)


class AzureTablesState(Model):
    type: Literal["azure_tables"]
    endpoint: Url | None = None
    """Read with an Entra token. With neither this nor `connection_string`: the Function app's storage."""
    connection_string: SecretStr | None = None
    table: str = Field(default="copywatch", pattern=r"^[A-Za-z][A-Za-z0-9]{2,62}$")

    @model_validator(mode="after")
    def _one_way_to_connect(self) -> Self:
        if self.endpoint and self.connection_string:
            raise ValueError("Give either `endpoint` or `connection_string`.")
        return self


State = Annotated[SqliteState | AzureTablesState, Field(discriminator="type")]


_Severity = Annotated[Literal["warning", "unknown", "failing"], BeforeValidator(lowered)]


def _trimmed(secret: SecretStr) -> SecretStr:
    if not (text := secret.get_secret_value().strip()):
        raise ValueError("This is empty. Give it a value.")
    return SecretStr(text)


class _Channel(Remote):
    # A pager holds one alert for each incident, which follows it to its end. It gets no digest.
    is_pager: ClassVar[bool] = False

    name: Name | None = None
    """Default: the type, numbered from the second of its kind."""
    include_keys: bool = False
    """Send the first keys of affected rows. They are row values, so they stay out unless you ask."""
    min_severity: _Severity = "warning"
    """The channel hears of an incident once it is at least this severe."""


class TeamsConfig(_Channel):
    type: Literal["teams"]
    url: SecretUrl


class WebhookConfig(_Channel):
    type: Literal["webhook"]
    url: SecretUrl


class PagerDutyConfig(_Channel):
    is_pager: ClassVar[bool] = True

    type: Literal["pagerduty"]
    routing_key: Annotated[SecretStr, AfterValidator(_trimmed)]
    """The integration key of an Events API v2 integration."""
    url: SecretUrl = Field(default="https://events.pagerduty.com/v2/enqueue", validate_default=True)
    """Another endpoint, such as https://events.eu.pagerduty.com/v2/enqueue."""
    min_severity: _Severity = "failing"
    """Someone is paged once an incident is at least this severe."""


class AppriseConfig(_Channel):
    type: Literal["apprise"]
    url: Annotated[SecretStr, AfterValidator(_trimmed)]
    """One Apprise URL, such as slack://... or mailtos://..."""


ChannelConfig = Annotated[
    TeamsConfig | WebhookConfig | PagerDutyConfig | AppriseConfig, Field(discriminator="type")
]


def _shareable(url: str) -> str:
    if re.search(r"[?#\s]|//[^/]*@", _SIGN_IN.sub("", url)):
        raise ValueError(
            "This URL goes on every card, so it must hold no key, login, query, fragment or space. "
            "Give the page's plain address, and put the page behind a sign-in."
        )
    if len(url) > _LONGEST_URL or not url.isascii():
        raise ValueError(f"The URL must be at most {_LONGEST_URL} ASCII characters. Percent-encode others.")
    return url


StatusUrl = Annotated[Url, AfterValidator(_shareable)]


def status_url_setting() -> str | None:
    return os.environ.get(STATUS_URL_SETTING, "").strip() or None


def default_channel_name(channel_type: str, number: int) -> str:
    return channel_type if number == 1 else f"{channel_type}-{number}"


class EventsConfig(Remote):
    topic: Url
    """The endpoint of an Event Grid topic that takes CloudEvents. Each failed run is published to it."""
    key: SecretStr | None = None
    """The topic's access key. Default: an Entra token, with the role EventGrid Data Sender."""
