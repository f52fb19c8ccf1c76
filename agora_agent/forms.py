"""A form field for a file of the actor's."""

from typing import Any
from uuid import UUID

from django import forms
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db.models import Model, Q
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from agora_agent.attachments.form_fields import Destination
from agora_agent.errors import AgentError
from agora_agent.models import Media
from agora_agent.values import Actor

__all__ = ["AttachmentField", "AttachmentFormMixin"]


class AttachmentInput(forms.FileInput):
    """A file picker that remembers the file already chosen, so that a form with errors keeps it."""

    chosen: Media | None = None

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        if upload := files.get(name):
            return upload
        # A picker that is left empty sends a blank value under the same name.
        ids = data.getlist(name) if hasattr(data, "getlist") else [data.get(name)]
        return None if data.get(f"{name}-clear") else next((str(each) for each in ids if each), None)

    def value_omitted_from_data(self, data: Any, files: Any, name: str) -> bool:
        return name not in files and name not in data

    def use_required_attribute(self, initial: Any) -> bool:
        return self.chosen is None

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        picker = super().render(name, None, attrs, renderer)
        if self.chosen is None:
            return picker
        clear = format_html('<label><input type="checkbox" name="{}-clear"> {}</label> ', name, _("Remove"))
        return format_html(
            '<input type="hidden" name="{}" value="{}"><span>{}</span> {}{}',
            *(name, self.chosen.pk, self.chosen.name, "" if self.is_required else clear, picker),
        )


class AttachmentField(forms.Field):
    """Takes an upload or a media id, and cleans to a `Media`, or to its id for a model's plain column.

    Its form needs `AttachmentFormMixin`.
    """

    widget: Any = AttachmentInput
    actor: Actor | None = None
    destination = Destination()

    def to_python(self, value: Any) -> Media | str | None:
        if self.actor is None:
            raise ImproperlyConfigured(
                "A form with an AttachmentField needs AttachmentFormMixin and `actor=`."
            )
        if value in self.empty_values:
            self.widget.chosen = None
            return None
        # A disabled field is given its initial value.
        value = str(getattr(value, "pk", value)) if isinstance(value, Media | UUID) else value
        try:
            media = self.destination.choose(self.actor, value)
        except AgentError as refusal:
            raise ValidationError(refusal.message, code=refusal.code) from None
        self.widget.chosen = media
        return self.destination.value_for(media)

    def has_changed(self, initial: Any, data: Any) -> bool:
        # Django's own would clean the value again, and so store an upload twice.
        return not self.disabled and (data or "") != str(getattr(initial, "pk", initial) or "")


class AttachmentFormMixin(forms.BaseForm):
    """Scopes a form's files to an actor: `ReceiptForm(request.POST, request.FILES, actor=actor)`.

    In a `ModelForm`, a foreign key to `Media` becomes an `AttachmentField`, not a list of everyone's files.
    """

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        instance = getattr(self, "instance", None)
        for name, field in self.fields.items():
            lists_media = getattr(getattr(field, "queryset", None), "model", None) is Media
            if lists_media and isinstance(field, forms.ModelMultipleChoiceField):
                _narrow(field, actor, getattr(instance, name, None) if instance and instance.pk else None)
            elif lists_media:
                kept = {key: getattr(field, key) for key in ("required", "label", "help_text", "disabled")}
                field = self.fields[name] = AttachmentField(**kept)
            if isinstance(field, AttachmentField):
                model = type(instance) if isinstance(instance, Model) else None
                field.actor, field.destination = actor, Destination(model, name, instance)
                # Never `initial`, which a view may have filled from the request.
                field.widget.chosen = field.destination.current()


def _narrow(field: Any, actor: Actor, linked: Any) -> None:
    own = Q(pk__in=Media.objects.ready().filter(owner_id=actor.id, adopted=False))
    field.queryset = field.queryset.filter(own | Q(pk__in=linked.all()) if linked else own)
