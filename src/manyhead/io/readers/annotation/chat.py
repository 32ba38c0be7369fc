"""Files for fine-tuning a chat model: the user's turn is the text, the assistant's the label."""

from manyhead.io.column_names import LABELS, plain
from manyhead.io.nested import last_turns, objects_in
from manyhead.io.table import Frame

_NAMES = ("messages", "conversations", "conversation", "contents", "dialog", "dialogue", "prompt")


def wrote(frame: Frame) -> str | None:
    chats = (name for name in _NAMES if any(map(last_turns, (frame.get(name) or [])[:100])))
    return None if "text" in frame.header else next(chats, None)


def text(frame: Frame) -> list[str]:
    return [f"{wrote(frame)}.user.content"]


def labels(frame: Frame) -> list[str]:
    name = wrote(frame) or ""
    if {*map(plain, frame.header)} & {*LABELS}:
        return []
    if any(map(objects_in, frame.get("completion") or [])):  # As TRL has it.
        return ["completion.0.content"]
    answered = any("assistant" in last_turns(chat) for chat in frame.get(name) or [])
    return [f"{name}.assistant.content"] * answered
