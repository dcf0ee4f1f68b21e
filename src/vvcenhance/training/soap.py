"""SOAP (Vyas et al., arXiv 2409.11321): Adam, in the eigenbasis of the gradients' covariance.

The filter is tiny beside the networks that judge it, so a dearer step that goes further is free.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.9, 0.97
_STEPS_BETWEEN_BASES = 10
_LONGEST_ROTATED_AXIS = 256


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Any], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                # A kernel's two sides count as one axis.
                gradient = parameter.grad.flatten(min(2, parameter.ndim - 1))
                direction = _direction(gradient, self.state[parameter])
                parameter.sub_(direction.reshape(parameter.shape), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        axes = [a for a, length in enumerate(gradient.shape) if length <= _LONGEST_ROTATED_AXIS]
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["covariances"] = {a: gradient.new_zeros([gradient.shape[a]] * 2) for a in axes}
        state["bases"] = {a: torch.eye(gradient.shape[a], device=gradient.device) for a in axes}
    state["step"] += 1
    step, bases = state["step"], state["bases"]
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_(_rotated(gradient, bases).square(), 1 - _DECAY)
    spread = (state["square"] / (1 - _DECAY**step)).sqrt() + 1e-12
    scaled = (_rotated(state["mean"], bases) / (1 - _MOMENTUM**step) / spread).clamp(-1, 1)
    direction = _rotated(scaled, {axis: basis.T for axis, basis in bases.items()})
    for axis, covariance in state["covariances"].items():
        rows = gradient.movedim(axis, 0).reshape(len(covariance), -1)
        covariance.lerp_(rows @ rows.T, 1 - _DECAY)
        if step % _STEPS_BETWEEN_BASES == 0:
            basis = torch.linalg.eigh(covariance.double()).eigenvectors.float()
            # Each new direction inherits the variance of the old ones that it is made of.
            state["square"] = _rotated(state["square"], {axis: (bases[axis].T @ basis).square()})
            bases[axis] = basis
    return direction


def _rotated(values: Tensor, bases: dict[int, Tensor]) -> Tensor:
    for axis, basis in bases.items():
        values = (values.movedim(axis, -1) @ basis).movedim(-1, axis)
    return values
