//! Makes videos whose frames show their own numbers.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

pub const SIZE: (usize, usize) = (64, 32);
pub const H264: &str = "-c:v libx264 -g 20 -sc_threshold 0 -x264-params b-adapt=0";

/// What it writes to its standard output. `IN` and `OUT` stand for the paths.
pub fn ffmpeg(arguments: &str, [input, output]: [&Path; 2], fed: Vec<u8>) -> Vec<u8> {
    let words = arguments.split_whitespace().map(|word| match word {
        "IN" => input.as_os_str(),
        "OUT" => output.as_os_str(),
        _ => word.as_ref(),
    });
    let mut command = Command::new("ffmpeg");
    let mut child = command
        .args(["-v", "error", "-y"])
        .args(words)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&fed).unwrap();
    let done = child.wait_with_output().unwrap();
    assert!(done.status.success(), "{arguments}: {}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

/// The top half has a bar for each bit of the number, and the bottom half moving colours.
fn frame(number: usize) -> impl Iterator<Item = u8> {
    let pixel = move |x: usize, y: usize| match y < SIZE.1 / 2 {
        true => [if number >> (x / 6) & 1 == 1 { 255 } else { 0 }; 3],
        false => [(3 * x + number % 60) as u8, (7 * y) as u8, (220 - 3 * x) as u8],
    };
    (0..SIZE.0 * SIZE.1).flat_map(move |at| pixel(at % SIZE.0, at / SIZE.0))
}

/// Of a frame as height × width × 3.
pub fn number_in(frame: &[u8]) -> usize {
    (0..10).map(|bit| usize::from(frame[3 * (4 * SIZE.0 + 6 * bit + 3)] > 128) << bit).sum()
}

/// At 10 frames a second.
pub fn write_video(path: &Path, frames: std::ops::Range<usize>, encoding: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let arguments = format!(
        "-f rawvideo -pix_fmt rgb24 -s {}x{} -r 10 -i - -pix_fmt yuv420p -threads 1 {encoding} OUT",
        SIZE.0, SIZE.1
    );
    ffmpeg(&arguments, [path, path], frames.flat_map(frame).collect());
}
