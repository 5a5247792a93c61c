"""A recording in the form that Whisper reads: log-mel spectrograms of 30 seconds at 16 kHz."""

import io
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from schemas import limits
from schemas.errors import FleetError

Samples = NDArray[np.float32]

RATE = 16_000
_WINDOW, _FRAME, _HOP = 30 * RATE, 400, 160
_TENTH = RATE // 10
_FAINTEST = 0.001
# Other formats, such as playlists, can make the decoder open files and addresses.
_FORMATS = {"format_whitelist": "aac,aiff,amr,flac,matroska,mov,mp3,ogg,wav", "protocol_whitelist": "none"}


def samples(recording: bytes) -> Samples:
    resampler, length = av.AudioResampler("flt", "mono", RATE), 0
    pieces: list[NDArray[Any]] = [np.zeros(0)]
    try:
        with av.open(io.BytesIO(recording), "r", container_options=_FORMATS) as container:
            for frame in container.decode(audio=0):
                for resampled in resampler.resample(frame):
                    pieces.append(resampled.to_ndarray()[0])
                    length += resampled.samples
                if length > limits.VOICE_MINUTES * 60 * RATE:
                    raise FleetError(f"It is longer than {limits.VOICE_MINUTES} minutes.")
    except (av.FFmpegError, IndexError, ValueError):
        raise FleetError("It is not a recording in a known format.") from None
    return np.concatenate(pieces, dtype=np.float32)


def is_silent(window: Samples) -> bool:
    """Whisper invents words for silence and for steady noise. Speech rises and falls."""
    loudness = _loudness(window)
    return not len(loudness) or loudness.max() < max(_FAINTEST, 1.5 * loudness.min())


def _loudness(stretch: Samples) -> NDArray[Any]:
    """Of each whole tenth of a second."""
    return np.asarray(stretch[: len(stretch) // _TENTH * _TENTH].reshape(-1, _TENTH).std(axis=1))


def windows(whole: Samples) -> Iterator[Samples]:
    """Each ends at the quietest tenth of a second in its last five, so that no word is cut in two."""
    while len(whole) > _WINDOW:
        start = _WINDOW - 5 * RATE
        end = start + int(_loudness(whole[start:_WINDOW]).argmin()) * _TENTH + _TENTH // 2
        yield whole[:end]
        whole = whole[end:]
    yield whole


def log_mel(window: Samples, bands: int) -> Samples:
    padded = np.pad(np.pad(window, (0, _WINDOW - len(window))), _FRAME // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FRAME)[::_HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(_FRAME + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(_mel_filters(bands) @ power.T, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, dtype=np.float32)


def _mel_filters(bands: int) -> NDArray[Any]:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mels) and then not."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(_FRAME, 1 / RATE)
    corners = (edges[band : band + 3] for band in range(bands))
    return np.array([np.interp(hertz, each, [0, 2 / (each[2] - each[0]), 0]) for each in corners])
