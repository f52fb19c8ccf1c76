"""The form field and the DRF field, on a model with a foreign key to `Media`."""

from datetime import timedelta

import pytest
from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, models
from django.http import QueryDict
from django.test.utils import isolate_apps
from django.utils import timezone
from rest_framework import generics, parsers, serializers
from rest_framework.test import APIRequestFactory

from agora_agent import forms as our_forms
from agora_agent import serializers as our_serializers
from agora_agent.attachments import collectable_attachments, sweep_attachments
from agora_agent.models import Media
from tests.support.stores import break_storage

PARSERS = [parsers.JSONParser, parsers.MultiPartParser]

with isolate_apps("django.contrib.auth"):

    class Receipt(models.Model):
        title = models.CharField(max_length=5)
        scan = models.ForeignKey(Media, models.PROTECT, null=True, blank=True, related_name="+")
        copy = models.CharField(max_length=255, blank=True)

        class Meta:
            app_label = "auth"

        def __str__(self):
            return self.title


class ReceiptForm(our_forms.AttachmentFormMixin, forms.ModelForm):
    class Meta:
        model = Receipt
        fields = ["title", "scan"]


class PlainForm(our_forms.AttachmentFormMixin, forms.Form):
    scan = our_forms.AttachmentField()
    extras = forms.ModelMultipleChoiceField(Media.objects.all(), required=False)


class ReceiptSerializer(serializers.ModelSerializer):
    scan = our_serializers.AttachmentField(required=False, allow_null=True)

    class Meta:
        model = Receipt
        fields = ["title", "scan"]


@pytest.fixture(autouse=True)
def _receipts(host):
    with connection.schema_editor() as editor:
        editor.create_model(Receipt)
    yield
    with connection.schema_editor() as editor:
        editor.delete_model(Receipt)


def note(name="note.txt", data=b"Hello"):
    return SimpleUploadedFile(name, data)


def test_a_form_shows_and_takes_none_of_anothers_files(alice, bob):
    own, bobs = alice.upload(b"a", "own.txt"), bob.upload(b"b", "secret.txt")
    for form_class in (ReceiptForm, PlainForm):
        assert "secret" not in form_class(actor=alice.actor, initial={"scan": bobs}).as_div()
        form = form_class({"title": "Lunch", "scan": bobs}, actor=alice.actor, initial={"scan": bobs})
        assert (form.has_error("scan", "attachment_forbidden"), "secret" in form.as_div()) == (True, False)
    assert list(PlainForm({"scan": own, "extras": [bobs]}, actor=alice.actor).errors) == ["extras"]
    assert ReceiptForm({"title": "Lunch", "scan": own}, actor=alice.actor).save().scan_id == own


def test_an_upload_is_checked_stored_once_and_survives_another_fields_error(alice):
    form = ReceiptForm({"title": "Too long"}, {"scan": note("<b>&.txt")}, actor=alice.actor)
    assert (form.is_multipart(), list(form.errors), form.changed_data) == (True, ["title"], ["title", "scan"])
    media = Media.objects.get(owner_id=alice.actor.id)
    assert (f'name="scan" value="{media.pk}"' in form.as_div(), "<b>" in form.as_div()) == (True, False)
    assert (
        ReceiptForm(QueryDict(f"title=Lunch&scan={media.pk}&scan="), actor=alice.actor).save().scan == media
    )
    refused = ReceiptForm(
        {"title": "Lunch"}, {"scan": note("a.png", b"\x7fELF" + bytes(99))}, actor=alice.actor
    )
    assert refused.has_error("scan", "unsupported_type")


def test_someone_else_can_edit_a_record_and_keep_or_remove_its_file(alice, bob):
    receipt = Receipt.objects.create(title="Lunch", scan_id=alice.upload(b"a", "a.txt"))
    posted = {"title": "Tea", "scan": receipt.scan_id}
    form = ReceiptForm(posted, instance=receipt, actor=bob.actor)
    assert (form.changed_data, form.save().scan_id) == (["title"], posted["scan"])
    assert ReceiptForm(posted | {"scan-clear": "on"}, instance=receipt, actor=bob.actor).save().scan is None


def test_the_sweep_spares_a_file_that_may_have_gone_into_a_plain_column(alice):
    assert PlainForm({}, {"scan": note("plain.txt")}, actor=alice.actor).is_valid()
    assert ReceiptForm({"title": "Lunch"}, {"scan": note("never saved.txt")}, actor=alice.actor).is_valid()
    sweep_attachments(older_than=timezone.now() + timedelta(minutes=1))
    assert Media.objects.get().name == "plain.txt"


def test_a_plain_column_gets_the_id_and_not_the_name(alice, bob):
    class CopyForm(our_forms.AttachmentFormMixin, forms.ModelForm):
        copy = our_forms.AttachmentField()

        class Meta:
            model = Receipt
            fields = ["copy"]

    class CopySerializer(serializers.ModelSerializer):
        copy, scan_id = our_serializers.AttachmentField(), our_serializers.AttachmentField()

        class Meta:
            model = Receipt
            fields = ["copy", "scan_id"]

    receipt = CopyForm({}, {"copy": note()}, actor=alice.actor).save()
    media_id = Media.objects.get(taken_by_host=True).pk
    assert Receipt.objects.get().copy == media_id
    edited = CopyForm({"copy": media_id}, instance=receipt, actor=bob.actor)
    assert (edited.is_valid(), edited.changed_data, "note.txt" in edited.as_div()) == (True, [], True)
    both = {"copy": media_id, "scan_id": media_id}
    serializer = CopySerializer(data=both, context={"actor": alice.actor})
    assert serializer.is_valid()
    assert Receipt.objects.values(*both).get(pk=serializer.save().pk) == serializer.data == both


def test_an_old_file_is_not_swept_between_a_forms_check_and_its_save(alice):
    media_id, week_ago = alice.upload(b"a", "a.txt"), timezone.now() - timedelta(days=7)
    Media.objects.update(created_at=week_ago - timedelta(days=1))
    form = ReceiptForm({"title": "Lunch", "scan": media_id}, actor=alice.actor)
    assert form.is_valid()
    assert [sweep_attachments(older_than=week_ago, dry_run=dry).deleted for dry in (True, False)] == [0, 0]
    assert collectable_attachments(alice.actor, older_than=week_ago) == []
    assert form.save().scan_id == media_id


def test_a_disabled_field_keeps_its_initial_file(alice):
    media = Media.objects.get(pk=alice.upload(b"a", "a.txt"))
    form = PlainForm({}, initial={"scan": media}, actor=alice.actor)
    form.fields["scan"].disabled = True
    assert (form.is_valid(), form.cleaned_data["scan"]) == (True, media)


def test_a_field_with_no_actor_takes_nothing(alice):
    with pytest.raises(ImproperlyConfigured, match="AttachmentFormMixin"):
        our_forms.AttachmentField().clean(alice.upload())


def post(person, data, kind="json"):
    view = generics.CreateAPIView.as_view(
        serializer_class=ReceiptSerializer, permission_classes=[], parser_classes=PARSERS
    )
    return view(APIRequestFactory().post("/", {"title": "Lunch", **data}, kind, headers=person.headers))


def test_the_drf_field_takes_an_upload_or_an_own_id(host, alice, bob):
    media_id = post(alice, {"scan": note()}, "multipart").data["scan"]
    assert Receipt.objects.get().scan == Media.objects.get(pk=media_id, owner_id=alice.actor.id)
    assert post(alice, {"scan": media_id}).data == {"title": "Lunch", "scan": media_id}
    assert post(alice, {"scan": None}).data["scan"] is None
    codes = [post(bob, {"scan": value}).data["scan"][0].code for value in (media_id, "\0", {"a": 1})]
    assert codes == ["attachment_forbidden", "attachment_forbidden", "invalid"]
    kept = ReceiptSerializer(
        Receipt.objects.first(), {"title": "Tea", "scan": media_id}, context={"actor": bob.actor}
    )
    assert kept.is_valid()
    break_storage(host, "save")
    assert post(alice, {"scan": note()}, "multipart").status_code == 503
