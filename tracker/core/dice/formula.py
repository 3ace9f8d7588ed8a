"""Dice formulas, checks and their parser. No input is ever passed to `eval`."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import truncate_text
from tracker.core.text.numbers import parse_integer, validate_magnitude

type BinaryOperator = Callable[[int, int], int]

PERCENTILE_SIDES = 100
_MAX_POSTFIX_TOKENS = 50_000

_POOL_REGEX = (
    r"(?P<count>[0-9]*)d(?P<sides>[0-9]+|%)(?P<reroll>r[0-9]+)?"
    r"(?:(?P<selection>k[hl]|d[hl]|k(?=[0-9]))(?P<selected>[0-9]*))?(?P<explodes>!)?"
)
_TOKEN_PATTERN = re.compile(
    rf"\s*(?:{_POOL_REGEX}|(?P<repeats>[0-9]+)\(|(?P<number>[0-9]+)|(?P<function>min|max)\s*\("
    r"|(?P<name>[^\W\d]\w*)|(?P<symbol>[-+*/(),]))"
)
IDENTIFIER_PATTERN = re.compile(r"(?<![\w%])(?!d[0-9%]|(?:min|max)\s*\()[^\W\d]\w*")
DICE_PATTERN = re.compile(r"(?<![^\W\d])[dD][0-9%]")
_MULTIPLICATION_X_PATTERN = re.compile(r"(?<=[0-9%)!])\s*x\s*(?=[0-9(])")
# A negative value needs parentheses only next to `*` or `/`, or after another minus sign.
_REDUNDANT_PARENTHESES_PATTERN = re.compile(r"(?:^|\+)\((-[0-9]+)\)(?![*/])")
_SIMPLE_FORMULA_PATTERN = re.compile(r"[0-9]*d[0-9]+(?:[-+][0-9]+)*|[0-9]+(?:[-+*][0-9]+)*")
_COMPARISON_PATTERN = re.compile(r"(<=|>=|==|!=(?!\s*$)|<|>|=)")
_ASCII_OPERATOR_TRANSLATION = str.maketrans("−–×", "--*")

COMPARISON_OPERATORS: dict[str, Callable[[int, int], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}


def _floor_divide(dividend: int, divisor: int) -> int:
    if divisor == 0:
        raise UserError("Division by zero ({value}/0): expected a non-zero divisor.", value=dividend)
    return dividend // divisor


_ADDITIVE_OPERATORS: dict[str, BinaryOperator] = {"+": operator.add, "-": operator.sub}
_MULTIPLICATIVE_OPERATORS: dict[str, BinaryOperator] = {"*": operator.mul, "/": _floor_divide}
_FUNCTIONS: dict[str, BinaryOperator] = {"min": min, "max": max}


class DicePool(Struct, frozen=True):
    """Identical dice that are rolled together, such as `4d6kh3`."""

    die_count: int
    sides: int
    keep_count: int
    keeps_lowest: bool = False
    explodes: bool = False
    # Each die that shows this face or a lower one is rolled again, once: `2d6r2`.
    max_rerolled_face: int = 0

    def sum_kept_dice(self, values: Iterable[int]) -> int:
        """Return the sum of the `keep_count` highest `values`, or of the lowest if `keeps_lowest` is set."""
        if self.keep_count == self.die_count:
            return sum(values)
        return sum(sorted(values, reverse=not self.keeps_lowest)[: self.keep_count])


# A `str` token is a variable name.
type _PostfixToken = int | str | DicePool | BinaryOperator


class Formula:
    """An expression of dice, integers and variables, stored in postfix order so that evaluation does not recurse."""

    __slots__ = ("constant_term", "pools", "postfix_tokens", "text", "variables")

    def __init__(self, text: str, postfix_tokens: tuple[_PostfixToken, ...]) -> None:
        self.text = text
        self.postfix_tokens = postfix_tokens
        self.pools = tuple(token for token in postfix_tokens if isinstance(token, DicePool))
        self.variables = frozenset(token for token in postfix_tokens if isinstance(token, str))
        # The constant term, if the formula is at most one pool plus a constant. This fast path covers nearly every
        # roll, and a long wait makes 100,000 of them.
        self.constant_term: int | None = None
        if _SIMPLE_FORMULA_PATTERN.fullmatch(text):
            self.constant_term = self.compute_total(lambda _pool: 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def bind_variables(self, bindings: Iterable[tuple[str, int | str]]) -> Formula:
        """Return a copy with each variable replaced by its value in `bindings`: an integer or a formula's text."""
        return _parse_with_bindings(self.text, tuple(bindings))

    def with_modifier(self, modifier: int) -> Formula:
        return _parse_with_modifier(self.text, modifier) if modifier else self

    def with_added_formula(self, other: Formula) -> Formula:
        if not other.pools:
            return self.with_modifier(other.compute_total())
        return parse_formula(self.text + other.signed_text)

    @property
    def signed_text(self) -> str:
        return self.text if self.text.startswith("-") else f"+{self.text}"

    def with_die_replaced(self, old_sides: int, new_sides: int) -> Formula:
        return parse_formula(re.sub(rf"d{old_sides}(?![0-9])", f"d{new_sides}", self.text))

    def with_dice_doubled(self) -> Formula:
        """Return a copy with twice as many dice: `2d10+6` becomes `4d10+6`."""
        return _parse_with_dice_doubled(self.text)

    def with_first_pool_rolled_twice(self, *, keep_highest: bool) -> Formula:
        """Return a copy that rolls the first pool twice and keeps the higher or the lower result."""

        def duplicate_pool(match: re.Match[str]) -> str:
            if match["count"] in ("", "1") and not any(match.group("reroll", "selection", "explodes")):
                selection = "kh1" if keep_highest else "kl1"
                return f"2d{match['sides']}{selection}"
            function_name = "max" if keep_highest else "min"
            return f"{function_name}({match[0]},{match[0]})"

        return parse_formula(re.sub(rf"(?<!\w){_POOL_REGEX}", duplicate_pool, self.text, count=1))

    @property
    def explodes(self) -> bool:
        return any(pool.explodes for pool in self.pools)

    @property
    def has_fixed_die_count(self) -> bool:
        """Whether no die explodes or is rerolled."""
        return not any(pool.explodes or pool.max_rerolled_face for pool in self.pools)

    def reduce_tokens[T](
        self, evaluate_operand: Callable[[int | DicePool], T], apply_operator: Callable[[BinaryOperator, T, T], T]
    ) -> T:
        """Evaluate the formula with `evaluate_operand` and `apply_operator`. Raise `UserError` at a variable."""
        stack: list[T] = []
        for token in self.postfix_tokens:
            if isinstance(token, str):
                raise _build_syntax_error(self.text)
            if callable(token):
                right = stack.pop()
                stack[-1] = apply_operator(token, stack[-1], right)
            else:
                stack.append(evaluate_operand(token))
        return stack[0]

    def compute_total(self, roll_pool: Callable[[DicePool], int] = lambda pool: pool.keep_count) -> int:
        """Return the total, calling `roll_pool` for the result of each pool. By default, every die rolls 1."""
        if self.constant_term is None:
            return self.reduce_tokens(
                lambda operand: operand if isinstance(operand, int) else roll_pool(operand), _apply_operator
            )
        if self.pools:
            return _apply_operator(operator.add, self.constant_term, roll_pool(self.pools[0]))
        return self.constant_term

    def compute_bounds(self) -> tuple[int, int]:
        """Return the minimum and maximum totals, ignoring explosions."""
        return self.reduce_tokens(_get_operand_bounds, _combine_bounds)


def _get_operand_bounds(operand: int | DicePool) -> tuple[int, int]:
    if isinstance(operand, int):
        return operand, operand
    return operand.keep_count, operand.keep_count * operand.sides


def _combine_bounds(
    operation: BinaryOperator, left_bounds: tuple[int, int], right_bounds: tuple[int, int]
) -> tuple[int, int]:
    results = [_apply_operator(operation, left, right) for left in left_bounds for right in right_bounds]
    return min(results), max(results)


@lru_cache(maxsize=1024)
def _parse_with_bindings(text: str, bindings: tuple[tuple[str, int | str], ...]) -> Formula:
    values = dict(bindings)
    text = IDENTIFIER_PATTERN.sub(lambda match: _format_operand(values[match[0]]), text)
    return parse_formula(_REDUNDANT_PARENTHESES_PATTERN.sub(r"\1", text))


@lru_cache(maxsize=1024)
def _parse_with_modifier(text: str, modifier: int) -> Formula:
    return parse_formula(f"{text}{modifier:+d}")


@lru_cache(maxsize=256)
def _parse_with_dice_doubled(text: str) -> Formula:
    def double_pool(match: re.Match[str]) -> str:
        count = 2 * int(match["count"] or 1)
        selection = f"{match['selection']}{2 * int(match['selected'] or 1)}" if match["selection"] else ""
        return f"{count}d{match['sides']}{match['reroll'] or ''}{selection}{match['explodes'] or ''}"

    return parse_formula(re.sub(rf"(?<!\w){_POOL_REGEX}", double_pool, text))


def _apply_operator(operation: BinaryOperator, left: int, right: int) -> int:
    result = operation(left, right)
    validate_magnitude(result)
    return result


def _format_operand(value: int | str) -> str:
    if isinstance(value, int):
        return f"{value:d}" if value >= 0 else f"({value:d})"
    return value if value.isalnum() else f"({value})"


class Check:
    """A roll compared with a target, such as `2d6 <= con*2`."""

    __slots__ = ("comparison", "roll", "target", "variables")

    def __init__(self, roll: Formula, comparison: str, target: Formula) -> None:
        self.roll = roll
        self.comparison = comparison
        self.target = target
        self.variables = roll.variables | target.variables

    @property
    def is_roll_under(self) -> bool:
        return self.comparison.startswith("<")

    @property
    def text(self) -> str:
        return f"{self.roll.text} {self.comparison} {self.target.text}"


def evaluate_comparison(total: int, comparison: str, target: int) -> bool:
    return COMPARISON_OPERATORS[comparison](total, target)


def parse_check(text: str) -> Check:
    """Parse `text` as a roll, a comparison operator and a target without dice."""
    match _COMPARISON_PATTERN.split(text.replace("≤", "<=").replace("≥", ">=")):
        case [roll_text, comparison, target_text]:
            target = parse_formula(target_text)
            if not target.pools:
                return Check(parse_formula(roll_text), comparison, target)
    raise UserError("“{text}” is not a check: try d20+con >= 10 or 2d6 <= con*2.", text=truncate_text(text))


def parse_amount_formula(text: str) -> Formula:
    """Parse `text` as a command's amount: a non-negative number, or a dice formula without variables."""
    formula = parse_formula(text)
    minimum, maximum = formula.compute_bounds()
    validate_magnitude(maximum)
    if not formula.pools and minimum < 0:
        raise UserError("Amount “{value}” is negative: expected 0 or more.", value=truncate_text(text))
    return formula


@lru_cache(maxsize=4096)
def parse_formula(text: str) -> Formula:
    """Parse `text` as a formula. Raise `UserError` if it is malformed or has too many dice."""
    text = _MULTIPLICATION_X_PATTERN.sub("*", text.lower().translate(_ASCII_OPERATOR_TRANSLATION).strip())
    formula = Formula("".join(text.split()), _FormulaParser(text).parse_to_postfix())
    if sum(pool.die_count for pool in formula.pools) > limits.MAX_DICE_PER_FORMULA:
        raise build_dice_limit_error(text)
    return formula


def build_dice_limit_error(formula_text: str) -> UserError:
    return UserError(
        "“{value}” rolls too many dice: the limit is {limit}, explosions included.",
        value=truncate_text(formula_text),
        limit=limits.MAX_DICE_PER_FORMULA,
    )


def _build_syntax_error(formula_text: str) -> UserError:
    return UserError("“{text}” is not a number or dice: try 7 or 2d6+1.", text=truncate_text(formula_text))


class _FormulaParser:
    """A recursive descent parser that converts a formula to postfix order."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = self._iter_tokens()
        self._lookahead = next(self._tokens, None)
        self._output: list[_PostfixToken] = []

    def parse_to_postfix(self) -> tuple[_PostfixToken, ...]:
        self._parse_sum(depth=0)
        if self._lookahead:
            raise _build_syntax_error(self._text)
        return tuple(self._output)

    def _iter_tokens(self) -> Iterator[re.Match[str]]:
        position = 0
        while position < len(self._text):
            token = _TOKEN_PATTERN.match(self._text, position)
            if not token:
                raise _build_syntax_error(self._text)
            position = token.end()
            yield token

    def _consume_token(self) -> re.Match[str]:
        token = self._lookahead
        if not token:
            raise _build_syntax_error(self._text)
        self._lookahead = next(self._tokens, None)
        return token

    def _is_next_symbol(self, symbol: str) -> bool:
        return self._lookahead is not None and self._lookahead["symbol"] == symbol

    def _expect_symbol(self, symbol: str) -> None:
        if not self._is_next_symbol(symbol):
            raise _build_syntax_error(self._text)
        self._consume_token()

    def _parse_sum(self, depth: int) -> None:
        # A leading minus negates the whole product, so that `-dex/2+10` equals `10-dex/2`.
        self._parse_binary_operations(
            _ADDITIVE_OPERATORS, lambda: self._parse_optional_negation(self._parse_product, depth)
        )

    def _parse_product(self, depth: int) -> None:
        self._parse_binary_operations(
            _MULTIPLICATIVE_OPERATORS, lambda: self._parse_optional_negation(self._parse_primary, depth)
        )

    def _parse_optional_negation(self, parse_operand: Callable[[int], None], depth: int) -> None:
        if self._is_next_symbol("-"):
            self._consume_token()
            self._output.append(0)
            parse_operand(depth)
            self._output.append(operator.sub)
        else:
            parse_operand(depth)

    def _parse_binary_operations(self, operators: dict[str, BinaryOperator], parse_operand: Callable[[], None]) -> None:
        parse_operand()
        while self._lookahead and self._lookahead["symbol"] in operators:
            symbol = self._consume_token()["symbol"]
            parse_operand()
            self._output.append(operators[symbol])

    def _parse_primary(self, depth: int) -> None:
        token = self._consume_token()
        if depth > limits.MAX_NESTING_DEPTH:
            raise _build_syntax_error(self._text)
        if token["sides"]:
            self._output.append(_parse_pool(token))
        elif token["number"]:
            self._output.append(parse_integer(token["number"]))
        elif token["name"]:
            self._output.append(token["name"])
        elif token["repeats"]:
            self._parse_repetition(parse_integer(token["repeats"], minimum=1), depth)
        elif token["function"]:
            self._parse_sum(depth + 1)
            self._expect_symbol(",")
            self._parse_sum(depth + 1)
            self._expect_symbol(")")
            self._output.append(_FUNCTIONS[token["function"]])
        elif token["symbol"] == "(":
            self._parse_sum(depth + 1)
            self._expect_symbol(")")
        else:
            raise _build_syntax_error(self._text)

    def _parse_repetition(self, repeat_count: int, depth: int) -> None:
        """Parse a group that is rolled `repeat_count` times and summed, such as `4(d4+1)`."""
        start_index = len(self._output)
        self._parse_sum(depth + 1)
        self._expect_symbol(")")
        repeated_tokens: list[_PostfixToken] = [*self._output[start_index:], operator.add]
        if start_index + len(repeated_tokens) * repeat_count > _MAX_POSTFIX_TOKENS:
            raise build_dice_limit_error(self._text)
        self._output += repeated_tokens * (repeat_count - 1)


def _parse_pool(token: re.Match[str]) -> DicePool:
    count = parse_integer(token["count"] or "1")
    sides = PERCENTILE_SIDES if token["sides"] == "%" else parse_integer(token["sides"])
    selection = token["selection"] or ""
    keep_count = count
    if selection:
        selected_count = parse_integer(token["selected"] or "1")
        keep_count = count - selected_count if selection.startswith("d") else selected_count
    max_rerolled_face = parse_integer(token["reroll"][1:]) if token["reroll"] else 0
    explodes = bool(token["explodes"])
    if not (max_rerolled_face < sides and 1 <= keep_count <= count) or (explodes and max_rerolled_face):
        raise UserError("“{text}” cannot be rolled: try d6, 2d6 or 4d6kh3.", text=truncate_text(token[0].strip()))
    return DicePool(count, sides, keep_count, selection in ("kl", "dh"), explodes, max_rerolled_face)
