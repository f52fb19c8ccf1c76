import json
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.template.defaultfilters import filesizeformat

from agora_agent.attachments import SweepReport
from agora_agent.errors import AgentError
from agora_agent.sweep import Swept, report_json, run_sweep


class Command(BaseCommand):
    help = "Deletes unused uploads, expired ones, and all that visitors left whose session has ended."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--older-than", required=True, metavar="AGE", help="Such as 7d. Units: s m h d w."
        )
        parser.add_argument("--actor", metavar="ID", help="Only this actor's files.")
        parser.add_argument("--dry-run", action="store_true", help="Count, but delete nothing.")
        parser.add_argument(
            "--orphans", action="store_true", help="Also delete old objects that have no row."
        )
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")

    def handle(self, *args: Any, **options: Any) -> None:
        on_terminal = self.stderr.isatty()
        try:
            report = run_sweep(
                options["older_than"],
                actor_id=options["actor"],
                dry_run=options["dry_run"],
                orphans=options["orphans"],
                on_progress=self._show_progress if on_terminal else None,
            )
        except (AgentError, ValueError) as error:
            raise CommandError(str(error)) from error
        finally:
            if on_terminal:
                self.stderr.write("\r\033[K", style_func=str, ending="")
        self.stdout.write(json.dumps(report_json(report)) if options["json"] else _in_words(report))
        if report.failed:
            raise CommandError(
                f"{report.failed:,} could not be deleted. The log says why; the next sweep retries."
            )

    def _show_progress(self, report: SweepReport) -> None:
        self.stderr.write(
            f"\r{report.deleted:,} files, {filesizeformat(report.bytes)}…", style_func=str, ending=""
        )
        self.stderr.flush()


def _in_words(report: Swept) -> str:
    verb = "Would delete" if report.dry_run else "Deleted"
    words = f"{verb} {report.deleted:,} file{'' if report.deleted == 1 else 's'} ({report.bytes:,} bytes)."
    if report.visitors:
        verb = "Would erase" if report.dry_run else "Erased"
        whom = f"{report.visitors:,} visitor{'' if report.visitors == 1 else 's'}"
        words += f" {verb} {whom} whose session has ended."
    if report.kept:
        words += (
            f' Kept {report.kept:,} that this site took for its own use: set "REFERENCES" to sweep those too.'
        )
    return words
