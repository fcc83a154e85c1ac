"""Rules that update variables from their gradients, with Keras's formulas and defaults.

Each also takes `weight_decay`, and one of `clipnorm`, `clipvalue` and `global_clipnorm`. A traced
step may use an optimizer from its first call.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tracefn import _core, _pickling, _variable
from tracefn._ops import build
from tracefn._staging.context import traceable
from tracefn._variable import Variable

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]


class Optimizer:
    """What the optimizers share. `learning_rate` may be a function, called at each update."""

    def __init__(
        self,
        learning_rate: Any,
        rule: dict[str, Any],
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        name: str | None = None,
    ) -> None:
        self.name = name or type(self).__name__
        is_live = callable(learning_rate) or isinstance(learning_rate, Variable)
        self._rate_source = learning_rate if is_live else None
        limits = {"clipnorm": clipnorm, "clipvalue": clipvalue, "global_clipnorm": global_clipnorm}
        numbers: dict[str, Any] = (
            rule
            | limits
            | {"weight_decay": weight_decay or 0, "learning_rate": self._rate(learning_rate)}
        )
        settings = {
            key: None if value is None and key in limits else float(value)
            for key, value in numbers.items()
        }
        self._adopt(settings, _core.Optimizer.make(settings))

    def _adopt(self, settings: dict[str, float | None], native: Any) -> None:
        self._settings = settings
        self._native = native
        self._learning_rate = _variable.from_handle(native.learning_rate())
        self._iterations = _variable.from_handle(native.iterations())

    def __reduce__(self) -> _pickling.Reduced:
        own = ("_settings", "_native", "_learning_rate", "_iterations")
        state = {name: value for name, value in vars(self).items() if name not in own}
        trained = [list(map(_variable.from_handle, each)) for each in self._native.trained()]
        fields = self._settings, self._learning_rate, self._iterations, trained
        return *_pickling.reduced("optimizer", type(self), *fields), state

    @staticmethod
    def _rate(source: Any) -> Any:
        return traceable(source)() if callable(source) else source

    @property
    def learning_rate(self) -> Variable:
        """A variable. Assigning to it, or to this property, also changes traced steps."""
        return self._rate_source if isinstance(self._rate_source, Variable) else self._learning_rate

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        if callable(self._rate_source):
            raise TypeError("the learning rate comes from a function, and so cannot be set")
        self.learning_rate.assign(value)

    @property
    def iterations(self) -> Variable:
        """How many updates it has made."""
        return self._iterations

    @property
    def variables(self) -> list[Variable]:
        """All of its state."""
        return list(map(_variable.from_handle, self._native.variables()))

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]]) -> Variable:
        """Updates each variable whose gradient is not None, and returns `iterations`."""
        pairs = list(grads_and_vars)
        for _, variable in pairs:
            if not isinstance(variable, Variable):
                raise TypeError(f"an optimizer updates variables, but got {variable!r}")
        if self._rate_source is not None:
            rate = _core.convert(self._rate(self._rate_source))
            self._learning_rate.assign(build.cast(rate, self._learning_rate.dtype))
        gradients = [None if g is None else _core.convert(g, None, v.dtype) for g, v in pairs]
        self._native.apply(gradients, [variable.handle for _, variable in pairs])
        for gradient, variable in pairs:
            if gradient is not None and variable.constraint is not None:
                variable.assign(variable.constraint(variable))
        return self._iterations

    def apply(self, grads: Iterable[Any], trainable_variables: Iterable[Variable]) -> None:
        """As `apply_gradients`, from two lists."""
        self.apply_gradients(zip(grads, trainable_variables, strict=True))


@_pickling.restores("optimizer")
def _restore(
    cls: type[Optimizer],
    settings: dict[str, float | None],
    learning_rate: Variable,
    iterations: Variable,
    trained: list[list[Variable]],
) -> Optimizer:
    handles = [[variable.handle for variable in each] for each in trained]
    optimizer = cls.__new__(cls)
    optimizer._adopt(
        settings, _core.Optimizer.resume(settings, learning_rate.handle, iterations.handle, handles)
    )
    return optimizer


class SGD(Optimizer):
    """Gradient descent, with `momentum` if that is not 0."""

    def __init__(
        self,
        learning_rate: Any = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, {"momentum": momentum, "nesterov": nesterov}, **options)


class Adam(Optimizer):
    """Steps that are scaled by running means of the gradient and of its square."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        rule = {"beta_1": beta_1, "beta_2": beta_2, "epsilon": epsilon, "amsgrad": amsgrad}
        super().__init__(learning_rate, rule, **options)


class AdamW(Adam):
    """Adam, with a weight decay that is apart from the gradient."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        weight_decay: float = 0.004,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(
            learning_rate, beta_1, beta_2, epsilon, amsgrad, weight_decay=weight_decay, **options
        )
