"""Update the French catalog from the source, compile it, and print the messages that have no translation."""

import ast
import io
import sys
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE_DIRECTORY = Path(__file__).parent.parent / "tracker"
PO_PATH = PACKAGE_DIRECTORY / "presentation/locale/fr/LC_MESSAGES/tracker.po"
MO_PATH = PO_PATH.with_suffix(".mo")
# By the name of a callable: the indexes of its arguments that are message templates.
TEMPLATE_INDEXES = {
    "_": [0],
    "ngettext": [0, 1],
    "register_event_type": [1],
    "register_incapacitation_event_type": [1],
    "_register_import_warning": [1],
    "UserError": [0],
    "NoOpError": [0],
    "EmptySelectionError": [0],
    "TriggerError": [0],
    "FileInUseError": [0],
    "__init__": [0],
}


def find_message_id(call):
    """Return the literal template of `call`, its (singular, plural) pair, or None if it has neither."""
    callable_name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
    indexes = TEMPLATE_INDEXES.get(callable_name, [])
    templates = [getattr(call.args[index], "value", None) for index in indexes if index < len(call.args)]
    if not templates or not all(isinstance(template, str) for template in templates):
        return None
    return templates[0] if len(templates) == 1 else tuple(templates)


def extract_messages():
    """Return the first source file of each message id. Babel's extractor misses calls inside f-strings."""
    paths_by_message_id = {}
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        calls = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
            if (message_id := find_message_id(call)) is not None:
                paths_by_message_id.setdefault(message_id, path.relative_to(PACKAGE_DIRECTORY).as_posix())
    return paths_by_message_id


def read_catalog():
    with PO_PATH.open("rb") as file:
        return read_po(file)


def compile_catalog(catalog):
    output = io.BytesIO()
    write_mo(output, catalog)
    return output.getvalue()


def main():
    old_catalog = read_catalog()
    catalog = Catalog("fr", header_comment="# The tracker in French.", fuzzy=False)
    catalog.mime_headers = old_catalog.mime_headers
    for message_id, path in extract_messages().items():
        old_message = old_catalog.get(message_id)
        catalog.add(message_id, old_message.string if old_message else None, [(path, None)])
    with PO_PATH.open("wb") as file:
        write_po(file, catalog, width=0, include_lineno=False)
    MO_PATH.write_bytes(compile_catalog(read_catalog()))
    untranslated_ids = [message.id for message in catalog if not all(message.string or [""])]
    for message_id in untranslated_ids:
        print(repr(message_id))
    return bool(untranslated_ids)


if __name__ == "__main__":
    sys.exit(main())
