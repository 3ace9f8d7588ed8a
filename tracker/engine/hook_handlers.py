"""Hook handlers, which represent both the decorated methods of plugins and the triggers of rulesets."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from types import FunctionType
from typing import Any

from msgspec import Struct

from tracker.core.model.combatant import Combatant
from tracker.engine.hooks import Hook

# Takes the context, the combatant and the hook, and returns the updated combatant.
type _HookCallback = Callable[[Any, Combatant, Any], Combatant]


class HookHandler(Struct, frozen=True):
    """A callback for one hook type. Plugins run in the order of `rulesets/registry.py`, and triggers in file order."""

    hook_type: type[Hook]
    callback: _HookCallback
    # The callback runs after the combatant is committed, so that it can execute commands. It receives the combatant
    # as it was when the hook was dispatched.
    is_deferred: bool = False
    # If set, the handler runs only for a combatant with this condition, or for this condition's lifecycle hooks.
    condition: str = ""


class HookSubscribers:
    """The handlers of one hook type. Deferred handlers run after all immediate ones, each in registration order."""

    def __init__(self) -> None:
        self.immediate_callbacks: list[_HookCallback] = []
        self.deferred_handlers: list[HookHandler] = []
        self.get_deferred_handlers = lru_cache(maxsize=256)(self._filter_deferred_handlers)

    def add_handler(self, handler: HookHandler) -> None:
        if handler.is_deferred:
            self.deferred_handlers.append(handler)
        else:
            self.immediate_callbacks.append(handler.callback)

    def _filter_deferred_handlers(self, condition_names: frozenset[str]) -> list[HookHandler]:
        return [
            handler
            for handler in self.deferred_handlers
            if not handler.condition or handler.condition in condition_names
        ]


def on[F: Callable[..., Combatant]](*hook_types: type[Hook]) -> Callable[[F], F]:
    """Return a decorator that subscribes a plugin method to `hook_types`."""

    def mark_method(method: F) -> F:
        vars(method)["hook_types"] = hook_types
        return method

    return mark_method


def iter_decorated_handlers(plugin: object) -> Iterator[HookHandler]:
    """Yield a handler for each hook type of each method of `plugin` that `on` decorates, in definition order."""
    members: dict[str, object] = {}
    for base in reversed(type(plugin).__mro__):
        members.update(vars(base))
    for name, member in members.items():
        if isinstance(member, FunctionType):
            for hook_type in vars(member).get("hook_types", ()):
                yield HookHandler(hook_type, getattr(plugin, name))
