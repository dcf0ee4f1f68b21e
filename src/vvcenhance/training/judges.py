"""The frozen networks that a run trains against: a detector and perhaps a ResNet, or a teacher."""

from collections.abc import Collection
from pathlib import Path

from vvcenhance.detection.download import find_weights
from vvcenhance.detection.loader import load_yolo
from vvcenhance.detection.yolo import Yolo
from vvcenhance.engine.engine import Engine
from vvcenhance.errors import UsageError
from vvcenhance.postfilter.model_file import load_model, model_path
from vvcenhance.postfilter.network import Network
from vvcenhance.training.losses import Critic, DetectorCritic, TeacherCritic
from vvcenhance.training.resnet import ResNet
from vvcenhance.training.settings import TrainSettings


class Judges:
    """Loads them at once, so that a broken file is named before any footage is coded."""

    stride, usual_size = 32, 640

    def __init__(self, settings: TrainSettings) -> None:
        self._resnet = None
        self._network: Network | Yolo
        if settings.teacher and settings.resnet:
            raise UsageError("With --teacher, nothing else judges the filter. Leave out --resnet.")
        if settings.teacher:
            self.files = {"teacher": model_path(settings.teacher)}
            self._network = load_model(settings.teacher).network
            return
        self.files = {"detector": find_weights(settings.weights)}
        self._network = yolo = load_yolo(self.files["detector"])
        self.stride, self.usual_size = yolo.stride, yolo.usual_size
        if settings.resnet:
            self.files["resnet"] = Path(settings.resnet)
            self._resnet = ResNet(self.files["resnet"])

    def critic(self, engine: Engine, terms: Collection[str]) -> Critic:
        if isinstance(self._network, Network):
            return TeacherCritic(engine.prepare(self._network))
        resnet = self._resnet and engine.prepare(self._resnet)
        return DetectorCritic(engine.prepare(self._network), resnet, terms)
