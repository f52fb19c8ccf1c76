"""What hosts and clients may rely on. Add to these lists; never remove from them or reorder a signature."""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
from django.core.management import load_command_class
from django.urls import resolve

from agora_agent import tasks, urls
from agora_agent.conf import AgentSettings, AttachmentSettings, TracingSettings
from agora_agent.conf.model import LimitSettings, ModelSettings
from agora_agent.errors import STATUS_BY_CODE

ROOT = Path(__file__).parent.parent
# A function's parameters, or a value's fields, follow its name.
NAMES = {
    "agora_agent": """
        Actor(id) DEFAULT_CONTENT_TYPES MediaKind TraceMessagePart TraceMessageSection Turn
        MediaRecord(media_id,owner_id,name,content_type,size_bytes,created_at,key)
        MessageAttachment(media_id,url,content_type,name)
        StagedAttachment(media_id,name,content_type,size_bytes,created_at)
        collect_attachments(content) content_part_to_text(part,fallback) content_to_string(content)
        count_message_tokens(messages,counter) default_token_counter(text) describe_content_part(part)
        extract_message_text(message) has_media_part(content) map_text_parts(content,fn) media_kind_of(part)
        message_section(message) replace_text_content(content,text) text_from_content(content)""",
    "agora_agent.actors": """
        ErasureReport(threads,files,bytes,kept) KeptFile(media_id,reason) export_actor(actor,file)
        forget_actor(actor) session_actor(request) user_actor(request)""",
    "agora_agent.asgi": "streaming_uploads(application)",
    "agora_agent.attachments": """
        prepare_files(files,on_progress) PrepareReport(total,ready,failed)
        SweepReport(deleted,bytes,failed,kept,dry_run) actors_with_uploads() delete_attachment(media_id)
        collectable_attachments(actor,older_than,limit) list_attachments(actor,limit)
        attachment_text(actor,media_id) open_attachment(actor,media_id) referenced_media_ids(media_ids,actor)
        resolve_attachments(actor,media_ids) stage_attachment(actor,file,name,content_type)
        sweep_attachments(older_than,actor,dry_run,orphans,on_progress)""",
    "agora_agent.chat": """
        Answer(thread_id,run_id,message_id,content,cancelled,notices,usage) TurnFailed drain(timeout)
        ThreadDetail ThreadMessage UsageTotal(input_tokens,output_tokens,cached_tokens,cost_usd)
        ask(actor,prompt,media_ids,output_type,model,instructions,allow_partial,files)
        get_thread(actor,thread_id)
        thread_for(actor,key,title,context) usage_of(actor,since)
        send_message(actor,message,thread_id,media_ids,model,on_text,user)""",
    "agora_agent.documents": """
        Document Heading Paragraph Parsed Part QueryError TableBlock open(file,name,language)""",
    "agora_agent.forms": "AttachmentField AttachmentFormMixin",
    "agora_agent.serializers": "AttachmentField",
    "agora_agent.errors": "AgentError(code,message,retry_after) AttachmentInventoryError",
    "agora_agent.llm": """
        openai_content(actor,text,media_ids,model) pydantic_ai_content(actor,text,media_ids,model)""",
    "agora_agent.models": "Media",
    "agora_agent.signals": "attachment_deleted attachment_staged turn_finished",
    "agora_agent.stores": """
        AttachmentStore Limits(max_bytes,allowed_content_types) MediaStore MemoryStore get_store()
        Upload(actor,name,content_type,size,file)""",
    "agora_agent.tasks": "run_turn sweep_attachments(older_than,actor,dry_run,orphans)",
    "agora_agent.testing": """
        ScriptedFile(content_type,data,url) ScriptedModel(replies,delay) ScriptedRequest StoreContract
        ScriptedCall(name,args)""",
    "agora_agent.tracing": "JsonLinesSink(path) database_sink(event)",
}
SETTINGS = {
    AgentSettings: """ACTOR_RESOLVER ATTACHMENTS COUNT_MEDIA_TOKENS MAX_CONTEXT_TOKENS MAX_MESSAGE_CHARS MODEL
        MODELS PERMISSION_CLASSES RATE_LIMITS REDIS_URL RUNNER SYSTEM_PROMPT TOKEN_COUNTER TRACING
        CITATIONS
        TRANSCRIBER
        ACCOUNT_OF ACTORS_OF_USER AGENT DEPS FILE_TOOLS MODELS_FOR TOKEN_QUOTA TURN_TIMEOUT FILES WORKERS""",
    AttachmentSettings: """ALLOWED_CONTENT_TYPES BACKEND CAN_ACCESS COLLECTION CONVERT_CONTENT_TYPES DIRECT
        MAX_BYTES MAX_PER_MESSAGE OWNER_TYPE QUOTA_BYTES REFERENCES RESOLVE_URL RESUMABLE STORAGE
        TEXT_ENCODINGS UPLOAD_EXPIRES_IN URL_EXPIRES_IN VALIDATORS VISIBILITY
        EXTRACTORS OCR READ_CONTENT_TYPES""",
    ModelSettings: """ACCEPTS ALLOW_PRIVATE_DOWNLOADS API_KEY BASE_URL DELIVERY FACTORY LABEL LIMITS
        MAX_CONTEXT_TOKENS NAME SETTINGS TIMEOUT TOOLS""",
    LimitSettings: """MAX_DOCUMENTS MAX_DOCUMENT_BYTES MAX_IMAGES MAX_IMAGE_BYTES MAX_IMAGE_SIDE MAX_PDF_PAGES
        MAX_REQUEST_BYTES""",
    TracingSettings: "LOG_DATA PAYLOADS SINKS",
}
COMMANDS = {
    "agent_chat": "--attach --thread --actor --model",
    "prune_traces": "--older-than",
    "sweep_attachments": "--older-than --actor --dry-run --orphans --json",
}
ROUTES = {
    "config": "GET",
    "models": "GET",
    "attachments": "GET POST",
    "attachments/{mediaId}": "GET DELETE",
    "attachments/{mediaId}/content": "GET",
    "attachments/{mediaId}/reading": "GET",
    "attachments/uploads": "POST",
    "attachments/uploads/{mediaId}": "DELETE",
    "attachments/uploads/{mediaId}/complete": "POST",
    "uploads": "POST",
    "uploads/{mediaId}": "HEAD PATCH DELETE",
    "chat": "POST",
    "chat/{runId}/stream": "GET",
    "chat/{runId}/cancel": "POST",
    "tool-call/approve": "POST",
    "tool-call/reject": "POST",
    "threads": "GET",
    "threads/{id}/summary": "GET",
    "threads/{id}": "GET PATCH DELETE",
    "threads/{id}/fork-from/{messageId}": "POST",
    "threads/{id}/files/{mediaId}": "GET",
    "threads/{id}/from/{messageId}": "DELETE",
    "threads/{id}/versions": "POST",
    "threads/{id}/queue": "GET DELETE",
    "threads/{id}/queue/resume": "POST",
    "queue/{messageId}": "PATCH DELETE",
    "vercel": "POST",
    "vercel/{id}": "GET",
    "vercel/{id}/stream": "GET",
    "ag-ui": "POST",
}


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def parameters_of(value):
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return list(inspect.signature(value).parameters)


@pytest.mark.parametrize("module_name", NAMES)
def test_names_and_their_parameters_are_kept_and_documented(module_name):
    module, reference = (
        import_module(module_name),
        "".join(map(page, ["python.md", "content-parts.md", "documents.md"])),
    )
    listed = dict(re.findall(r"(\w+)(?:\(([\w,]*)\))?", NAMES[module_name]))
    for name, parameters in listed.items():
        value = getattr(module, name)
        if parameters:
            assert parameters_of(value)[: parameters.count(",") + 1] == parameters.split(","), name
        assert re.search(rf"\b{name}\b", reference), name
    if module_name not in ("agora_agent.models", "agora_agent.documents"):  # These also serve the app itself.
        assert set(getattr(module, "__all__", listed)) == set(listed)


@pytest.mark.parametrize("section", SETTINGS)
def test_settings_are_kept_and_documented(section):
    keys = set(section.known_keys())
    assert keys == set(SETTINGS[section].split())
    assert {key for key in keys if f"`{key}`" not in page("settings.md")} == set()


def test_the_reference_has_every_error_code_with_its_status():
    rows = re.findall(r"^\| (\d{3}) \| `(\w+)` \|", page("errors.md"), re.MULTILINE)
    assert {code: int(status) for status, code in rows} == STATUS_BY_CODE


def test_the_reference_has_every_check():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "agora_agent").rglob("*.py"))
    documented = re.findall(r"^\| ([EW]\d{3}) \|", page("settings.md"), re.MULTILINE)
    assert set(documented) == set(re.findall(r"agora_agent\.([EW]\d{3})", source))


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_are_kept_and_documented(name):
    usage = load_command_class("agora_agent", name).create_parser("manage.py", name).format_usage()
    (documented,) = re.findall(rf"`{name} --.*?`|`{name} \[.*?`", page("python.md"))
    for text in (usage, documented):
        assert set(COMMANDS[name].split()) <= set(re.findall(r"--[\w-]+", text))


def test_task_names_are_kept():
    assert tasks.sweep_attachments.name == "agora_agent.tasks.sweep_attachments"
    assert tasks.run_turn.name == "agora_agent.tasks.run_turn"


def test_routes_are_kept_and_documented():
    views = {path: resolve(f"/agent/{path}").func for path in ROUTES}
    assert set(views.values()) == {pattern.callback for pattern in urls.urlpatterns}
    for path, methods in ROUTES.items():
        for method in methods.split():
            assert method.lower() in views[path].actions
            assert f"`{method} {path}`" in page("http.md") + page("large-uploads.md") + page("front-ends.md")
