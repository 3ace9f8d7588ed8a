"""The journal and undo history stored next to a save: an append-only file with one JSON line per entry.

Each line points to its parent, and the save points to the newest line. Saving therefore appends only new entries,
loading reads only the entries that are accessed, and a crash during an append damages no line that a save points to.
A pointer includes the checksum of its line, which locates the line again if the file was modified.
"""

import codecs
import io
import os
import sys
import threading
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary, finalize
lazy import shutil
lazy import tempfile

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from tracker.core.i18n.messages import Message, _
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import Event
from tracker.game import history
from tracker.game.history import HistoryEntry, HistoryNode
from tracker.storage.files import retry_on_sharing_violation, sync_to_disk
from tracker.storage.saves import record_codec
from tracker.storage.saves.migration import decode_patch

_JSON_NULL = msgspec.Raw(b"null")

HISTORY_FILE_SUFFIX = ".history"
# Nodes up to this depth, which the TUI displays repeatedly, stay in memory. Deeper ones are read again on access.
_MAX_CACHED_DEPTH = 300


class HistoryPointer(NamedTuple):
    """The location of a line in a history file, in bytes, and its CRC-32."""

    offset: int
    length: int
    checksum: int


class _StoredEntry(Struct, frozen=True, omit_defaults=True):
    """The serialized form of a `HistoryEntry`."""

    command_line: str = field(name="line")
    events: tuple[Event, ...]
    # Decoded only on undo: it may contain every combatant, and the journal does not need it.
    patch: msgspec.Raw
    record: msgspec.Raw = _JSON_NULL
    is_correction: bool = False

    @classmethod
    def from_entry(cls, entry: HistoryEntry) -> _StoredEntry:
        record = msgspec.Raw(record_codec.encode_command_record(entry.record)) if entry.record else _JSON_NULL
        patch = msgspec.Raw(msgspec.json.encode(entry.patch))
        return cls(entry.command_line, entry.events, patch, record, entry.is_correction)


class _HistoryLine(Struct, frozen=True, omit_defaults=True):
    """One line of a history file."""

    entry: _StoredEntry = field(name="step")
    parent: HistoryPointer | None = field(name="below")
    # An undone entry is on the redo stack, and is not part of the journal.
    is_undone: bool = field(default=False, name="undone")
    # For a correction: the history that undoing or redoing it restores.
    alternate_branch: HistoryPointer | None = field(default=None, name="other")


_decode_line = msgspec.json.Decoder(_HistoryLine).decode


def _normalize_line(data: bytes) -> bytes:
    """Return the line `data` as it was written, without the BOM or line ending that an editor may have added."""
    return data.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") + b"\n"


class _HistoryReader:
    """A reader of one history file. Once it has a snapshot, it works even if the file is moved or overwritten."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: BinaryIO | None = None
        self._snapshot: IO[bytes] | None = None
        self._lock = threading.Lock()
        self._pointers_by_checksum: dict[int, HistoryPointer] | None = None
        # A line shared by two branches maps to one node, so that copying both branches writes it once.
        self._nodes_by_pointer: WeakValueDictionary[HistoryPointer, _StoredNode] = WeakValueDictionary()

    def open_and_snapshot_file(self) -> None:
        if self._file:
            return
        with suppress(OSError):
            self._file = self.path.open("rb", buffering=0)
            self._create_snapshot()

    def _create_snapshot(self) -> None:
        """Copy the file: entries are read on demand, so overwriting it would lose those not yet in memory."""
        snapshot = tempfile.TemporaryFile()  # noqa: SIM115 - it outlives `close_file`, as do the nodes that read it
        finalize(self, snapshot.close)
        with self.path.open("rb") as file:
            shutil.copyfileobj(file, snapshot)
        snapshot.flush()
        self._snapshot = snapshot

    def close_file(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
            self._file = None

    def is_open_file_still_at_path(self) -> bool:
        """Return whether `path` still refers to the open file. True if no file is open."""
        try:
            return not self._file or os.path.samestat(os.fstat(self._file.fileno()), self.path.stat())
        except OSError:
            return False

    def _read_bytes(self, offset: int, length: int) -> bytes:
        """Return at most `length` bytes from `offset`, or no bytes on error."""
        with self._lock, ExitStack() as stack:
            try:
                file = self._snapshot or self._file
                if not file:
                    file = stack.enter_context(self.path.open("rb", buffering=0))
                file_size = file.seek(0, os.SEEK_END)
                file.seek(offset)
                return file.read(min(length, file_size)) or b""
            except OSError, ValueError, OverflowError:
                return b""

    def read_verified_line(self, pointer: HistoryPointer) -> _HistoryLine | None:
        """Return the line at `pointer`, or None if its checksum differs or it cannot be decoded."""
        data = _normalize_line(self._read_bytes(pointer.offset, pointer.length))
        if zlib.crc32(data) == pointer.checksum:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                return _decode_line(data)
        return None

    def _load_pointers_by_checksum(self) -> dict[int, HistoryPointer]:
        """Return the actual pointer of each line by checksum. The first call, for a modified file, reads it whole."""
        if self._pointers_by_checksum is None:
            self._pointers_by_checksum = {}
            offset = 0
            for data in io.BytesIO(self._read_bytes(0, sys.maxsize)):
                checksum = zlib.crc32(_normalize_line(data))
                self._pointers_by_checksum[checksum] = HistoryPointer(offset, len(data), checksum)
                offset += len(data)
        return self._pointers_by_checksum

    def find_node(self, pointer: HistoryPointer, depth: int = 0) -> _StoredNode | None:
        """Return the node for `pointer`, searching by checksum if its line has moved, or None."""
        if node := self._nodes_by_pointer.get(pointer):
            return node
        line = self.read_verified_line(pointer)
        if not line and pointer.checksum in self._load_pointers_by_checksum():
            pointer = self._load_pointers_by_checksum()[pointer.checksum]
            line = self.read_verified_line(pointer)
        if not line:
            return None
        return self._nodes_by_pointer.setdefault(pointer, _StoredNode(line, self, pointer, depth))

    def find_last_intact_node(
        self, end_offset: int, missing_pointer: HistoryPointer, depth: int = 0
    ) -> _StoredNode | None:
        """Return the newest readable journal node before `end_offset`, other than at `missing_pointer`, or None."""
        pointers = (pointer for pointer in self._load_pointers_by_checksum().values() if pointer.offset < end_offset)
        for pointer in sorted(pointers, reverse=True):
            if pointer.offset == missing_pointer.offset:
                continue
            line = self.read_verified_line(pointer)
            if line and not line.is_undone:
                return _StoredNode(line, self, pointer, depth)
        return None


class _StoredNode(HistoryNode):
    """A history node that decodes its patch and record, and reads its linked nodes, on access."""

    is_loaded_from_file = True

    def __init__(self, line: _HistoryLine, reader: _HistoryReader, pointer: HistoryPointer, depth: int) -> None:
        entry = line.entry
        super().__init__(HistoryEntry(entry.command_line, entry.events, None, None, entry.is_correction), None)
        # Without a copy, a `Raw` would keep the whole line in memory.
        self._raw_patch = entry.patch.copy()
        self._raw_record = entry.record.copy()
        self.is_undoable = bytes(self._raw_patch) != b"null"
        self.cumulative_bytes = pointer.offset + pointer.length
        self.reader = reader
        self.pointer = pointer
        self._parent_pointer = line.parent
        self._alternate_pointer = line.alternate_branch
        self._cached_parent: HistoryNode | None = None
        self._is_undone = line.is_undone
        self._depth = depth

    @property
    def entry(self) -> HistoryEntry:
        partial_entry = super().entry
        try:
            patch = decode_patch(bytes(self._raw_patch))
        except msgspec.DecodeError:
            return replace(partial_entry, events=(*self.events, Event(history.JOURNAL_GAP_EVENT.code, 0)))
        record = None if self._raw_record == _JSON_NULL else record_codec.decode_command_record(bytes(self._raw_record))
        return replace(partial_entry, patch=patch, record=record)

    @property
    def alternate_branch(self) -> HistoryNode | None:
        if not self._alternate_pointer:
            return None
        return self.reader.find_node(self._alternate_pointer) or _create_gap_node(None, self._start_clock)

    @property
    def parent(self) -> HistoryNode | None:
        if self._cached_parent or not self._parent_pointer:
            return self._cached_parent
        parent: HistoryNode | None = self.reader.find_node(self._parent_pointer, self._depth + 1)
        if not parent and not self._is_undone:
            ancestor = self.reader.find_last_intact_node(self.pointer.offset, self._parent_pointer, self._depth + 1)
            parent = _create_gap_node(ancestor, self._start_clock)
        if self._depth < _MAX_CACHED_DEPTH:
            self._cached_parent = parent
        return parent

    @property
    def _start_clock(self) -> int:
        return self.events[0].clock if self.events else 0


def _create_gap_node(parent: HistoryNode | None, clock: int) -> HistoryNode:
    """Return a node that marks missing entries at `clock`. The journal continues to `parent`, but undo stops."""
    return HistoryNode(HistoryEntry("", (Event(history.JOURNAL_GAP_EVENT.code, clock),), None), parent)


class _NodeLinks(NamedTuple):
    is_undone: bool
    parent: HistoryNode | None
    alternate_branch: HistoryNode | None


class HistoryFile:
    """The history file of one save."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Messages for the user about what loading had to recover.
        self.recovery_notices: list[Message] = []
        self._reader = _HistoryReader(path)
        self._all_readers = [self._reader]
        self._written_pointers: WeakKeyDictionary[HistoryNode, HistoryPointer] = WeakKeyDictionary()
        self._min_file_size = 0

    def load_history(
        self, undo_pointer: HistoryPointer | None, redo_pointer: HistoryPointer | None, encounter: Encounter
    ) -> tuple[HistoryNode | None, HistoryNode | None]:
        """Return the undo and redo stacks of `encounter`, recovering what remains if `undo_pointer` is not found."""
        with suppress(OSError):
            self._min_file_size = self.path.stat().st_size
        reader = self._reader
        undo_stack = reader.find_node(undo_pointer) if undo_pointer else None
        if undo_pointer and not undo_stack:
            undo_stack = self._load_node_from_sibling_files(undo_pointer)
            if not undo_stack:
                return self._recover_journal(undo_pointer, encounter), None
            reader = undo_stack.reader
            self.recovery_notices.append(_("The journal was found in {file}.", file=reader.path.name))
        redo_stack = reader.find_node(redo_pointer) if redo_pointer else None
        return undo_stack, redo_stack

    def _load_node_from_sibling_files(self, pointer: HistoryPointer) -> _StoredNode | None:
        """Return the node for `pointer` from another history file, which keeps its name if only the save is renamed."""
        with suppress(OSError):
            for path in self.path.parent.glob(f"*{HISTORY_FILE_SUFFIX}"):
                if path == self.path:
                    continue
                reader = _HistoryReader(path)
                is_orphan = not path.with_suffix("").exists()
                if not reader.read_verified_line(pointer) and not is_orphan:
                    continue
                if node := reader.find_node(pointer):
                    self._all_readers.append(reader)
                    return node
        return None

    def _recover_journal(self, missing_pointer: HistoryPointer, encounter: Encounter) -> HistoryNode:
        """Add a recovery notice, and return a gap node above the intact entries that belong to `encounter`, if any."""
        last_node = self._reader.find_last_intact_node(sys.maxsize, missing_pointer)
        patch = last_node.entry.patch if last_node else None
        previous_encounter = patch.partial_target if patch else encounter
        has_same_title = encounter.title != "" and previous_encounter.title == encounter.title
        if last_node and (previous_encounter.seed == encounter.seed or has_same_title):
            notice = _("The newest part of the journal is missing from {file}. The rest is kept, but cannot be undone.")
        else:
            last_node = None
            notice = _("The journal, {file}, is missing or is another save’s. The encounter itself is whole.")
        self.recovery_notices.append(notice.with_values(file=self.path.name))
        return _create_gap_node(last_node, encounter.clock)

    def open_readers(self) -> None:
        """Open every file that loaded nodes read from, so that they stay readable after an external change."""
        for reader in self._all_readers:
            reader.open_and_snapshot_file()

    def close_readers(self) -> None:
        for reader in self._all_readers:
            reader.close_file()

    def is_intact_on_disk(self) -> bool:
        """Return whether the file at `path` is still the one that was read or appended to, and is no shorter."""
        file_size = self.path.stat().st_size if self.path.exists() else 0
        return file_size >= self._min_file_size and self._reader.is_open_file_still_at_path()

    def _find_written_pointer(self, node: HistoryNode) -> HistoryPointer | None:
        if isinstance(node, _StoredNode) and node.reader is self._reader:
            return node.pointer
        return self._written_pointers.get(node)

    def append_unwritten_nodes(self, head: HistoryNode | None, *, is_undone: bool = False) -> HistoryPointer | None:
        """Append the nodes reachable from `head` that the file lacks, and return the pointer to `head`."""
        if not head:
            return None
        with retry_on_sharing_violation(lambda: self.path.open("a+b")) as file:
            offset = file.seek(0, os.SEEK_END)
            if offset < self._min_file_size or not self._reader.is_open_file_still_at_path():
                self._reader = _HistoryReader(self.path)
                self._all_readers.append(self._reader)
                self._written_pointers.clear()
            new_pointers: dict[HistoryNode, HistoryPointer] = {}

            def find_link_pointer(node: HistoryNode | None) -> HistoryPointer | None:
                if not node:
                    return None
                return new_pointers.get(node) or self._find_written_pointer(node)

            if unwritten_nodes := self._collect_unwritten_nodes(head, is_undone=is_undone):
                offset += _append_newline_if_missing(file, offset)
                for node, links in unwritten_nodes.items():
                    line = _HistoryLine(
                        entry=_StoredEntry.from_entry(node.entry),
                        parent=find_link_pointer(links.parent),
                        is_undone=links.is_undone,
                        alternate_branch=find_link_pointer(links.alternate_branch),
                    )
                    data = msgspec.json.encode(line) + b"\n"
                    new_pointers[node] = HistoryPointer(offset, len(data), zlib.crc32(data))
                    offset += file.write(data)
                file.flush()
                sync_to_disk(file.fileno())
        self._written_pointers.update(new_pointers)
        self._min_file_size = offset
        self.open_readers()
        return self._find_written_pointer(head)

    def _collect_unwritten_nodes(self, head: HistoryNode, *, is_undone: bool) -> dict[HistoryNode, _NodeLinks]:
        """Return the nodes reachable from `head` that the file lacks, each ordered after the nodes that it links to."""
        if self._find_written_pointer(head):
            return {}
        ordered_nodes: dict[HistoryNode, _NodeLinks] = {}
        stack = [(head, _NodeLinks(is_undone, head.parent, head.alternate_branch))]
        while stack:
            node, links = stack[-1]
            for linked_node, is_link_undone in ((links.parent, links.is_undone), (links.alternate_branch, False)):
                if linked_node and linked_node not in ordered_nodes and not self._find_written_pointer(linked_node):
                    next_links = _NodeLinks(is_link_undone, linked_node.parent, linked_node.alternate_branch)
                    stack.append((linked_node, next_links))
                    break
            else:
                stack.pop()
                ordered_nodes[node] = links
        return ordered_nodes


def _append_newline_if_missing(file: BinaryIO, file_size: int) -> int:
    """Append a newline if the last line of `file` is truncated, and return the number of bytes written."""
    file.seek(max(0, file_size - 1))
    last_byte = file.read(1)
    file.seek(0, os.SEEK_END)
    if last_byte in (b"", b"\n"):
        return 0
    return file.write(b"\n")
