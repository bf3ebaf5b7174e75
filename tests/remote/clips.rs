//! A clip of a long recording fetches about its own bytes.

use crate::files::program::export;
use crate::sounds::{RATE, as_floats, flac, noise, wav};
use crate::support::*;

const STARTS: [usize; 6] = [290, 3, 150, 151, 77, 220];

/// The samples of a second from each start, and the share of the file that was fetched.
fn clips(name: &'static str, recording: Vec<u8>) -> (Vec<f32>, f64) {
    let rows: String = STARTS.iter().map(|start| format!("{name},{start},1\n")).collect();
    let site =
        Site::new([(name, recording), ("a.csv", format!("path,offset,duration\n{rows}").into())]);
    let samples = export(site.url("a.csv"), &[]).field("audio");
    (samples, site.range_sizes().iter().sum::<usize>() as f64 / site.bytes() as f64)
}

#[test]
fn wav_and_flac_are_entered_at_the_clip() {
    let second = RATE as usize;
    let sound = noise(300 * second);
    let expected = STARTS.map(|start| as_floats(&sound[start * second..][..second])).concat();
    for (name, recording) in [("a.wav", wav(RATE, &sound)), ("a.flac", flac(&sound))] {
        let (samples, share) = clips(name, recording);
        assert!(samples == expected && share < 0.4, "{name}: {share}");
    }
}

#[test]
fn an_mp3_has_no_index_and_is_gone_through_only_once() {
    // Silence at 16 kHz and 160 kbit/s. A packet holds 576 samples.
    let packet = [&[0xFF, 0xF3, 0xE8, 0xC0][..], &[0; 716]].concat();
    let (samples, share) = clips("a.mp3", packet.repeat(300 * 16_000 / 576));
    assert!(samples == [0.0; 6 * RATE as usize] && share < 1.3, "{share}");
}
