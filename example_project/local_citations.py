"""Citations for the local model, which repeats the instruction to cite instead of following it.

So it is not shown that instruction, and its answer is given the line of a file that is most like it. The app
then checks that quote as it would any model's.
"""

import re
from collections.abc import Iterable

_FILE = re.compile(r'<(file-\w+) name="([^"\n]*)">\n(.*?)\n</\1>', re.DOTALL)
_LEAST_WORDS_IN_COMMON = 3


def citation_for(answer: str, prompts: Iterable[str]) -> str:
    said = _words(answer)
    lines = [
        (name, re.sub(r"^(#+|\[[^\]]*\])", "", line).strip())
        for prompt in prompts
        for _, name, text in _FILE.findall(prompt)
        for line in text.splitlines()
    ]
    name, line = max(lines, key=lambda each: len(said & _words(each[1])), default=("", ""))
    return f' [{name}: "{line}"]' if len(said & _words(line)) >= _LEAST_WORDS_IN_COMMON else ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
