"""Format detection and dispatch: the entry point for `import`, `library`, `scene` and opening a file."""

import re
from collections.abc import Callable, Sequence

from tracker.commands.import_warnings import ENCODING_INFERRED_EVENT
from tracker.commands.spec import Roster
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import strip_color_codes
from tracker.engine.ruleset import Ruleset
from tracker.importers.documents import parse_json, parse_yaml
from tracker.importers.file_detection import DELIMITED_TEXT_SUFFIXES, detect_unsupported_format, is_workbook
from tracker.importers.roster_builder import ImportOptions, RosterBuilder, create_no_combatant_error
from tracker.importers.stat_blocks import fifth_edition, obsidian, old_school, oubliees
from tracker.importers.tabular.markdown import has_markdown_table, has_transposed_hp_table
from tracker.importers.tabular.table_files import import_delimited_text, import_markdown_tables, import_workbook
from tracker.importers.tools import (
    dnd_beyond,
    five_e_bits,
    five_e_tools,
    foundry_dnd5e,
    foundry_oubliees,
    generic_sheet,
    improved_initiative,
    open5e,
)
from tracker.importers.tools.tool_format import import_creatures
from tracker.storage.file_decoding import decode_text, detect_encoding

# Ordered from most to least specific.
TOOL_FORMATS = (
    five_e_bits.FORMAT,
    open5e.FORMAT,
    improved_initiative.FORMAT,
    foundry_oubliees.FORMAT,
    foundry_dnd5e.FORMAT,
    five_e_tools.FORMAT,
    dnd_beyond.FORMAT,
    generic_sheet.FORMAT,
)
# Each module defines `has_stat_blocks(text)` and `import_stat_blocks(builder, text)`.
STAT_BLOCK_FORMATS = (obsidian, old_school, fifth_edition, oubliees)
IMPORTABLE_SUFFIXES = (".toml", ".csv", ".tsv", ".txt", ".md", ".json", ".db", ".xlsx", ".ods", ".yml", ".yaml")

_YAML_SUFFIXES = (".yaml", ".yml")
_JSON_START_PATTERN = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\]{"0-9-]|\[\s*[\[\]{0-9]|null|true|false))')
_YAML_LINE_PATTERN = re.compile(r" *(?:- +)?[\w-]+:(?: |$)| *- |---")
_MAX_SAMPLE_LINES = 200
_MIN_PROSE_WORDS = 6


def parse_roster(ruleset: Ruleset, data: bytes, suffix: str, options: ImportOptions) -> Roster:
    """Parse the file content `data`, detecting its format from the content and the file name's `suffix`."""
    builder = RosterBuilder(ruleset, options)
    if format_name := detect_unsupported_format(data):
        raise _create_unsupported_format_error(format_name)
    if is_workbook(data):
        options.reject_inapplicable_options("encoding")
        import_workbook(builder, data)
    else:
        options.reject_inapplicable_options("sheet")
        encoding = options.encoding or detect_encoding(data)
        if not options.encoding and not encoding.lower().startswith(("utf", "ascii")):
            builder.report_inference(ENCODING_INFERRED_EVENT, encoding=encoding)
        import_text(builder, strip_color_codes(decode_text(data, encoding)), suffix)
    return builder.build_roster()


def import_text(builder: RosterBuilder, text: str, suffix: str) -> None:
    """Add the combatants in `text` to `builder`, detecting the format from `text` and `suffix`."""
    if not text.strip():
        raise create_no_combatant_error()
    if suffix in DELIMITED_TEXT_SUFFIXES:
        import_delimited_text(builder, text)
    elif builder.options.columns:
        import_table = import_markdown_tables if has_markdown_table(text) else import_delimited_text
        import_table(builder, text)
    elif suffix == ".json" or _JSON_START_PATTERN.match(text):
        _import_document(builder, parse_json(text), "JSON")
    elif suffix in _YAML_SUFFIXES:
        _import_document(builder, parse_yaml(text), "YAML")
    elif try_import_stat_blocks(builder, text):
        return
    elif has_markdown_table(text):
        import_markdown_tables(builder, text)
    else:
        _import_yaml_or_delimited_text(builder, text)


def _import_yaml_or_delimited_text(builder: RosterBuilder, text: str) -> None:
    """Classify `text` by its first lines, then import it as YAML or delimited text, or reject it as prose."""
    lines = [line for line in text.split("\n", _MAX_SAMPLE_LINES)[:_MAX_SAMPLE_LINES] if line.strip()]
    if _is_majority_matching(lines, _YAML_LINE_PATTERN.match) and any(":" in line for line in lines):
        if obsidian.is_markdown_with_front_matter(text):
            raise _create_unsupported_format_error("Markdown")
        _import_document(builder, parse_yaml(text), "YAML")
    elif _is_majority_matching(lines, _is_prose):
        raise UserError("no creature was found in this text: it holds neither a stat block nor a table.")
    else:
        import_delimited_text(builder, text)


def _is_majority_matching(lines: Sequence[str], predicate: Callable[[str], object]) -> bool:
    """Return whether more than half of `lines` satisfy `predicate`."""
    return 2 * sum(1 for line in lines if predicate(line)) > len(lines)


def _is_prose(line: str) -> bool:
    return len(line.split()) >= _MIN_PROSE_WORDS and not re.search(r"[\t;|]|,\S|,\s*[-+]?[0-9]", line)


def try_import_stat_blocks(builder: RosterBuilder, text: str) -> bool:
    """Add the stat blocks in `text` to `builder`. Return False if there are none."""
    importer = next((module for module in STAT_BLOCK_FORMATS if module.has_stat_blocks(text)), None)
    if not importer or has_transposed_hp_table(text):
        return False
    importer.import_stat_blocks(builder, text)
    return True


def _create_unsupported_format_error(format_name: str) -> UserError:
    return UserError(
        "this {kind} is in a format that is not read. These are: CSV, .xlsx and .ods tables, our own TOML, "
        "stat blocks as text, and the JSON of {tools}.",
        kind=format_name,
        tools=[tool_format.name for tool_format in TOOL_FORMATS],
    )


def _import_document(builder: RosterBuilder, document: object, format_name: str) -> None:
    """Import `document` with the first tool format that finds creatures in it."""
    for tool_format in TOOL_FORMATS:
        if creatures := tool_format.extract_creatures(document):
            import_creatures(builder, tool_format, tool_format.merge_sibling_files(creatures, builder.options))
            return
    raise _create_unsupported_format_error(format_name)
