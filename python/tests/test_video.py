"""Video and windows from Python, with the FFmpeg in PyAV's wheel."""

import os
import pickle
import shutil
from pathlib import Path

import batchwell as bw
import numpy as np
import pytest
from support import run

av = pytest.importorskip("av")
AS_STORED = {"transform": bw.Transform().resize(32, 48).channels_last(), "dtype": "u8"}


@pytest.fixture
def video(tmp_path):
    path = tmp_path / "a.mp4"
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", rate=10, width=48, height=32)
        for number in range(30):
            pixels = np.full((32, 48, 3), (8 * number, 100, 250 - 8 * number), "u1")
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(stream.encode())
    return path


def frames_by_pyav(path):
    with av.open(str(path)) as file:
        return np.stack([own.to_ndarray(format="rgb24") for own in file.decode(video=0)])


def test_a_clip_has_the_frames_of_pyav(video):
    source = bw.open(video, fields={"clip": bw.Video(frames=4, stride=9, start=5, **AS_STORED)})
    for sample in (source[0], pickle.loads(pickle.dumps(source))[0], bw.from_spec(source.spec)[0]):
        expected = frames_by_pyav(video)[[5, 14, 23, 29]].astype(int)
        assert np.abs(sample["clip"] - expected).mean() < 2
        assert sample["clip_is_pad"].tolist() == [False, False, False, True]
        assert sample["clip_is_pad"].dtype == bool


@pytest.mark.filterwarnings("ignore::batchwell.Note")
@pytest.mark.parametrize("stride", [2, "spread"])
def test_the_options_of_open_take_numbers_and_words(video, stride):
    assert bw.open(video, frames=3, stride=stride, size=8)[0]["video"].shape == (3, 3, 8, 8)


def test_slips_are_named(video):
    with pytest.raises(ValueError, match="spread"):
        bw.open(video, fields={"clip": bw.Video(stride="wide")})
    with pytest.raises(TypeError, match="count rows"):
        bw.Value("action", offsets=[0.0, 0.1])
    with pytest.raises(ValueError, match="empty"):
        bw.Numbers("load", offsets=[])


def test_the_wheels_ffmpeg_is_used_without_importing_pyav(video):
    script = """
import sys, batchwell as bw
bw.open(sys.argv[1], fields={"clip": bw.Video()})[0]
libraries = [line for line in open("/proc/self/maps") if "libavcodec" in line]
print("av" in sys.modules, bool(libraries) and all("av.libs" in line for line in libraries))
"""
    assert "False True" in run(script, video)


def test_windows_over_a_data_frame():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"station": [*"abab"], "load": [1, 10, 2, 20]}).iloc[::-1]
    source = bw.open(frame, fields={"load": bw.Value(offsets=np.arange(2))}, group="station")
    (batch,) = bw.Loader(source)
    assert batch["load"].tolist() == [[20, 10], [2, 1], [10, 10], [1, 1]]


@pytest.mark.program
def test_lerobots_frames_and_rows_are_those_of_pyav_and_pyarrow():
    from pyarrow.parquet import read_table

    root, camera = (
        Path(os.environ["BATCHWELL_DATA"], "video/lerobot-v3.0"),
        "observation.images.wrist",
    )
    (batch,) = bw.Loader(bw.open(root), batch_size=135)
    rows = read_table(root / "data").to_pydict()
    for name in ("action", "observation.state", "timestamp", "frame_index", "index"):
        assert batch[name].tolist() == rows[name]
    expected = frames_by_pyav(root / "videos" / camera / "chunk-000/file-000.mp4")
    assert np.abs(255 * batch[camera].transpose(0, 2, 3, 1) - expected).mean((1, 2, 3)).max() < 2


@pytest.mark.program
def test_a_resized_camera_keeps_lerobots_range():
    root = Path(os.environ["BATCHWELL_DATA"], "video/lerobot-v3.0")
    source = bw.open(root, fields={"wrist": bw.Video("observation.images.wrist", size=32)})
    frame = source[0]["wrist"]
    assert frame.shape == (3, 32, 32) and 0 <= frame.min() < frame.max() <= 1


@pytest.mark.program
def test_a_row_after_its_episodes_video_gets_no_frame_of_the_next(tmp_path):
    import pyarrow
    from pyarrow.parquet import read_table, write_table

    root = tmp_path / "robot"
    original = Path(os.environ["BATCHWELL_DATA"], "video/lerobot-v3.0")
    shutil.copytree(original, root, copy_function=shutil.copyfile)
    path, camera = root / "meta/episodes/chunk-000/file-000.parquet", "observation.images.wrist"
    episodes, name = read_table(path), f"videos/{camera}/to_timestamp"
    # The first episode has 45 rows, and now only 30 frames.
    ends = pyarrow.array([1.0, *episodes[name].to_pylist()[1:]])
    write_table(episodes.set_column(episodes.column_names.index(name), name, ends), path)
    source = bw.open(root, fields={"wrist": bw.Video(camera)})
    assert source[29]["wrist"].shape == source[45]["wrist"].shape
    with pytest.raises(bw.DataError, match="video ends before its row"):
        source[30]
