"""What other libraries make of sound files, as JSON. The first argument names the task."""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr


def read(path):
    channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return channels.mean(axis=1), rate


def samples(*paths):
    for mixed, rate in map(read, paths):
        yield {"rate": rate, "samples": mixed.tolist()}


def write(path, folder):
    mono = soxr.resample(*read(path), 48_000)[:144_000]
    stereo = np.stack([mono, mono[::-1] / 2], axis=1)
    codings = ["PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
    forms = [("WAV", coding, "wav") for coding in codings]
    forms += [("WAVEX", "PCM_24", "wav"), ("RF64", "PCM_16", "wav")]
    forms += [("FLAC", "PCM_S8", "flac"), ("FLAC", "PCM_24", "flac")]
    forms += [("MP3", "MPEG_LAYER_III", "mp3"), ("OGG", "VORBIS", "ogg"), ("OGG", "OPUS", "opus")]
    for container, coding, extension in forms:
        for channels in (mono, stereo):
            name = Path(folder, f"{container}-{coding}-{channels.ndim}.{extension}")
            soundfile.write(name, channels, 48_000, coding, format=container)
    return []


def whisper(mels, *paths):
    from transformers import WhisperFeatureExtractor

    extract = WhisperFeatureExtractor(feature_size=int(mels))
    for mixed, rate in map(read, paths):
        made = extract(mixed, sampling_rate=rate, return_attention_mask=True, return_tensors="np")
        frames = int(made["attention_mask"].sum())
        yield {"features": made["input_features"].ravel().tolist(), "frames": frames}


def fbank(mels, *paths):
    import kaldi_native_fbank as kaldi

    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, int(mels)
    for mixed, rate in map(read, paths):
        banks = kaldi.OnlineFbank(options)
        banks.accept_waveform(rate, (mixed * 32768).tolist())
        banks.input_finished()
        frames = [banks.get_frame(number) for number in range(banks.num_frames_ready)]
        yield {"features": np.concatenate(frames).tolist(), "frames": len(frames)}


def against_soxr(path, new_rate, our_samples):
    (mixed, rate), new_rate = read(path), int(new_rate)
    ours, theirs = np.fromfile(our_samples, np.float32), soxr.resample(mixed, rate, new_rate)
    assert len(ours) == len(theirs), (len(ours), len(theirs))
    own, other = np.fft.rfft(ours), np.fft.rfft(theirs)
    band = np.fft.rfftfreq(len(ours), 1 / new_rate) < 0.9 * min(rate, new_rate) / 2
    ratio = np.linalg.norm((own - other)[band]) / np.linalg.norm(other[band])
    shift = np.fft.irfft(own * other.conj(), len(ours)).argmax()
    yield {"decibels": float(20 * np.log10(ratio)), "shift": int(shift)}


def transcribe(path, our_features):
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    mixed = soxr.resample(*read(path), 16_000)
    theirs = processor(mixed, sampling_rate=16_000, return_tensors="pt").input_features
    ours = torch.from_numpy(np.fromfile(our_features, np.float32).reshape(1, 80, 3000))
    for features in (theirs, ours):
        yield processor.batch_decode(model.generate(features), skip_special_tokens=True)[0]


TASKS = {task.__name__: task for task in (samples, write, whisper, fbank, transcribe)}
for answer in {**TASKS, "soxr": against_soxr}[sys.argv[1]](*sys.argv[2:]):
    print(json.dumps(answer))
