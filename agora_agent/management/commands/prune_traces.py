from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from agora_agent.models import Trace
from agora_agent.sweep import cutoff_for

_BATCH_SIZE = 1000


class Command(BaseCommand):
    help = "Deletes old traces from the database."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--older-than", required=True, metavar="AGE", help="Such as 30d. Units: s m h d w."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            old = Trace.objects.filter(created_at__lt=cutoff_for(options["older_than"]))
        except ValueError as error:
            raise CommandError(str(error)) from error
        total = 0
        while deleted := Trace.objects.filter(pk__in=old.values("pk")[:_BATCH_SIZE]).delete()[0]:
            total += deleted
        self.stdout.write(f"Deleted {total:,} trace{'' if total == 1 else 's'}.")
