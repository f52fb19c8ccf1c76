"""What a client is told before it sends anything."""

from agora_agent.api.serializers.base import Choice, Count, Flag, Shape, Text, Texts


class AttachmentConfig(Shape):
    enabled = Flag()
    upload = Choice("multipart", "resumable", name="UploadMethod", allow_null=True)
    max_bytes = Count()
    max_per_message = Count()
    allowed_content_types = Texts()
    convertible_content_types = Texts("Also accepted, and turned into JPEG or PNG.")
    readable_content_types = Texts("Also accepted, and given to the model as text.")
    direct = Flag()


class ModelConfig(Shape):
    enabled = Flag()


class Identity(Shape):
    anonymous = Flag()
    key = Text("Tells one actor from another, without giving the id away.")
    csrf_token = Text("For an actor known by a cookie. Send it as `X-CSRFToken`.", required=False)


class Config(Shape):
    attachments = AttachmentConfig()
    models = ModelConfig()
    identity = Identity()


class Model(Shape):
    id = Text()
    label_ = Text()
    available = Flag()


class Provider(Shape):
    id = Text()
    label_ = Text()
    models = Model(many=True)


class Catalog(Shape):
    providers = Provider(many=True)
    default_ = Text(allow_null=True)
