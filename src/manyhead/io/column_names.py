"""The usual names of columns, written plainly: in lower case, with only letters and digits."""

import unicodedata

# Earlier names win.
TEXTS = (
    *("text", "sentence", "tweet", "tweettext", "utterance", "commenttext", "reviewtext"),
    *("messagetext", "fulltext", "body", "content", "message", "review", "comment", "document"),
    *("description", "abstract", "question", "query", "input", "prompt"),
)
TITLES = ("title", "subject", "headline")  # Joined to a text that is not named `text` itself.
PAIRS = (
    *(("texta", "textb"), ("text1", "text2"), ("sentence1", "sentence2")),
    *(("sentencea", "sentenceb"), ("premise", "hypothesis"), ("question1", "question2")),
    *(("text", "textpair"), ("1string", "2string"), ("anchor", "positive")),
    *(("question", "sentence"), ("query", "passage"), ("query", "document")),
)
LABELS = ("goldlabel", "label", "labels", "class", "isduplicate", "target", "y")
INPUTS = frozenset((*TEXTS, *TITLES, *(name for pair in PAIRS for name in pair))) - {"positive"}


def plain(name: object) -> str:
    text = unicodedata.normalize("NFKC", str(name)[:200]).casefold()
    return (
        "".join(c for c in text if c.isalnum() or unicodedata.category(c)[0] == "M") or text.strip()
    )
