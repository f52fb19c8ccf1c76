"""Models of the host that point at `Media`. They live in a site of their own, away from other tests."""

import json

SCRIPT = """
import json
from django.db import connection, models
from django.utils import timezone
from agora_agent import Actor
from agora_agent.attachments import stage_attachment, sweep_attachments
from agora_agent.models import Media

class Receipt(models.Model):
    scan = models.ForeignKey(Media, models.CASCADE, related_name="+")
    cover = models.OneToOneField(Media, models.SET_NULL, null=True)
    extras = models.ManyToManyField(Media, related_name="+")

    class Meta:
        app_label = "auth"

def left_by_a_sweep():
    sweep_attachments(older_than=timezone.now())
    return sorted(Media.objects.values_list("name", flat=True))

with connection.schema_editor() as editor:
    editor.create_model(Receipt)
scan, cover, extra, _ = (
    stage_attachment(Actor("a"), b"text", name=name).media_id for name in ("scan", "cover", "extra", "unused")
)
Receipt.objects.create(scan_id=scan, cover_id=cover).extras.add(extra)
held = left_by_a_sweep()
# As when the key is set while the file is being deleted.
Media.objects.filter(pk=scan).update(state="deleting")
late = [sweep_attachments(older_than=timezone.now()).failed, Receipt.objects.count()]
Receipt.objects.all().delete()
print(json.dumps([held, late, left_by_a_sweep()]))
"""


def test_any_key_to_a_file_holds_it_and_no_record_goes_with_a_file(make_site):
    output = make_site({"ATTACHMENTS": {}}).run(SCRIPT)
    assert json.loads(output) == [["cover", "extra", "scan"], [1, 1], []]
