"""`python -m agora_agent.documents COMMAND FILE [ARGUMENT]`: a file as the app reads it."""

import io
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from agora_agent import documents
from agora_agent.documents.formats import extension_for, type_by_extension
from agora_agent.documents.overview import outline_of
from agora_agent.documents.tables import QueryError
from agora_agent.errors import AgentError


def main(arguments: list[str] | None = None) -> int:
    asked = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with documents.open(asked.file, language=asked.language) as document:
            print(_output(document, asked).rstrip("\n"), flush=True)
            for warning in document.warnings if asked.command != "render" else ():
                print(f"Warning: {warning}", file=sys.stderr)
    except BrokenPipeError:  # Its reader, such as `head`, has had enough.
        sys.stdout = io.StringIO()
    except (AgentError, QueryError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser("python -m agora_agent.documents", description="Read a file as the app does.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose)
        added.add_argument("file", type=Path)
        added.add_argument("--language", default="", help="such as pl, to help guess a text's encoding")
        return added

    command("text", "Print the text as Markdown.").add_argument(
        "part", nargs="?", help="pages or lines, such as 3-5"
    )
    command("outline", "Print the headings, each with its place.")
    command("search", "Print the passages that best match some words.").add_argument("words", nargs="+")
    command("query", "Run a SELECT over the tables.").add_argument("sql")
    render = command("render", "Save a picture of a page, and print its path.")
    render.add_argument("page", nargs="?", type=int, default=1)
    render.add_argument("-o", "--output", type=Path, help="by default NAME-PAGE.jpg in this folder")
    return parser


def _output(document: documents.Document, asked: Namespace) -> str:
    match asked.command:
        case "text":
            return document.read(asked.part) if document.contents.pages else document.read(lines=asked.part)
        case "outline":
            return outline_of(document.contents, sys.maxsize, len) or document.overview()
        case "search":
            return "\n\n".join(map(str, document.search(" ".join(asked.words)))) or "Nothing matches."
        case "query":
            return document.query(asked.sql).as_text(max_chars=sys.maxsize)
    drawn = document.render(asked.page)
    path = asked.output or Path(f"{asked.file.stem}-{asked.page}{extension_for(drawn.content_type)}")
    wanted = type_by_extension(path.name) or drawn.content_type
    picture = documents.prepare_image(drawn.data, accepts=[wanted]) if wanted != drawn.content_type else None
    with path.open("wb" if asked.output else "xb") as file:
        file.write((picture or drawn).data)
    return str(path)


if __name__ == "__main__":
    sys.exit(main())
