"""Fills the templates, and keeps users' text as text."""

import re
from base64 import b64encode
from datetime import datetime, timedelta
from functools import cache, partial
from hashlib import sha256
from importlib.resources import files
from math import floor

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context, runtime
from markupsafe import Markup

from checks.wording import counted, duration, moment
from copywatch.context import Context
from copywatch.page.commands import lift_command
from copywatch.page.past import KIND_NAMES
from copywatch.page.request import PageRequest
from copywatch.page.status import Status
from copywatch.page.strips import LEVELS, WORDS, stretches, strip
from copywatch.page.tasks import NOUNS, progress, slow_tasks, way_back
from copywatch.page.view import build_page
from copywatch.reports.lines import with_config
from copywatch.reports.plain import clipped, instant, printable
from copywatch.state.tasks import Task
from copywatch.status.history import WELL_KNOWN

_STYLES = ("page.css", "actions.css")
_SCRIPTS = ("page.js", "filter.js", "actions.js")
_TASK_SCRIPTS = ("actions.js",)
_LONGEST_TEXT = 1_000
# Commands and config keys in a sentence, but not the names that some SQL quotes in the same way.
_CODE = re.compile(r"(?<!\S)`([^`]+)`(?![`)]|, `)")
_NEEDS_CONFIG = re.compile(r"copywatch (?!demo|init|lint|.* --config )")


def render_page(context: Context, request: PageRequest | None = None) -> str:
    """Reads the stored state and nothing else."""
    request = request or PageRequest()
    template = _environment().get_template("page.html")
    return template.render(
        page=build_page(context, request),
        request=request,
        tasks=slow_tasks(context) if request.served else {},
        command=partial(with_config, config=request.config),
        ago=cache(partial(_ago, context.now)),
        policy=content_policy(served=request.served),
        style=Markup(_joined(_STYLES)),
        script=Markup(_joined(_SCRIPTS)),
    )


def render_task(task: Task, request: PageRequest, now: datetime) -> str:
    headline = f"{NOUNS[task.action]}: {progress(task, now)}"
    return _notice(headline=headline, task=task, back=way_back(request, task))


def render_refusal(headline: str, why: str, back: str) -> str:
    return _notice(headline=headline, task=None, why=why, back=back)


def _notice(**values: object) -> str:
    template = _environment().get_template("task.html")
    return template.render(values, style=Markup(_joined(_STYLES)), script=Markup(_joined(_TASK_SCRIPTS)))


def content_policy(*, served: bool = False) -> str:
    """The page's own style and script, and no request at all but to its own server."""
    own = "'self'" if served else "'none'"
    scripts = f"{_source(_SCRIPTS)} {_source(_TASK_SCRIPTS)}" if served else _source(_SCRIPTS)
    return (
        f"default-src 'none'; style-src {_source(_STYLES)}; script-src {scripts}; img-src data:; "
        f"base-uri 'none'; form-action {own}; connect-src {own}"
    )


def _source(assets: tuple[str, ...]) -> str:
    return f"'sha256-{b64encode(sha256(_joined(assets).encode()).digest()).decode()}'"


def _joined(assets: tuple[str, ...]) -> str:
    folder = files("copywatch.page") / "templates"
    return "".join((folder / name).read_text(encoding="utf-8") for name in assets)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("copywatch.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_plain,
    )
    environment.filters |= {
        "clipped": clipped,
        "counted": counted,
        "duration": duration,
        "instant": instant,
        "moment": moment,
        "prose": _prose,
        "roughly": _roughly,
        "share": _share,
        "spent": _spent,
        "stretches": stretches,
    }
    environment.globals |= {
        "KIND_NAMES": KIND_NAMES,
        "LEVELS": LEVELS,
        "NOUNS": NOUNS,
        "Status": Status,
        "WELL_KNOWN": WELL_KNOWN,
        "WORDS": WORDS,
        "lift_command": lift_command,
        "progress": progress,
        "strip": strip,
    }
    return environment


def _plain(value: object) -> object:
    """Escaping stops markup, but not a character that reverses the line or that UTF-8 cannot hold."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@pass_context
def _prose(names: runtime.Context, text: str, length: int = _LONGEST_TEXT) -> Markup:
    parts = _CODE.split(printable(clipped(text, length)))
    parts[1::2] = [names["command"](code) if _NEEDS_CONFIG.match(code) else code for code in parts[1::2]]
    return Markup().join(Markup("<code>%s</code>") % part if i % 2 else part for i, part in enumerate(parts))


def _share(part: float) -> str:
    """Rounded down, so that only all of it reads 100%."""
    return f"{floor(part * 1000 + 1e-9) / 10:g}%"


def _spent(seconds: float) -> str:
    return f"{round(seconds, 2):g} s" if seconds < 10 else duration(timedelta(seconds=seconds))


def _ago(now: datetime, at: datetime) -> str:
    age = now - at
    if age < -timedelta(minutes=1):
        return f"at {moment(at)}"
    if age < timedelta(minutes=1):
        return "just now"
    return f"{_roughly(age.total_seconds())} ago"


def _roughly(seconds: float) -> str:
    """Rounded down to one unit."""
    unit = 86_400 if seconds >= 2 * 86_400 else 3_600 if seconds >= 2 * 3_600 else 60 if seconds >= 60 else 1
    return duration(timedelta(seconds=seconds // unit * unit))
