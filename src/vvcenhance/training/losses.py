"""How far a filtered frame is from the clean one, in the eyes of frozen networks.

- `backbone`: mean squared error of the detector's backbone features. This is the paper's loss.
- `neck`: the same for the features that its head reads.
- `head`: divergence of its objectness, and of its classes and boxes where there are objects.
  What it finds in the clean frame counts as surer than it says: aiming at its own doubts would
  teach the filter to hedge.
- `resnet`: mean squared error of a ResNet's features, if one is given.
- `pixels`: mean squared error of the samples.
- `teacher`: mean squared error against another filter's output, in place of all of these.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from vvcenhance.detection.yolo import Yolo
from vvcenhance.postfilter.network import Network
from vvcenhance.training.resnet import ResNet
from vvcenhance.training.sampling import Crops

Critic = Callable[[Sequence[Tensor], Crops], dict[str, Tensor]]
"""Takes the filtered planes of some crops, and gives each term of the loss."""

_LIFT, _SURE = 1.5, 0.25  # Logits, reached in full from this confidence up.
_USUAL_DIVERGENCE = 6


class TeacherCritic:
    def __init__(self, teacher: Network) -> None:
        self._teacher = teacher

    def __call__(self, filtered: Sequence[Tensor], crops: Crops) -> dict[str, Tensor]:
        with torch.no_grad():
            wanted = crops.filtered_by(self._teacher)
        return {"teacher": _mean_squared_error(zip(filtered, wanted, strict=True))}


class DetectorCritic:
    def __init__(self, yolo: Yolo, resnet: ResNet | None, terms: Collection[str]) -> None:
        self._yolo, self._resnet = yolo, resnet
        self.terms = [term for term in terms if term != "resnet" or resnet]
        self._sees_neck = "neck" in terms or "head" in terms

    def __call__(self, filtered: Sequence[Tensor], crops: Crops) -> dict[str, Tensor]:
        layout = self._yolo.layout
        taps = layout.backbone_taps + (layout.neck_taps if self._sees_neck else ())
        with torch.no_grad():
            clean_rgb = crops.as_detector_sees(crops.clean)
            wanted = self._yolo.tap(clean_rgb, taps)
        rgb = crops.as_detector_sees(filtered)
        seen = self._yolo.tap(rgb, taps)
        losses = {
            "backbone": _mean_squared_error(
                (seen[tap], wanted[tap]) for tap in layout.backbone_taps
            ),
            "pixels": _mean_squared_error(zip(filtered, crops.clean, strict=True)),
        }
        if self._sees_neck:
            losses["neck"] = _mean_squared_error(
                (seen[tap], wanted[tap]) for tap in layout.neck_taps
            )
            losses["head"] = _head_divergence(self._yolo.logits(seen), self._yolo.logits(wanted))
        if self._resnet and "resnet" in self.terms:
            # It costs far more than a small detector, so it sees a quarter of each batch.
            part = max(1, len(rgb) // 4)
            features = zip(self._resnet(rgb[:part]), self._resnet(clean_rgb[:part]), strict=True)
            losses["resnet"] = _mean_squared_error(features)
        return {term: losses[term] for term in self.terms}


def _mean_squared_error(pairs: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    return torch.stack([functional.mse_loss(a.float(), b.float()) for a, b in pairs]).sum()


def _head_divergence(seen: Sequence[Tensor], wanted: Sequence[Tensor]) -> Tensor:
    ours, theirs = (
        torch.cat([level.flatten(1, 3) for level in side], 1).float() for side in (seen, wanted)
    )
    presence = theirs[..., 4].sigmoid()
    confidence = presence * theirs[..., 5:].amax(2).sigmoid()
    lift = _LIFT * (confidence / _SURE).clamp(max=1)
    total = _divergence(ours[..., 4], theirs[..., 4] + lift).sum(1)
    places = (confidence > 0.01).nonzero(as_tuple=True)
    ours, theirs = ours[places], theirs[places]
    best = functional.one_hot(theirs[:, 5:].argmax(1), theirs.shape[1] - 5)
    classes = _divergence(ours[:, 5:], theirs[:, 5:] + best * lift[places][:, None]).sum(1)
    boxes = (ours[:, :4].sigmoid() - theirs[:, :4].sigmoid()).square().sum(1)
    total = total.index_add(0, places[0], presence[places] * (classes + 10 * boxes))
    # The root keeps one crowded crop from outweighing a hundred others.
    return (total + _USUAL_DIVERGENCE).sqrt().mean()


def _divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    """Kullback-Leibler, between two chances given as logits."""
    return (
        functional.softplus(logits)
        - functional.softplus(wanted)
        - wanted.sigmoid() * (logits - wanted)
    )
