"""Key names, the default key bindings, and the keymap that applies the user's overrides to them.

Actions are identified by name, so that the first frame does not have to import `tracker.tui.actions`.
"""

import re
from collections.abc import Mapping, Sequence

from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.i18n.normalization import find_closest_match, normalize_keyword, truncate_text
from tracker.rulesets.registry import PLUGIN_KEY_BINDINGS

# A key, and the label of its action.
type KeyHint = tuple[str, Message]

QUIT_KEYS = ("ctrl+c", "ctrl+q")
# In a prompt or a form, this key switches to the alternative choices.
PROMPT_TOGGLE_KEY = "ctrl+t"

# The keys bound to each action, by action name.
DEFAULT_KEYS = {
    "next": ("n", " "),
    "round": ("r",),
    "minute": ("m",),
    "wait": ("w",),
    "skip": (".",),
    "rest": ("z",),
    "alarm": ("!",),
    "fight": ("s",),
    "hold": ("y",),
    "attack": ("b",),
    "opportunity": ("O",),
    "area": ("Z",),
    "aim": ("V",),
    "check": ("v",),
    "damage": ("d",),
    "heal": ("h",),
    "effect": ("c",),
    "clear": ("C",),
    "poison": ("p",),
    "aid": ("f",),
    "use": ("i",),
    "give": ("+",),
    "take": ("-",),
    "add": ("a",),
    "party": ("A",),
    "character": ("E",),
    "library": ("B",),
    "initiatives": ("t",),
    "edit": ("e",),
    "remove": ("delete",),
    "clear_dead": ("X",),
    "keep": ("K",),
    "down": ("j", "down"),
    "up": ("k", "up"),
    "next_member": ("right",),
    "previous_member": ("left",),
    "first": ("home",),
    "last": ("end",),
    "mark": ("x",),
    "find": ("/",),
    "sheet": ("enter",),
    "undo": ("u",),
    "redo": ("U",),
    "correct": ("=",),
    "offer": ("tab",),
    "edit_offer": ("shift+tab",),
    "command": (":",),
    "journal": ("l",),
    "story": ("L",),
    "older": ("pageup",),
    "newer": ("pagedown",),
    "forecast": ("P",),
    **{name: (binding.default_key,) for name, binding in PLUGIN_KEY_BINDINGS.items()},
    "recap": ("R",),
    "post": ("M",),
    "web": ("W",),
    "encounters": ("o",),
    "dice_mode": ("D",),
    "theme": ("T",),
    "language": ("F",),
    "help": ("?", "f1"),
    "palette": ("ctrl+p",),
    "cancel": ("escape",),
    "quit": ("q",),
}

_KEY_NAME_ALIASES = get_alias_table("key_name")
_FUNCTION_KEY_PATTERN = re.compile(r"f[1-9][0-9]?")
_SUPPORTED_MODIFIERS = {"ctrl", "shift"}
# A terminal sends these as Backspace, Tab and Enter.
_AMBIGUOUS_KEYS = ("ctrl+h", "ctrl+i", "ctrl+j", "ctrl+m")


class Keymap:
    """The mapping between keys and action names.

    If two actions have the same key, an override wins over a default, and an earlier override over a later one.
    """

    def __init__(self, overrides: Mapping[str, Sequence[str]]) -> None:
        self.config_warnings: list[Message] = []
        self._actions_by_key: dict[str, str] = {}
        self._keys_by_action: dict[str, list[str]] = {action: [] for action in DEFAULT_KEYS}
        user_bindings = self._parse_overrides(overrides)
        default_bindings = {action: keys for action, keys in DEFAULT_KEYS.items() if action not in user_bindings}
        for action, keys in (*user_bindings.items(), *default_bindings.items()):
            for key in dict.fromkeys(keys):
                bound_action = self._actions_by_key.setdefault(key, action)
                if bound_action == action:
                    self._keys_by_action[action].append(key)
                elif action in user_bindings:
                    warning = _("config.toml: the key {key} is given to both {winner} and {loser}; {winner} keeps it.")
                    self.config_warnings.append(
                        warning.with_values(key=get_key_label(key), winner=bound_action, loser=action)
                    )

    def _parse_overrides(self, overrides: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """Return the valid entries of `overrides`, and add a warning to `config_warnings` for each invalid one."""
        bindings = {}
        for name, key_specs in overrides.items():
            action = _find_action_name(name)
            if not action:
                closest_action = find_closest_match(name, DEFAULT_KEYS, min_similarity=0)
                warning = _("config.toml: “{word}” is not an action. The nearest is {near}; the help lists them all.")
                self.config_warnings.append(warning.with_values(word=truncate_text(name), near=closest_action))
            elif invalid_specs := [key_spec for key_spec in key_specs if not _parse_key(key_spec)]:
                warning = _("config.toml: {action} cannot have the key “{key}”. Try n, space, f2 or ctrl+n.")
                self.config_warnings.append(warning.with_values(action=action, key=truncate_text(invalid_specs[0])))
            else:
                bindings[action] = [key for key in map(_parse_key, key_specs) if key]
        return bindings

    def find_bound_action(self, key: str) -> str | None:
        return self._actions_by_key.get(key)

    def get_action_keys(self, action: str) -> list[str]:
        return self._keys_by_action.get(action, [])

    def get_primary_key_label(self, action: str) -> Translatable:
        """Return the label of the first key of `action`, or, if it has none, its name in the command palette."""
        keys = self.get_action_keys(action)
        return get_key_label(keys[0]) if keys else action


def get_key_label(key: str) -> Translatable:
    """Return the display name of `key`, such as "Esc" for "escape"."""
    if len(key) == 1 and key != " ":
        return key
    if key == "shift+tab":
        return _("Shift+Tab")
    key_name = "space" if key == " " else key
    return _KEY_NAME_ALIASES.get_label(key_name) if key_name in _KEY_NAME_ALIASES.ids else key.title()


def _find_action_name(text: str) -> str | None:
    """Return the action name that equals `text` once both are normalized, or None."""
    keyword = normalize_keyword(text)
    return next((action for action in DEFAULT_KEYS if normalize_keyword(action) == keyword), None)


def _parse_key(key_spec: str) -> str | None:
    """Return the canonical name of the key `key_spec`, or None if it is invalid or cannot be bound."""
    if len(key_spec) == 1:
        return key_spec if key_spec.isprintable() else None
    *modifiers, base_key = key_spec.strip().lower().split("+")
    key_name = _KEY_NAME_ALIASES.find_id(base_key)
    if not key_name and (len(base_key) == 1 or _FUNCTION_KEY_PATTERN.fullmatch(base_key)):
        key_name = base_key
    if not key_name or not _SUPPORTED_MODIFIERS.issuperset(modifiers):
        return None
    if len(key_name) == 1 and modifiers == ["shift"]:
        return key_name.upper()
    key = "+".join([*sorted(modifiers), key_name])
    if key in QUIT_KEYS or key in _AMBIGUOUS_KEYS:
        return None
    return " " if key == "space" else key
