"""pyannote.audio checkpoints, made here because the hub's are gated."""

import json
import os

import numpy as np

from avforge.renderers.speech import onnx_weights

os.environ.setdefault("PYANNOTE_METRICS_ENABLED", "0")


def segmentation_checkpoint(path):
    """segmentation-3.0 with its trained weights, taken back out of the ONNX export."""
    import onnx
    import torch
    from pyannote.audio.core.task import Problem, Resolution, Specifications
    from pyannote.audio.models.segmentation import PyanNet

    model = PyanNet(lstm={"num_layers": 4})
    model.specifications = Specifications(
        Problem.MONO_LABEL_CLASSIFICATION,
        Resolution.FRAME,
        duration=10.0,
        classes=["one", "two", "three"],
        powerset_max_classes=2,
        permutation_invariant=True,
    )
    model.build()

    graph = onnx.load(onnx_weights(None)).graph
    exported = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    weights = {name: exported[name] for name in model.state_dict() if name in exported}
    products = (node for node in graph.node if node.op_type == "MatMul")
    for name, node in zip(("linear.0", "linear.1", "classifier"), products, strict=True):
        weights[f"{name}.weight"] = exported[node.input[1]].T
    for layer, node in enumerate(node for node in graph.node if node.op_type == "LSTM"):
        for direction, suffix in enumerate((f"l{layer}", f"l{layer}_reverse")):
            inward, recurrent, biases = (exported[name][direction] for name in node.input[1:4])
            names = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
            for name, gates in zip(names, (inward, recurrent, *np.split(biases, 2)), strict=True):
                entry, out, forget, cell = np.split(gates, 4)
                weights[f"lstm.{name}_{suffix}"] = np.concatenate([entry, forget, cell, out])
    [filters] = (each[:, 0] for each in exported.values() if each.shape == (80, 1, 251))
    bank = model.sincnet.conv1d[0].filterbank
    low, band = _pass_bands(filters, bank.window_.numpy())
    weights["sincnet.conv1d.0.filterbank.low_hz_"] = low - bank.min_low_hz
    weights["sincnet.conv1d.0.filterbank.band_hz_"] = band - bank.min_band_hz
    model.load_state_dict(
        {name: torch.tensor(each) for name, each in weights.items()}, strict=False
    )
    return _saved(model, path)


def diarization_pipeline(folder, segmentation):
    """pyannote.audio's own pipeline and clustering, around a plain embedding of ours."""
    from tests.live.spectral_embedding import SpectralEmbedding

    (folder / "plda").mkdir(parents=True)
    # The pipeline loads a PLDA model even where its clustering uses none.
    np.savez(
        folder / "plda/xvec_transform.npz", mean1=np.zeros(2), mean2=np.zeros(2), lda=np.eye(2)
    )
    np.savez(folder / "plda/plda.npz", mu=np.zeros(2), tr=np.eye(2), psi=np.ones(2))
    parts = {
        "segmentation": str(segmentation),
        "embedding": str(_saved(SpectralEmbedding(), folder / "embedding.ckpt")),
        "plda": str(folder / "plda"),
        "clustering": "AgglomerativeClustering",
        "segmentation_step": 0.5,
    }
    config = {
        "pipeline": {"name": "pyannote.audio.pipelines.SpeakerDiarization", "params": parts},
        "params": {
            "segmentation": {"min_duration_off": 0.0},
            "clustering": {"method": "centroid", "min_cluster_size": 1, "threshold": 0.7},
        },
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    return folder


def _pass_bands(filters, window):
    """The export holds finished filters. Each pair is a tone at a band's middle, times a sinc."""
    taps = (filters[:40, :125] + 1j * filters[40:, :125]) / window
    middle = np.abs(np.angle(taps[:, -1])) * 16_000 / (2 * np.pi)
    widths = np.arange(50, 8000, 0.1)
    shapes = np.abs(np.sinc(widths[:, None] * np.arange(-125, 0) / 16_000))
    band = widths[[((shapes - np.abs(row)) ** 2).sum(axis=1).argmin() for row in taps]]
    return (middle - band / 2)[:, None], band[:, None]


def _saved(model, path):
    import lightning
    import torch

    checkpoint = {
        "state_dict": model.state_dict(),
        "hyper_parameters": dict(model.hparams),
        "pytorch-lightning_version": lightning.__version__,
    }
    model.on_save_checkpoint(checkpoint)
    torch.save(checkpoint, path)
    return path
