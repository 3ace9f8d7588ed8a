"""The board dimensions that depend on the terminal size and on the number of combatants."""

BORDER_HEIGHT = 2
HEADER_AND_HINT_HEIGHT = 2
# Pairs of a minimum terminal width and the width of the left column, widest first.
_LEFT_COLUMN_BREAKPOINTS = ((180, 60), (140, 52), (116, 44), (100, 40), (0, 34))
_MIN_BOX_HEIGHT = 3
_MIN_JOURNAL_HEIGHT = 6
_PREFERRED_JOURNAL_HEIGHT = 7
_TALL_TERMINAL_HEIGHT = 30


def get_min_command_bar_height(terminal_height: int) -> int:
    """Return the minimum height of the command bar.

    A tall terminal reserves a row for the preview, since moving the board is the most expensive part of a key press.
    """
    return 2 if terminal_height >= _TALL_TERMINAL_HEIGHT else 1


def compute_left_column_width(terminal_width: int) -> int:
    column_width = next(width for min_width, width in _LEFT_COLUMN_BREAKPOINTS if terminal_width >= min_width)
    return min(terminal_width // 2, column_width)


def compute_initiative_list_height(row_count: int, board_height: int) -> int:
    """Return the height for `row_count` rows, limited so that the sidebar keeps two fifths of `board_height`."""
    min_sidebar_height = max(_MIN_BOX_HEIGHT, board_height * 2 // 5)
    return max(0, min(row_count + BORDER_HEIGHT, board_height - min_sidebar_height))


def compute_max_panel_grid_height(terminal_height: int, board_height: int) -> int:
    """Return the maximum height of the panels. A prompt or a banner shrinks the journal first, so they do not move."""
    default_board_height = terminal_height - HEADER_AND_HINT_HEIGHT - get_min_command_bar_height(terminal_height)
    is_tall = terminal_height >= _TALL_TERMINAL_HEIGHT
    journal_height = max(_PREFERRED_JOURNAL_HEIGHT if is_tall else _MIN_JOURNAL_HEIGHT, default_board_height // 4)
    return max(1, min(default_board_height - journal_height, board_height - _MIN_BOX_HEIGHT))
