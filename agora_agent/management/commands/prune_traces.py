from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from agora_agent._internal.batches import pages_of
from agora_agent.models import Trace
from agora_agent.sweep import cutoff_for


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
        total = sum(Trace.objects.filter(pk__in=ids).delete()[0] for ids in pages_of(old))
        self.stdout.write(f"Deleted {total:,} trace{'' if total == 1 else 's'}.")
