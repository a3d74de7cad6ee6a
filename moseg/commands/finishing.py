"""What follows the last training step: calibration, the scores, the audit and the report."""

import shutil
import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from math import prod

import numpy as np
import torch

from core.app.progress import Listener, Progress
from core.app.records import write_tensors
from moseg.cases.validation import Outlined
from moseg.inference.appearance import PROBED, PROBES, REFERENCES, appearance, references
from moseg.inference.calibrating import Evidence, calibrate, left_out
from moseg.inference.ensemble import infer
from moseg.inference.fragility import probe
from moseg.inference.model import decoding_of, ways_of
from moseg.inference.ways import Ways
from moseg.networks.network import Network
from moseg.portable.maps import Maps
from moseg.reporting.audit import Audit, can_compare_directly
from moseg.reporting.cases import Answer
from moseg.reporting.report import write_report
from moseg.reporting.scores import SAMPLES, Scores
from moseg.runs import Run
from moseg.training.cache import Cache

_AUDITED = 40  # training cases of each observer; more would narrow no interval much
_TIMED_SECONDS = 0.5
_MARGIN = 1.3  # on the time that scoring is expected to take


class Finishing:
    def __init__(self, run: Run, cache: Cache, device: torch.device, progress: Listener) -> None:
        self.run = run
        self.cache = cache
        self.device = device
        self.progress = progress
        self.shapes = cache.shapes()
        self.held_out = [index for fold in run.validation for index in fold]
        self.by_model = not can_compare_directly(np.array(run.outlined), np.array(run.groups))

    def seconds_needed(self, network: Network) -> float:
        """From doing a little of each part with a network that is still in training."""
        ways = ways_of(self.run, [network])
        scores = self._new_scores(ways, samples=0)
        timed = 0
        inferring = scoring = 0.0
        for index in self.held_out:
            start = time.monotonic()
            case = self.cache.load(index)
            maps, _ = self._examined(case, network, ways, 0)
            middle = time.monotonic()
            scores.add(case, Answer.of_run(maps), 0)
            inferring += middle - start
            scoring += time.monotonic() - middle
            timed += self._voxels([index])
            if inferring + scoring > _TIMED_SECONDS:
                break
        start = time.monotonic()
        scores.audit.add(case, 0, maps.consensus)
        auditing = (time.monotonic() - start) / self._voxels([index]) + self.by_model * inferring / timed
        start = time.monotonic()
        appearance(self.run.plan, network, self._image(0))
        remembering = (time.monotonic() - start) * (min(REFERENCES, len(self.shapes)) + PROBED * (PROBES + 1))
        validating = (inferring + scoring) * self._voxels(self.held_out) / timed
        return _MARGIN * (validating + auditing * self._voxels(self._audited())) + remembering

    def complete(self) -> None:
        run = self.run
        networks = [run.network(fold, self.device) for fold in range(run.settings.folds)]
        ways = ways_of(run, networks)
        if run.domain:  # so that `Model` can refuse a scan that is unlike all the training scans
            images = ((run.groups[index], self._image(index)) for index in self._patients_in_turn()[:REFERENCES])
            write_tensors(run.appearance_file, references(run.plan, networks[0], images))
        scores = self._new_scores(ways, SAMPLES if run.may_be_shown else 0)
        self._calibrate_and_score(networks, ways, scores)
        for index in self._audited():
            self.progress(Progress("Comparing the observers", 1.0))
            case = self.cache.load(index)
            consensus = self._maps(case, networks[0], ways)[0].consensus if self.by_model else None
            scores.audit.add(case, run.groups[index], consensus, learnt=True)

        sizes = scores.volumes[:, :, : run.p].sum((0, 1))
        run.extremes = tuple(sizes.argsort(stable=True)[[0, -1]].tolist())
        title = "Cross-validation" if run.settings.folds > 1 else "Validation"
        write_report(run.folder, title, scores, run, ways.anonymous)
        run.findings = tuple(scores.findings)
        run.finished = True
        run.save()
        shutil.rmtree(self.cache.folder)
        self.progress(Progress(scores.summary(), 1.0, notice=True))

    def _calibrate_and_score(self, networks: list[Network], ways: Ways, scores: Scores) -> None:
        """The outputs wait for their calibration compressed, which takes little room, since most of them are 0."""
        run = self.run
        waiting = []
        evidence: list[Evidence] = []
        for network, cases in zip(networks, run.validation, strict=True):
            for index in cases:
                self.progress(Progress(f"Calibrating: {len(evidence)} of {len(self.held_out)}", 1.0))
                case = self.cache.load(index)
                maps, found = self._examined(case, network, ways, run.groups[index])
                evidence.append(found)
                waiting.append((maps.outputs.shape, zlib.compress(maps.outputs.numpy().data, 1)))
        run.calibration = calibration = calibrate(evidence)

        for index, others, (shape, packed) in zip(self.held_out, left_out(evidence), waiting, strict=True):
            self.progress(Progress(f"Scoring: {len(scores.cases)} of {len(self.held_out)}", 1.0))
            case = self.cache.load(index)
            decoding = replace(decoding_of(run, ways), calibration=replace(others, presence=calibration.presence))
            outputs = torch.frombuffer(bytearray(zlib.decompress(packed)), dtype=torch.uint8).view(shape)
            scores.add(case, Answer.of_run(Maps(decoding, case.scan, outputs)), run.groups[index])

    def _new_scores(self, ways: Ways, samples: int) -> Scores:
        run = self.run
        audit = Audit(run.observers, run.legend.titles, self.by_model)
        masks = ways.describe_all()
        return Scores(
            run.observers, run.legend.titles, masks, ways.own_masks, audit=audit, notes=run.notes, most_samples=samples
        )

    def _maps(self, case: Outlined, network: Network, ways: Ways) -> tuple[Maps, torch.Tensor]:
        """With the prepared scan."""
        plan = self.run.plan
        image = plan.prepare(case.scan)
        return Maps(decoding_of(self.run, ways), case.scan, infer(plan, [network], image)), image

    def _examined(self, case: Outlined, network: Network, ways: Ways, group: int) -> tuple[Maps, Evidence]:
        maps, image = self._maps(case, network, ways)
        return maps, Evidence.of(case, maps, probe(maps, network, image)(), group)

    def _audited(self) -> list[int]:
        """The training cases that the audit sees beside the held-out ones."""
        run = self.run
        held_out = set(self.held_out)
        if run.settings.anonymous or len(run.observers) == 1:
            return []
        learnt = [index for index in self._patients_in_turn() if index not in held_out]
        by_observer = ([index for index in learnt if run.outlined[index][j]] for j in range(len(run.observers)))
        return sorted({index for own in by_observer for index in own[:_AUDITED]})

    def _patients_in_turn(self) -> list[int]:
        """All cases, in an order whose first few are of as many different patients as there are."""
        by_patient = defaultdict(list)
        for index in np.random.default_rng(0).permutation(len(self.run.groups)).tolist():
            by_patient[self.run.groups[index]].append(index)
        return [index for turn in zip_longest(*by_patient.values()) for index in turn if index is not None]

    def _voxels(self, cases: Sequence[int]) -> int:
        return sum(prod(self.shapes[index]) for index in cases)

    def _image(self, index: int) -> torch.Tensor:
        voxels = self.cache.voxels(index, self.shapes[index])
        return torch.from_numpy(np.array(voxels[: self.run.plan.channels])).float()
