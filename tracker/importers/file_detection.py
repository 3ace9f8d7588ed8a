"""File type detection by signature and suffix, kept separate so that opening TOML loads no other importer."""

from pathlib import Path

from tracker.core import limits
from tracker.importers.toml_encounter import TomlEncounter, has_combatant_table, parse_toml_encounter
from tracker.storage.file_decoding import decode_text, decode_utf8_with_fallback

DELIMITED_TEXT_SUFFIXES = (".csv", ".tsv")
_ZIP_SIGNATURE = b"PK\x03\x04"
_UNSUPPORTED_SIGNATURES = {
    b"%PDF": "PDF",
    b"\xd0\xcf\x11\xe0": ".xls / .doc",
    b"{\\rtf": "RTF",
    b"<?xml": "XML",
    b"<!DOC": "HTML",
    b"<html": "HTML",
}


def is_workbook(data: bytes) -> bool:
    return data.startswith(_ZIP_SIGNATURE)


def detect_unsupported_format(data: bytes) -> str | None:
    """Return the format name if `data` starts with the signature of a known but unsupported format."""
    return next((name for signature, name in _UNSUPPORTED_SIGNATURES.items() if data.startswith(signature)), None)


def parse_if_toml_encounter(path: Path, data: bytes, encoding: str = "") -> TomlEncounter | None:
    """Parse `data`, the content of `path`, as a TOML encounter. Return None if it is in another format."""
    suffix = path.suffix.lower()
    if is_workbook(data) or detect_unsupported_format(data) or suffix in (*DELIMITED_TEXT_SUFFIXES, ".json"):
        return None
    text = decode_text(data, encoding) if encoding else decode_utf8_with_fallback(data)
    if suffix == ".toml" or has_combatant_table(text):
        return parse_toml_encounter(text, limits.MAX_TEMPLATES)
    return None
