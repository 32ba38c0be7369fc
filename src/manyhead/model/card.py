"""The model card: the README.md of a saved model, as the Hugging Face hub shows it."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from manyhead.metrics import ERRORS
from manyhead.model.head import Head
from manyhead.model.loading import CARD
from manyhead.model.model import Model
from manyhead.model.registry import capabilities_of

_SEAL = "<!-- manyhead rewrites this file unless it has been edited: {} -->\n"
_HELD_OUT = {"dev": "dev rows", "folds": "rows, cross-validated", "latest": "latest rows"}
_OPENING = """---
library_name: manyhead
pipeline_tag: text-classification
tags: [manyhead, multi-task]
---

# A manyhead model

Its encoder is {encoder}, and the fingerprint of its shared part is `{fingerprint}`.{needs}

```python
import manyhead

model = manyhead.load("OWNER/NAME")  # Or this folder.
model.annotate({example})
```

## Tasks

Training measured these scores on rows that it held out. The baseline always gives the commonest
label, or the mean. Scores are per cent, but errors are in the task's own units.

| Task | Input | Kind | Training rows | Metric | Score | Baseline | Measured on |
| --- | --- | --- | --- | --- | --- | --- | --- |"""


def card(model: Model) -> bytes:
    encoder, heads = model.family.encoder, model.heads.values()
    example = '[("A text", "Its partner")]' if all(head.pair for head in heads) else '["A text"]'
    if head := next((head for head in heads if head.needs_features), None):
        record = dict.fromkeys(head.columns.text, "A text") | dict.fromkeys(head.columns.features)
        example = f"{[record]!a}, {[head.name]!a}"
    extra = capabilities_of(encoder).extra
    needs = f" It needs manyhead's `{extra}` extra." if extra else ""
    lines = [
        _OPENING.format(
            needs=needs, encoder=_plain(encoder), fingerprint=model.fingerprint, example=example
        )
    ]
    lines += [f"| {' | '.join(_cells(head))} |" for head in heads]
    lines += ["", "## Labels", ""]
    for head in heads:
        numbers = "numbers from {:g} to {:g}".format(*head.bounds)
        lines.append(f"- {_plain(head.name)}: {', '.join(map(_plain, head.labels)) or numbers}")
    return _sealed("\n".join([*lines, "", ""]).encode())


def is_edited(folder: Path) -> bool:
    """Tell whether the folder has a README.md that is not just as a save left it."""
    with suppress(FileNotFoundError):
        content = (folder / CARD).read_bytes()
        return content != _sealed(content.rpartition(_SEAL[:20].encode())[0])
    return False


def _sealed(content: bytes) -> bytes:
    return content + _SEAL.format(hashlib.sha256(content).hexdigest()[:12]).encode()


def _cells(head: Head) -> list[str]:
    start, summary = [_plain(head.name), "pairs" if head.pair else "texts", head.kind], head.summary
    if not summary or summary.score is None or summary.baseline is None:
        return [*start, f"{summary.rows:,}" if summary else "", head.metric, "", "", "too few rows"]
    scores = [
        f"{s:.3g}" if head.metric in ERRORS else f"{100 * s:.1f}"
        for s in (summary.score, summary.baseline)
    ]
    rows = f"{summary.held_out_rows:,} {_HELD_OUT.get(summary.held_out, 'held-out rows')}"
    return [*start, f"{summary.rows:,}", head.metric, *scores, rows]


def _plain(value: object) -> str:
    """Return a code span, in which Markdown and HTML mean nothing."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value)).replace("|", "\\|")
    ticks = max(map(len, re.findall("`+", text)), default=0)
    return f"{'`' * (ticks + 1)}{f' {text} ' if ticks else text}{'`' * (ticks + 1)}"
