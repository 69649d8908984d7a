"""The text of a formula: its terms, and the columns and Python names that they read."""

import ast
import builtins
import inspect
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ....numerics.functions import Portable

if TYPE_CHECKING:
    import formulaic
    from formulaic.parser.types import Factor, Term

_TEXT_OR_BACKTICKS = re.compile(r"""('(?:\\.|[^'])*'|"(?:\\.|[^"])*")|`(.*?)`""")


@dataclass(frozen=True, eq=False)
class Formula(Portable):
    """A formula with one response, and what its names meant where it was written."""

    text: str
    names: frozenset[str]
    scope: dict[str, object]

    def in_calling_scope(self) -> "Formula":
        """Look up the names that have no meaning yet in the user's code that is running."""
        frame, inside = inspect.currentframe(), (__name__.partition(".")[0], "numpy", "contextlib")
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] in inside:
            frame = frame.f_back
        there = ChainMap(frame.f_locals, frame.f_globals) if frame else ChainMap()
        found = {name: there[name] for name in self.names - set(self.scope) if name in there}
        return replace(self, scope=self.scope | {name: _kept(v) for name, v in found.items()})

    def sides(self, columns: Collection[str]) -> "tuple[Expression, list[Term]]":
        """Give the response and the terms. A dot stands for the columns not in the response."""
        parsed = _parsed(self.text, [])
        response = self.expression(parsed.lhs[0].factors[0], columns)
        if "." in self.text:
            parsed = _parsed(self.text, [name for name in columns if name not in response.columns])
        return response, list(parsed.rhs)

    def expression(self, factor: "Factor", columns: Collection[str]) -> "Expression":
        """Settle which of a factor's names are columns of a table."""
        if factor.eval_method.value == "lookup":
            return Expression(factor.expr, "_0", {"_0": factor.expr}, {}, factor.expr)
        tree = _tree(factor.expr)
        reader = _Reader(tree, columns, self.scope)
        tree = reader.visit(tree)
        if not reader.aliases and (values := reader.values):  # a variable cannot be a column
            reader.aliases = {values[0]: values[0]}
        inner = tree.args[0] if _is_call(tree, "C") and tree.args else tree
        bare = reader.aliases.get(ast.unparse(inner), factor.expr)
        return Expression(factor.expr, ast.unparse(tree), reader.aliases, reader.context, bare)


@dataclass(frozen=True, eq=False)
class Expression(Portable):
    """A factor of a term, as Python code that reads columns by ``aliases``."""

    name: str
    code: str
    aliases: dict[str, str]
    context: dict[str, object]
    bare: str  # its name without any C() or Q() around one column

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return list(dict.fromkeys(self.aliases.values()))

    @property
    def computes(self) -> bool:
        """Whether it does more than pass one column on."""
        return list(self.aliases.values()) != [self.bare]


def parse(formula: str) -> Formula:
    """Check a formula, and keep the caller's functions and variables that it names."""
    from formulaic.parser.algos import tokenize

    if not isinstance(formula, str):
        raise TypeError(
            f"formula must be text, but formula={formula!r}. It comes first: RegressionModel('y ~ "
            "x', prior)."
        )
    parsed, tokens = _parsed(formula, []), list(tokenize(formula))
    left = tokens[: next((i for i, t in enumerate(tokens) if t.token.startswith("~")), 0)]
    kinds = [token.kind.value for token in left if token.kind.value != "context"]
    if kinds not in (["name"], ["python"]) or len(parsed.lhs) != 1:
        raise ValueError(
            f"formula must have one response, but formula={formula!r}. Write it as 'y ~ x', with "
            "any arithmetic inside I(), as in 'I(y - z) ~ x'."
        )
    if isinstance(parsed.rhs, tuple):
        raise ValueError(
            f"formula must have one set of terms, but {formula!r} has a '|'. For groups use by=, "
            "and for 'or' write I(a | b)."
        )
    for base, sign in pairwise(tokens):
        if sign.token in ("**", "^") and base.kind.value != "context" and base.token != ".":
            raise ValueError(
                f"A power must be inside I(), since outside it crosses terms, but formula="
                f"{formula!r}. Write I({base.token}**2), for example."
            )
    trees = [_tree(token.token) for token in tokens if token.kind.value == "python"]
    return Formula(formula, frozenset(_names(trees)), {}).in_calling_scope()


def _kept(value: Any) -> object:
    """Give a value from the user's scope in a form that stays as it is, and can be pickled."""
    if isinstance(value, list | dict | set | np.ndarray):
        return copy(value)
    stateful = inspect.isfunction(value) and hasattr(value, "__is_stateful_transform__")
    if stateful and len(kinds := getattr(value, "registry", {})) == 1:
        return _Stateful(kinds[object])
    return value


@dataclass(frozen=True)
class _Stateful:
    """A function under formulaic's ``stateful_transform``, whose own wrapper cannot be pickled."""

    function: Callable[..., object]
    __is_stateful_transform__ = True

    def __call__(self, *args: object, **options: object) -> object:
        from formulaic.transforms import stateful_transform

        return stateful_transform(self.function)(*args, **options)


def _parsed(text: str, dot: list[str]) -> "formulaic.Formula":
    import formulaic

    try:
        return formulaic.Formula(text, _context={"__formulaic_variables_available__": dot})
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"formula must be valid, but {text!r} is not: {error}") from None


def _tree(code: str) -> ast.expr:
    code = _TEXT_OR_BACKTICKS.sub(lambda found: found[1] or f"Q({found[2]!r})", code)
    try:
        return ast.parse(code.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"formula must be valid, but {code!r} is not: {error.msg}") from None


def _names(trees: Iterable[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _is_call(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) == name


def _kind(values: object) -> str:
    return getattr(getattr(values, "dtype", None), "kind", "")


def _counted(values: Any) -> Any:
    """Make booleans add up; to NumPy their sum is 'or'."""
    return values * 1 if _kind(values) == "b" else values


def _real(values: Any) -> Any:
    """Make integers floats, whose powers do not wrap around."""
    return values * 1.0 if _kind(values) in ("i", "u") else values


def _logical(values: Any) -> Any:
    """Refuse a column of numbers: ``~`` would turn 1 into -2, and ``k ^ 2`` is no square."""
    if _kind(values) not in ("b", ""):
        raise TypeError("~ and ^ take booleans; for numbers, write k == 0 or k**2")
    return values


_GUARDS: dict[type, Callable[[Any], Any]] = {  # what an operator's first operand goes through
    ast.Add: _counted,
    ast.Sub: _counted,
    ast.USub: _counted,
    ast.Pow: _real,
    ast.BitXor: _logical,
    ast.Invert: _logical,
}


def _exp10(values: Any) -> Any:
    """Give 10 to a power; formulaic's gives the tenth power."""
    return 10.0**values


class _Reader(ast.NodeTransformer):
    """Sorts names into columns and context.

    Each mention of a column gets its own alias, since formulaic files a transform's state under
    its text, and gives none to the first of two that are spelt alike.
    """

    def __init__(self, tree: ast.AST, columns: Collection[str], scope: dict[str, object]) -> None:
        from formulaic.transforms import TRANSFORMS

        nodes = list(ast.walk(tree))
        self.called = [node.func for node in nodes if isinstance(node, ast.Call)]
        self.local = {node.arg for node in nodes if isinstance(node, ast.arg)} | _names(
            node.target for node in nodes if isinstance(node, ast.comprehension)
        )
        self.columns, self.scope, self.transforms = columns, scope, TRANSFORMS
        self.aliases: dict[str, str] = {}
        self.context: dict[str, object] = {}
        self.values: list[str] = []

    def _column(self, name: str) -> ast.Name:
        alias = name if name in self.local else f"_{len(self.aliases)}"
        self.aliases[alias] = name
        return ast.Name(alias)

    def _guarded(self, operator: ast.AST, operand: ast.expr) -> ast.expr:
        if not (guard := _GUARDS.get(type(operator))):
            return operand
        self.context[guard.__name__] = guard
        return ast.Call(ast.Name(guard.__name__), [operand], [])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if _is_call(node, "Q") and node.args and isinstance(node.args[0], ast.Constant | ast.Name):
            quoted = node.args[0]
            named = quoted.value if isinstance(quoted, ast.Constant) else self.scope.get(quoted.id)
            return self._column(str(ast.unparse(quoted) if named is None else named))
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        name, called = node.id, node in self.called
        if name in self.columns and not called:
            return self._column(name)
        if name in self.scope and (not called or callable(self.scope[name])):
            value, alias = self.scope[name], name if name in self.local else f"_own_{name}"
            self.context[alias] = value
            self.values += [] if callable(value) or inspect.ismodule(value) else [name]
            return ast.Name(alias)
        if name == "exp10":
            self.context[name] = _exp10
        if not (called or name in self.local or name in self.transforms or hasattr(builtins, name)):
            return self._column(name)  # which the table will be found to lack
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.generic_visit(node)
        # The body of a lambda cannot see the names that formulaic evaluates with.
        for name in sorted(_names([node.body]) & {*self.context, *self.transforms} - self.local):
            node.args.kwonlyargs.append(ast.arg(name))
            node.args.kw_defaults.append(ast.Name(name))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        node.left = self._guarded(node.op, node.left)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        node.operand = self._guarded(node.op, node.operand)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        written = ast.unparse(node)
        self.generic_visit(node)
        for side in (node.left, *node.comparators):
            if (
                isinstance(side, ast.BinOp)
                and isinstance(side.op, ast.BitAnd | ast.BitOr)
                and _names([side.right]) & set(self.aliases)
            ):
                raise ValueError(
                    "A comparison must be in brackets beside & or |, which bind first, but the "
                    f"formula has {written}. Write it as (x > 2) & late."
                )
        return node
