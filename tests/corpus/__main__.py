import shutil
import subprocess
import sys
from tempfile import TemporaryDirectory

from tests.corpus import HOME, expected_path, text_of

SAVED_AS = {
    "lease.fodt": "docx doc odt rtf epub pdf",
    "harvest.fodp": "pptx ppt odp",
    "orders.fodt": "docx doc odt rtf",
    "minutes.fodt": "docx doc odt rtf",
    "rota.fodt": "docx doc odt rtf",
    "approval.fodp": "pptx ppt odp",
    "accounts.fods": "xlsx xls ods",
}


def save():
    from playwright.sync_api import sync_playwright

    with TemporaryDirectory() as profile:
        office = ["soffice", f"-env:UserInstallation=file://{profile}", "--headless", "--convert-to"]
        for source, extensions in SAVED_AS.items():
            for extension in extensions.split():
                subprocess.run(
                    [*office, extension, "--outdir", "files", f"sources/{source}"], cwd=HOME, check=True
                )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content((HOME / "sources" / "newsletter.html").read_text(encoding="utf-8"))
        page.pdf(path=HOME / "files" / "newsletter.pdf")


if "--save" in sys.argv:
    save()
for file in (HOME / "files").iterdir():
    expected_path(file).write_bytes(text_of(file).encode())
