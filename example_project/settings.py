"""SQLite, local files and a local model, until these variables say otherwise.

AGORA_MODEL              A pydantic-ai model name. Its key comes from the provider's own variable.
AGORA_MODEL_BASE_URL     The address of a compatible server for that model.
AGORA_TRANSCRIBER        A pydantic-ai transcription model's name, in place of the local Whisper.
DATABASE_URL             PostgreSQL.
REDIS_URL                Turns run on Celery workers, and their frames pass through Redis.
AWS_STORAGE_BUCKET_NAME  Files go to this bucket, with boto3's usual credentials.
AWS_S3_ENDPOINT_URL      The bucket's server, when it is not Amazon's.
DEMO_DIR                 Where the demo keeps its data, in place of .demo.
"""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dj_database_url

DEMO_DIR = Path(os.environ.get("DEMO_DIR") or Path(__file__).parent.parent / ".demo").resolve()
DEMO_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

# The app

AGORA_AGENT: dict[str, Any] = {
    "MODEL": {
        "FACTORY": "example_project.factories.local_model",
        "LABEL": "SmolVLM 256M (local)",
        "ACCEPTS": ["image/png", "image/jpeg", "image/gif", "image/webp"],
        # It fetches no URLs.
        "DELIVERY": "inline",
        # On a CPU, each image and each thousand tokens cost seconds.
        "LIMITS": {"MAX_IMAGES": 4},
        "MAX_CONTEXT_TOKENS": 3000,
        "TOOLS": False,
    },
    # The local model repeats the instruction to cite, in place of answering.
    "CITATIONS": bool(os.environ.get("AGORA_MODEL")),
    "AGENT": "example_project.agent.agent",
    "ACTOR_RESOLVER": "agora_agent.actors.session_actor",
    "ATTACHMENTS": {"STORAGE": "attachments", "RESUMABLE": True},
    "TRACING": {"LOG_DATA": True},
}
if model_name := os.environ.get("AGORA_MODEL"):
    AGORA_AGENT["MODEL"] = {"NAME": model_name, "BASE_URL": os.environ.get("AGORA_MODEL_BASE_URL") or None}
if transcriber := os.environ.get("AGORA_TRANSCRIBER"):
    AGORA_AGENT["TRANSCRIBER"] = transcriber
elif find_spec("transformers"):
    # Its first call downloads it.
    AGORA_AGENT["TRANSCRIBER"] = {"FACTORY": "example_project.factories.local_whisper", "TIMEOUT": 1800}

STORAGES: dict[str, dict[str, Any]] = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
    "attachments": {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"location": DEMO_DIR / "files"},
    },
}
if bucket_name := os.environ.get("AWS_STORAGE_BUCKET_NAME"):
    STORAGES["attachments"] = {
        "BACKEND": "storages.backends.s3.S3Storage",
        "OPTIONS": {
            "bucket_name": bucket_name,
            "endpoint_url": os.environ.get("AWS_S3_ENDPOINT_URL") or None,
        },
    }

if redis_url := os.environ.get("REDIS_URL"):
    AGORA_AGENT |= {"RUNNER": "celery", "REDIS_URL": redis_url}
    CELERY_BROKER_URL = redis_url
    CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": redis_url}}

CELERY_BEAT_SCHEDULE_FILENAME = str(DEMO_DIR / "beat-schedule")
CELERY_BEAT_SCHEDULE = {
    "sweep": {
        "task": "agora_agent.tasks.sweep_attachments",
        "schedule": 3600,
        "kwargs": {"older_than": "7d"},
    },
}

# Django and DRF, set for a demo on one's own machine

SECRET_KEY = os.environ.get("DJANGO_SECRET_KEY", "django-insecure-only-for-the-demo")
DEBUG = True
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "example_project.urls"
WSGI_APPLICATION = "example_project.wsgi.application"
STATIC_URL = "static/"
TIME_ZONE = "UTC"
DATABASES: dict[str, Any] = {
    "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DEMO_DIR / "db.sqlite3"}
}
if database_url := os.environ.get("DATABASE_URL"):
    DATABASES["default"] = dj_database_url.parse(database_url)

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "rest_framework.authtoken",
    "agora_agent",
    "example_project",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "rest_framework.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ]
}
if find_spec("drf_spectacular") and find_spec("drf_spectacular_sidecar"):
    INSTALLED_APPS += ["drf_spectacular", "drf_spectacular_sidecar"]
    REST_FRAMEWORK["DEFAULT_SCHEMA_CLASS"] = "drf_spectacular.openapi.AutoSchema"
    SPECTACULAR_SETTINGS = {
        "TITLE": "agora_agent",
        "SERVE_INCLUDE_SCHEMA": False,
        # From the static files, so that the page needs no CDN.
        "SWAGGER_UI_DIST": "SIDECAR",
        "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    }

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "loggers": {"agora_agent": {"handlers": ["console"], "level": "INFO", "propagate": False}},
}
