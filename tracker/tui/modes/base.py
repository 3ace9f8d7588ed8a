"""The `Mode` base class, and the generic modes for confirmation and text input."""

from collections.abc import Callable, Sequence

from tracker.core.i18n.messages import Message, Translatable, _
from tracker.tui.components.line_editor import LineEditor
from tracker.tui.components.styled_text import Line, RegionContent, build_line, wrap_lines
from tracker.tui.controller import EncounterController
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint

# A function that renders a page, given its width and height.
type PageRenderer = Callable[[int, int], RegionContent]
# The label and the handler of each key.
type KeyBindings = dict[str, tuple[Message, Callable[[], None]]]

CANCEL_HINT: KeyHint = ("escape", _("cancel"))
BACK_HINT: KeyHint = ("escape", _("back"))


class Mode:
    """A state of the UI that handles input and supplies the page, the prompt and the key hints."""

    def __init__(self, screen: GmScreen) -> None:
        self.screen = screen

    @property
    def controller(self) -> EncounterController:
        return self.screen.required_controller

    def open(self) -> None:
        """Push this mode onto the mode stack."""
        self.screen.mode_stack.append(self)

    def close(self) -> None:
        """Remove this mode from the mode stack, if it is there."""
        if self in self.screen.mode_stack:
            self.screen.mode_stack.remove(self)

    def handle_key(self, key: str) -> None:
        """Handle a press of `key`."""
        raise NotImplementedError

    def list_key_hints(self) -> list[KeyHint]:
        """Return the keys and labels to display on the hint line."""
        raise NotImplementedError

    def get_page_renderer(self) -> PageRenderer | None:
        """Return the renderer for the body of the screen, or None to keep the body of the mode below."""
        return None

    def get_tab_choices(self) -> tuple[list[str], int]:
        """Return the choices that Tab cycles through, and the selected index or -1. They precede the key hints."""
        return [], -1

    def render_prompt(self, width: int) -> list[Line]:
        """Return the rows to display directly above the hint line."""
        return []

    def handle_paste(self, text: str) -> None:
        """Handle pasted `text`, which is never interpreted as key presses."""

    def handle_click(self, click_target: int) -> None:
        """Handle a click on `click_target`, which is a combatant id or a row index."""

    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None:
        """Scroll by `row_delta` rows. `over_journal` is true if the mouse pointer is over the journal."""

    def start_deferred_work(self) -> None:
        """Preload what the first key would otherwise wait for. This is called after the first frame."""

    def apply_background_results(self) -> None:
        """Apply the results of finished background work. This is called before each frame."""

    def request_quit(self) -> None:
        """Save and quit, asking for confirmation if the encounter cannot be saved."""
        screen = self.screen
        if not screen.controller or screen.controller.autosave.flush():
            screen.should_exit = True
            return

        def quit_without_saving() -> None:
            screen.should_exit = True

        warning = _("This encounter is NOT SAVED. Go back and type “:save FILE” to write it elsewhere.")
        ConfirmationMode(screen, [warning], {"Q": (_("quit anyway"), quit_without_saving)}).open()


def render_warnings(screen: GmScreen, warnings: Sequence[Translatable], width: int) -> list[Line]:
    """Return `warnings` as styled rows, wrapped to `width`."""
    rows = [build_line(" ", screen.render_text(warning, "warning", "bold")) for warning in warnings]
    return wrap_lines(rows, width, indent=3)


class ConfirmationMode(Mode):
    """A question answered with a key of `bindings`. Other keys are ignored, so type-ahead cannot answer it."""

    def __init__(
        self,
        screen: GmScreen,
        messages: Sequence[Translatable],
        bindings: KeyBindings,
        escape_hint: KeyHint = CANCEL_HINT,
    ) -> None:
        super().__init__(screen)
        self._messages = messages
        self._bindings = bindings
        self._escape_hint = escape_hint

    def handle_key(self, key: str) -> None:
        if key in self._bindings:
            _label, handler = self._bindings[key]
            self.close()
            handler()
        elif key == "escape":
            self.close()

    def render_prompt(self, width: int) -> list[Line]:
        return render_warnings(self.screen, self._messages, width)

    def list_key_hints(self) -> list[KeyHint]:
        hints = [(key, label) for key, (label, _handler) in self._bindings.items()]
        return [*hints, self._escape_hint]


class TextInputMode(Mode):
    """A mode with a line editor. If `submit_input` raises `UserError`, the text remains for correction."""

    def __init__(self, screen: GmScreen, editor: LineEditor | None = None) -> None:
        super().__init__(screen)
        self.editor = editor or LineEditor()

    def handle_key(self, key: str) -> None:
        if key == "escape":
            self.close()
        elif key == "enter":
            self.submit_input()
        else:
            self.editor.handle_key(key)

    def handle_paste(self, text: str) -> None:
        self.editor.insert_text(text.strip("\r\n"))

    def submit_input(self) -> None:
        """Process the editor's text when Enter is pressed."""
        raise NotImplementedError

    def render_input_line(self, label: Translatable, width: int) -> Line:
        return self.editor.render_with_label(self.screen.translate(label), width)

    def list_key_hints(self) -> list[KeyHint]:
        return [("enter", _("OK")), CANCEL_HINT]


class TextPromptMode(TextInputMode):
    """A single-line prompt that passes the stripped text to `on_submit`."""

    def __init__(
        self, screen: GmScreen, label: Message, on_submit: Callable[[str], None], initial_text: str = ""
    ) -> None:
        super().__init__(screen, LineEditor(initial_text, select_all=True))
        self._label = label
        self._on_submit = on_submit

    def submit_input(self) -> None:
        self._on_submit(self.editor.text.strip())
        self.close()

    def render_prompt(self, width: int) -> list[Line]:
        return [self.render_input_line(self._label, width)]
