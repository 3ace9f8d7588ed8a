"""Changing the language, the theme and the dice mode during play, and saving them to the settings file."""

from collections.abc import Callable
from functools import partial

from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.model.events import Severity
from tracker.presentation.translator import LANGUAGE_NAMES
from tracker.storage import themes
from tracker.storage.settings import save_setting
from tracker.tui.components.styled_text import Line
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.base import ConfirmationMode
from tracker.tui.modes.pages import MenuItem, MenuMode
from tracker.tui.views.status_bars import DICE_MODE_LABELS


def save_preference(screen: GmScreen, key: str, value: str | bool) -> None:
    """Write `value` under `key` in the settings file, and show a warning if that fails."""
    with screen.warn_on_write_error():
        save_setting(screen.directories, key, value)


def _confirm_with_repeated_key(
    screen: GmScreen, action: str, question: Translatable, on_confirm: Callable[[], None]
) -> None:
    """Ask `question`, and call `on_confirm` if the key of `action` is pressed again.

    Without this, typing `d` or `f` with Caps Lock on would change a setting permanently.
    """
    keys = screen.keymap.get_action_keys(action)
    confirm_key = keys[0] if keys else "enter"
    messages = [question, _("If you did not mean this, Caps Lock may be on.")]
    ConfirmationMode(screen, messages, {confirm_key: (_("confirm"), on_confirm)}).open()


def confirm_language_change(screen: GmScreen) -> None:
    """Switch to the next language after confirmation."""
    languages = list(LANGUAGE_NAMES)
    next_language = languages[(languages.index(screen.language) + 1) % len(languages)]
    question = _("Change the language to {language}?", language=LANGUAGE_NAMES[next_language])
    _confirm_with_repeated_key(screen, "language", question, partial(_set_and_save_language, screen, next_language))


def _set_and_save_language(screen: GmScreen, language: str) -> None:
    screen.language = language
    if screen.controller:
        screen.controller.session.language = language
    screen.show_notification(LANGUAGE_NAMES[language])
    save_preference(screen, "lang", language)


def confirm_dice_mode_change(screen: GmScreen) -> None:
    """Switch to the next dice mode after confirmation."""
    dice_modes = list(DiceMode)
    next_dice_mode = dice_modes[(dice_modes.index(screen.settings.dice) + 1) % len(dice_modes)]
    question = _("Change the dice to: {mode}?", mode=DICE_MODE_LABELS[next_dice_mode])
    _confirm_with_repeated_key(screen, "dice_mode", question, partial(set_and_save_dice_mode, screen, next_dice_mode))


def set_and_save_dice_mode(screen: GmScreen, dice_mode: DiceMode) -> None:
    """Apply `dice_mode` to the open game and save it as a preference."""
    screen.settings.dice = dice_mode
    screen.required_controller.game.dice_mode = dice_mode
    screen.show_notification(_("Dice: {mode}", mode=DICE_MODE_LABELS[dice_mode]))
    save_preference(screen, "dice", dice_mode.value)


class ThemeMenuMode(MenuMode):
    """A theme menu that leaves the board visible and previews the selected theme on it."""

    def __init__(self, screen: GmScreen) -> None:
        self._original_theme_name = screen.settings.theme
        labels: dict[str, Translatable] = {"auto": _("the game’s own")}
        for name in themes.collect_theme_paths_by_name(screen.directories):
            try:
                themes.load_theme(screen.directories, name)
            except UserError as error:
                screen.show_notification(_("This theme is skipped. {reason}", reason=error.message), Severity.WARNING)
            else:
                labels.setdefault(name, themes.THEME_ALIASES.get_label(name))
        items = [MenuItem(label, partial(self._apply_theme, name)) for name, label in labels.items()]
        selected_index = list(labels).index(self._original_theme_name) if self._original_theme_name in labels else 0
        super().__init__(screen, "", items, selected_index)

    def _apply_theme(self, name: str) -> None:
        self.screen.settings.theme = name
        self.screen.reload_theme()

    def handle_key(self, key: str) -> None:
        super().handle_key({"left": "up", "right": "down"}.get(key, key))
        if key == "escape":
            self._apply_theme(self._original_theme_name)
        elif key == "enter" and self.selected_item:
            save_preference(self.screen, "theme", self.screen.settings.theme)
        elif self.selected_item:
            self.selected_item.callback()

    def handle_click(self, click_target: int) -> None:
        pass  # the menu has no page, so `click_target` belongs to the board

    def get_page_renderer(self) -> None:
        return None

    def render_prompt(self, width: int) -> list[Line]:
        return [self.render_input_line(_("theme ›"), width)]

    def get_tab_choices(self) -> tuple[list[str], int]:
        matches = self.list_matching_items()
        selected_item = self.selected_item
        labels = [self.screen.translate(item.label) for item in matches]
        return labels, matches.index(selected_item) if selected_item else -1
