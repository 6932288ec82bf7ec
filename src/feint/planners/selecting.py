"""Heads that choose from a fixed vocabulary of plans."""

import torch
from torch import Tensor, nn

from feint.core.batch import Streams
from feint.core.model import Decision
from feint.planners.encoder import Encoded
from feint.planners.fixed_paths import FixedPaths
from feint.planners.parts import POSES, SUB_SCORES, Lesson, Reader, Scorer, aggregate, read_points, scoring_loss

VOCABULARY_SIZE = 2048
SHORTLIST = 32


class VocabularyHead(nn.Module):
    """As GTRS-Dense: every plan gets an imitation logit and one for each sub-score."""

    vocabulary: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("vocabulary", torch.zeros(VOCABULARY_SIZE, POSES, 3))
        self.scorer = Scorer()
        self._paths: dict[torch.device, FixedPaths] = {}

    def _logits(self, scene: Encoded) -> Tensor:
        device, cells = scene.ground.device, scene.ground.shape[2:]
        if cells.numel() > 1 and device not in self._paths:  # the blind planner has no ground to read
            self._paths[device] = FixedPaths(read_points(self.vocabulary), cells)
        each = self.scorer.reader.each_of_vocabulary(scene, self.vocabulary, self._paths.get(device))
        return torch.stack([self.scorer.heads(features) for features in each])

    def forward(self, scene: Encoded, streams: Streams) -> Decision:
        scores = aggregate(self._logits(scene))
        return Decision.best_of(scores, self.vocabulary.expand(len(scores), -1, -1, -1))

    def loss(self, scene: Encoded, lesson: Lesson, generator: torch.Generator) -> Tensor:
        return scoring_loss(self.scorer(scene, lesson.plans), lesson.plans, lesson.sub_scores, lesson.teacher)


class TwoStageHead(VocabularyHead):
    """As GTRS-Aug: the best few go to a second network, which compares them and corrects their logits."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.reader = Reader(width)
        self.compare = nn.TransformerEncoderLayer(width, 2, width, dropout=0, batch_first=True, norm_first=True)
        self.correct = nn.Sequential(nn.ReLU(), nn.Linear(width, 1 + len(SUB_SCORES)))

    def _refine(self, scene: Encoded, plans: Tensor, logits: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
        best = aggregate(logits).topk(size).indices
        plans, logits = _rows(plans, best), _rows(logits, best)
        return best, plans, logits + self.correct(self.compare(self.reader(scene, plans))).float()

    def forward(self, scene: Encoded, streams: Streams) -> Decision:
        logits = self._logits(scene)
        coarse = Decision.best_of(aggregate(logits), self.vocabulary.expand(len(logits), -1, -1, -1))
        _, plans, refined = self._refine(scene, coarse.choices, logits, SHORTLIST)
        return Decision.best_of(aggregate(refined), plans, stages=(coarse,))

    def loss(self, scene: Encoded, lesson: Lesson, generator: torch.Generator) -> Tensor:
        logits = self.scorer(scene, lesson.plans)
        best, plans, refined = self._refine(scene, lesson.plans, logits, SHORTLIST)
        coarse = scoring_loss(logits, lesson.plans, lesson.sub_scores, lesson.teacher)
        return (coarse + scoring_loss(refined, plans, _rows(lesson.sub_scores, best), lesson.teacher)) / 2


def _rows(values: Tensor, indices: Tensor) -> Tensor:
    return values[torch.arange(len(indices), device=indices.device)[:, None], indices]
