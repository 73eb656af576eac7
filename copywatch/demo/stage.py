"""Tells the story on the terminal, with the real commands behind every result."""

import json
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from copywatch.actions.accept import Terms, accept_table
from copywatch.alerts.elements import card_as_text
from copywatch.base.result import Result
from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.demo.copy_job import CONFIG, CopyJob
from copywatch.page.rendering import render_page
from copywatch.page.request import PageRequest
from copywatch.repair.plan import Plan, as_text
from copywatch.repair.planning import plan_repair
from copywatch.reports.text import print_result
from copywatch.watch.check import run_check

_CHANNEL = 'alerts: [{type: teams, url: "http://127.0.0.1/never-called"}]\n'


class Stage:
    def __init__(self, folder: Path, console: Console, start: datetime) -> None:
        self.config_file = folder / "copywatch.yaml"
        self.config_file.write_text(CONFIG + _CHANNEL, encoding="utf-8")
        self._config = load_config(self.config_file)
        # The demo prints its cards. A command that someone runs on its files later must post none.
        self.config_file.write_text(CONFIG, encoding="utf-8")
        self.job = CopyJob(folder, start)
        self._console = console
        self._checked_at = self.job.now
        self._cards: list[Any] = []

    def act(self, title: str) -> None:
        self._console.print()
        self._console.rule(Text(title, "bold"), align="left")

    def say(self, text: str) -> None:
        self._console.print(Text(f"\n{text}"), soft_wrap=not self._console.is_terminal)

    def show_run(self, run: dict[str, Any]) -> None:
        counts = f", read {run['rows_read']:,}, wrote {run['rows_written']:,}" if "rows_read" in run else ""
        status = run["status"].capitalize() + (" after 1 retry" if run.get("retries") else "")
        line = f"  Fabric: {self.job.now:%a %d %b %H:%M}  {run['run_id']}  {status}{counts}"
        self._console.print(Text(line, "green" if run["status"] == "succeeded" else "red"))

    def show_runs(self, count: int) -> None:
        self._console.print(Text(f"  Fabric: {count} more runs succeed", "green"))

    def check_unseen(self, hours_later: int = 1) -> Result:
        self._cards.clear()
        self._checked_at = self.job.now + timedelta(hours=hours_later)
        return run_check(
            self._config, self._checked_at, send=lambda url, body: self._cards.append(json.loads(body))
        )

    def check(self, hours_later: int = 1) -> Result:
        result = self.check_unseen(hours_later)
        self._prompt("copywatch check")
        print_result(result, self._console)
        return result

    def show_cards(self) -> None:
        """Those of the latest check."""
        width = min(self._console.width, 100)
        for card in self._cards:
            self._console.print(Panel(Text(card_as_text(card, width - 4)), title="Teams", width=width))

    def repair(self, incident_id: str) -> Plan:
        with open_context(self._config, self._checked_at) as context:
            plan = plan_repair(context, context.state.incidents.find(incident_id), keys=None, config=None)
        self._prompt(f"copywatch repair {incident_id}")
        print("\n".join(as_text(plan)))
        return plan

    def accept(self) -> None:
        (job,) = self._config.jobs
        with open_context(self._config, self._checked_at) as context:
            accept_table(context, job, job.tables[0], Terms("the demo", "Left as it is, for the next act"))

    def write_page(self) -> Path:
        page = self.config_file.with_name("status.html")
        with open_context(self._config, self._checked_at) as context:
            page.write_text(render_page(context, PageRequest(config=self.config_file)), encoding="utf-8")
        return page

    def _prompt(self, command: str) -> None:
        self._console.print(Text(f"\n$ {command}", "bold"))
