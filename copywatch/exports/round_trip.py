"""Edits YAML that a person wrote, and keeps their comments, quotes, anchors and indentation."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tokens import CommentToken

_FIRST_LINE_UNDER = r"(?m)^{}:[^\n]*\n(?: *(?:#.*)?\n)*( *){}"


class _TextResolver(VersionedResolver):
    """Scalars stay text, as in the config's own reader, so `010` and `08:00` are written back as typed."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and value not in ("", "<<"):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class Document:
    def __init__(self, text: str) -> None:
        self._text = text
        self._yaml = YAML()
        self._yaml.Resolver = _TextResolver
        self._yaml.preserve_quotes = True
        self._yaml.width = sys.maxsize
        self._yaml.explicit_start = bool(re.search(r"(?m)^---", text))
        keys = re.search(_FIRST_LINE_UNDER.format("connections", r" [^\s#]"), text)
        items = re.search(_FIRST_LINE_UNDER.format("jobs", "(- +)"), text)
        offset, dash = (len(items[1]), len(items[2])) if items else (2, 2)
        self._yaml.indent(mapping=len(keys[1]) + 1 if keys else 2, sequence=offset + dash, offset=offset)
        self.root: CommentedMap = self._yaml.load(text)
        self._uses: Counter[int] = Counter()
        self._count(self.root)

    def is_shared(self, node: Any) -> bool:
        """A change inside it would also show where an alias or `<<` repeats it."""
        return self._uses[id(node)] > 1

    def text(self) -> str:
        stream = io.StringIO()
        self._yaml.dump(self.root, stream)
        return _with_lost_comments(self._text, stream.getvalue())

    def _count(self, node: Any) -> None:
        if not isinstance(node, CommentedMap | CommentedSeq):
            return
        self._uses[id(node)] += 1
        if self._uses[id(node)] == 1:
            node.anchor.always_dump = bool(node.anchor.value)
            for child in [*node.values(), *node.merge] if isinstance(node, CommentedMap) else node:
                self._count(child)


def plain(node: Any) -> Any:
    if isinstance(node, dict):
        return {str(key): plain(value) for key, value in node.items()}
    return [plain(item) for item in node] if isinstance(node, list) else node and str(node)


def own_keys(mapping: CommentedMap) -> list[str]:
    return [key for key, _ in mapping.non_merged_items()]


def put(container: Any, key: Any, value: Any) -> None:
    """A list takes its length as `key`. The comments that led up to the next section stay with that."""
    is_new = key == len(container) if isinstance(container, list) else key not in own_keys(container)
    _cut_after(*_last(CommentedSeq([value]), 0))
    following = ""
    if is_new and _is_block(container):
        following = _cut_after(*_last(container, _places(container)[-1]), keep_from=container.lc.col or 1)
    elif not is_new:
        following = _cut_after(*_last(container, key))
    if isinstance(container, list):
        container.append(value)
    else:
        container[key] = value
    if following:
        holder, place = _last(container, key)
        slots = holder.ca.items.setdefault(place, [None] * 4)
        token = slots[_slot(holder)] = slots[_slot(holder)] or CommentToken("", CommentMark(0))
        token.value = (token.value or _line_end(holder[place])) + following


def unfold(*containers: Any) -> None:
    """Brackets cannot hold an entry that has lines and comments of its own."""
    for container in containers:
        container.fa.set_block_style()


def _is_block(node: Any) -> bool:
    return isinstance(node, CommentedMap | CommentedSeq) and not node.fa.flow_style() and bool(_places(node))


def _places(node: Any) -> Any:
    return own_keys(node) if isinstance(node, CommentedMap) else range(len(node))


def _last(container: Any, key: Any) -> tuple[Any, Any]:
    """The entry that is written last. ruamel.yaml hangs all that follows a section on it."""
    while _is_block(container[key]) and not container[key].anchor.value:
        container, key = container[key], _places(container[key])[-1]
    return container, key


def _slot(holder: Any) -> int:
    return 2 if isinstance(holder, dict) else 0


def _line_end(value: Any) -> str:
    return "" if getattr(value, "style", None) in ("|", ">") else "\n"


def _cut_after(holder: Any, key: Any, keep_from: int = sys.maxsize) -> str:
    """Takes the lines after an entry, but for comments that are indented to `keep_from`."""
    slots = holder.ca.items.get(key)
    token = slots and slots[_slot(holder)]
    if not token:
        return ""
    lines = token.value.splitlines(keepends=True)
    kept = len(_line_end(holder[key]))
    if not kept:
        lines[0] = " " * token.column + lines[0] if lines[0].startswith("#") else lines[0]
    while kept < len(lines) and lines[kept].find("#") >= keep_from:
        kept += 1
    token.value = "".join(lines[:kept])
    if not token.value.strip():
        slots[_slot(holder)] = None
    return "".join(lines[kept:])


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line, from 0."""
    masked = list(text)
    for token in yaml.scan(text, yaml.BaseLoader):
        if isinstance(token, yaml.ScalarToken):
            start, end = token.start_mark.index, token.end_mark.index
            masked[start:end] = text[start:end].replace("#", " ")
    for number, line in enumerate("".join(masked).split("\n")):
        if "#" in line:
            yield number, line[line.index("#") :].rstrip()


def _with_lost_comments(before: str, after: str) -> str:
    """A comment goes with a setting that is removed. Its line comes back, commented out."""
    had = list(_comments(before))
    lost = Counter(text for _, text in had) - Counter(text for _, text in _comments(after))
    if not lost:
        return after
    old, new = before.split("\n"), after.split("\n")
    for change, start, end, _, place in reversed(SequenceMatcher(None, old, new).get_opcodes()):
        for number, text in reversed(had) if change != "equal" else ():
            if start <= number < end and lost[text]:
                lost[text] -= 1
                new.insert(place, re.sub(r"^( *)(?=[^ #])", r"\1# ", old[number]))
    return "\n".join(new)
