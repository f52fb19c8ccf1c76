from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_ai.models import Model
    from pydantic_ai.transcription import TranscriptionModel


def local_model() -> "Model":
    # System checks import a FACTORY, and no management command should need PyTorch or wait for it.
    from example_project.local_model import model

    return model()


def local_whisper() -> "TranscriptionModel":
    from example_project.local_whisper import LocalWhisper

    return LocalWhisper()
