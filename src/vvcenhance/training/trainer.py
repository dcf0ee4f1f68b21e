"""The training loop."""

import copy
import functools
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from vvcenhance.engine.engine import Engine
from vvcenhance.errors import VvcEnhanceError
from vvcenhance.postfilter.network import Network
from vvcenhance.training.checkpoint import Checkpoint, Plan
from vvcenhance.training.losses import Critic
from vvcenhance.training.recipes import Recipe
from vvcenhance.training.sampling import Crops, Sampler
from vvcenhance.training.soap import Soap

log = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 15.0
_VALIDATIONS = 5
_FEWEST_CROPS_A_CORE = 2
_WARM_UP_STEPS, _DECAYING_PART = 20, 0.8
_DIVERGED = 100  # Times the loss without a filter.


class DivergedError(VvcEnhanceError):
    pass


@dataclass(frozen=True)
class Budget:
    """Training stops at whichever comes first."""

    steps: int | None
    minutes: float | None

    def used(self, state: Checkpoint) -> float:
        by_steps = state.step / self.steps if self.steps else 0
        by_time = state.seconds / 60 / self.minutes if self.minutes else 0
        return max(by_steps, by_time)


class Trainer:
    def __init__(
        self,
        network: Network,
        critic: Critic,
        samplers: Sequence[Sampler],
        recipe: Recipe,
        engine: Engine,
        seed: int,
    ) -> None:
        self.network = network.to(engine.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._critic, self._recipe, self._engine, self._seed = critic, recipe, engine, seed
        self._training, self._held_out = samplers
        kind = Soap if recipe.optimiser == "soap" else torch.optim.Adam
        groups = [
            {"params": [parameter], "pace": _pace(self.network, name, recipe)}
            for name, parameter in self.network.named_parameters()
        ]
        self._optimiser = kind(groups, lr=recipe.learning_rate)
        self._scaler = torch.GradScaler(engine.device.type, enabled=engine.dtype == torch.float16)
        cores = torch.get_num_threads() if engine.device.type == "cpu" else 1
        self._parts = max(1, min(cores, recipe.batch // _FEWEST_CROPS_A_CORE))
        self._map: Callable[..., Iterator[Any]] = map
        self._stateful = {
            "network": self.network,
            "optimiser": self._optimiser,
            "scaler": self._scaler,
        }

    def start(self, job: str, plan: Plan) -> Checkpoint:
        unfiltered = self._held_out_terms(filtered=False)
        weights, relative = self._recipe.terms, self._recipe.relative
        total = sum(weights[term] for term in unfiltered)
        scales = {
            term: weights[term] / (total * max(value, 1e-12) if relative else 1)
            for term, value in unfiltered.items()
        }
        state = Checkpoint(
            job, plan, scales, sum(scales[term] * unfiltered[term] for term in scales), {}
        )
        self._validate(state)
        return state

    def resume(self, state: Checkpoint) -> None:
        for name, part in self._stateful.items():
            part.load_state_dict(state.states[name])

    def run(
        self, state: Checkpoint, budget: Budget, path: Path, progress: Callable[[float], None]
    ) -> None:
        """Train until the budget is used. `state.best_weights` is then the result."""
        saved_at, started = -math.inf, time.monotonic() - state.seconds
        with ThreadPoolExecutor(1) as reader, self._side_by_side():
            upcoming = reader.submit(self._training.draw, f"{self._seed} {state.step}")
            while (used := budget.used(state)) < 1:
                if state.seconds - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                    state.states = {
                        name: part.state_dict() for name, part in self._stateful.items()
                    }
                    state.save(path)
                    saved_at = state.seconds
                crops = upcoming.result()
                upcoming = reader.submit(self._training.draw, f"{self._seed} {state.step + 1}")
                state.training_losses.append(self._step(crops, state, used))
                state.step += 1
                state.seconds = time.monotonic() - started
                if int(budget.used(state) * _VALIDATIONS) > int(used * _VALIDATIONS):
                    self._validate(state)
                progress(min(budget.used(state), 1))
        if state.step not in state.held_out_losses:
            self._validate(state)

    def _step(self, crops: Crops, state: Checkpoint, used: float) -> float:
        rate = self._recipe.learning_rate
        if self._recipe.decays:
            rate *= min((state.step + 1) / _WARM_UP_STEPS, 1, (1 - used) / _DECAYING_PART)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["pace"]
        parameters = list(self.network.parameters())

        def judge(part: Crops) -> tuple[float, Sequence[Tensor]]:
            terms = self._terms(part, filtered=True)
            loss = torch.stack([state.scales[term] * value for term, value in terms.items()]).sum()
            loss = loss * len(part.qps) / len(crops.qps)
            weighted = self._scaler.scale(loss * crops.weight)
            return loss.item(), torch.autograd.grad(weighted, parameters)

        losses, gradients = zip(*self._map(judge, crops.split(self._parts)), strict=True)
        if not math.isfinite(loss := sum(losses)):
            raise DivergedError(f"Training diverged at step {state.step}, so no model was saved.")
        for parameter, *shares in zip(parameters, *gradients, strict=True):
            parameter.grad = functools.reduce(torch.add, shares)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return float(loss)

    @contextmanager
    def _side_by_side(self) -> Iterator[None]:
        """On a CPU, a few crops to each core scale better than all cores on each small layer."""
        if self._parts == 1:
            yield
            return
        with self._engine.workers(self._parts) as pool:
            self._map = pool.map
            try:
                yield
            finally:
                self._map = map

    def _terms(self, crops: Crops, *, filtered: bool) -> dict[str, Tensor]:
        dtype, planes = self._engine.dtype, crops.coded
        with torch.autocast(self._engine.device.type, dtype, enabled=dtype != torch.float32):
            if filtered:
                planes = crops.filtered_by(self.network)
            return self._critic(planes, crops)

    def _held_out_terms(self, *, filtered: bool) -> dict[str, float]:
        @torch.no_grad()
        def judge(index: int) -> dict[str, Tensor]:
            return self._terms(self._held_out.draw(f"held out {index}"), filtered=filtered)

        batches = list(self._map(judge, range(self._recipe.held_out_batches)))
        return {term: sum(b[term].item() for b in batches) / len(batches) for term in batches[0]}

    def _validate(self, state: Checkpoint) -> None:
        terms = self._held_out_terms(filtered=True)
        loss = sum(state.scales[term] * value for term, value in terms.items())
        if state.step and not loss <= _DIVERGED * max(
            state.unfiltered_loss, state.held_out_losses[0]
        ):
            raise DivergedError(f"Training diverged by step {state.step}, so no model was saved.")
        if not state.step or loss < min(state.held_out_losses.values()):
            state.best_weights = copy.deepcopy(self.network.state_dict())
        state.held_out_losses[state.step] = loss
        log.info(
            f"Step {state.step}: held-out loss {loss:.5g} ({state.unfiltered_loss:.5g} with no "
            "filter)."
        )


def _pace(network: Network, name: str, recipe: Recipe) -> float:
    """What a parameter's rate is multiplied by."""
    if recipe.paces is None:
        return 1
    layer = network.get_submodule(name.rpartition(".")[0])
    usual_size = (2 / layer.weight[0].numel()) ** 0.5 if isinstance(layer, torch.nn.Conv2d) else 1
    return float(usual_size * math.prod(v for part, v in recipe.paces.items() if part in name))
