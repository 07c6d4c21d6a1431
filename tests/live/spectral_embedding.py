"""Stands in for a trained speaker embedding. It tells voices of unlike pitch apart."""

import torch
from pyannote.audio import Model
from pyannote.audio.core.task import Problem, Resolution, Specifications


class SpectralEmbedding(Model):
    dimension = 20

    def __init__(self, sample_rate=16_000, num_channels=1, task=None):
        super().__init__(sample_rate=sample_rate, num_channels=num_channels, task=task)
        self.specifications = Specifications(Problem.REPRESENTATION, Resolution.CHUNK, 10.0)

    def forward(self, waveforms, weights=None):
        window = torch.hann_window(1024)
        spectrum = torch.stft(waveforms[:, 0], 1024, window=window, return_complex=True).abs()
        if weights is not None:
            spectrum = spectrum * torch.nn.functional.interpolate(
                weights[:, None], spectrum.shape[2]
            )
        return spectrum[:, : self.dimension].mean(dim=2)
