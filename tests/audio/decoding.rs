//! Files as people save them give the samples that they hold.

use batchwell::audio::{Crop, Transform};

use crate::sounds::*;

#[test]
fn each_coding_gives_the_same_samples() {
    let sound = noise(5000);
    let bytes = |convert: fn(i16) -> Vec<u8>| -> Vec<u8> {
        sound.iter().flat_map(|&sample| convert(sample)).collect()
    };
    let files = [
        wav(RATE, &sound),
        flac(&sound),
        wav_of(1, 24, 1, RATE, &bytes(|n| (i32::from(n) << 8).to_le_bytes()[..3].to_vec())),
        wav_of(1, 32, 1, RATE, &bytes(|n| (i32::from(n) << 16).to_le_bytes().to_vec())),
        wav_of(3, 32, 1, RATE, &bytes(|n| (f32::from(n) / 32768.0).to_le_bytes().to_vec())),
        wav_of(3, 64, 1, RATE, &bytes(|n| (f64::from(n) / 32768.0).to_le_bytes().to_vec())),
    ];
    for (number, file) in files.iter().enumerate() {
        assert!(load(file, Transform::new()).unwrap() == (as_floats(&sound), 5000), "{number}");
    }
}

#[test]
fn channels_are_averaged() {
    let file = wav_of(1, 16, 2, RATE, bytemuck::cast_slice(&[100_i16, 300, -8, 8, 0, 64]));
    assert_eq!(samples(&file, Transform::new()), as_floats(&[200, 0, 32]));
}

#[test]
fn tags_and_unstated_lengths_change_nothing() {
    let sound = noise(5000);
    let (plain_wav, plain_flac) = (wav(RATE, &sound), flac(&sound));
    let front_tag = [&b"ID3\x03\0\0\0\0\0\x05"[..], b"hello"].concat();
    let closing_tag = [&b"TAG"[..], &[b' '; 125]].concat();
    let files = [
        ("odd chunk", [&plain_wav[..36], b"LIST\x03\0\0\0abc\0", &plain_wav[36..]].concat()),
        ("chunk at the end", [&plain_wav[..], b"LIST\x04\0\0\0INFO"].concat()),
        ("piped WAV", [&plain_wav[..40], &[0xFF; 4], &plain_wav[44..]].concat()),
        ("piped FLAC", flac_claiming(0, &sound)),
        ("tagged FLAC", [front_tag, plain_flac, closing_tag].concat()),
    ];
    for (name, file) in files {
        assert!(samples(&file, Transform::new()) == as_floats(&sound), "{name}");
    }
}

#[test]
fn resampling_keeps_a_tone_in_place_and_removes_what_the_new_rate_cannot_hold() {
    for rate in [8_000, 11_025, 22_050, 44_100, 48_000, 16_001] {
        let ours = samples(&wav(rate, &tone(1000.0, rate, rate as usize)), Transform::new());
        let expected = as_floats(&tone(1000.0, RATE, RATE as usize));
        assert_eq!(ours.len(), expected.len());
        // The tone starts and stops at once, which rings.
        let difference = largest_difference(&ours[500..15_500], &expected[500..15_500]);
        assert!(difference < 1e-3, "{rate}: {difference}");
    }
    let high = samples(&wav(48_000, &tone(9000.0, 48_000, 48_000)), Transform::new());
    assert!(power(high[500..15_500].iter().copied()) < 1e-8);
}

#[test]
fn a_crop_is_that_part_of_the_whole_bit_for_bit() {
    let sound = noise(100_000);
    for file in [wav(RATE, &sound), flac(&sound), wav(44_100, &sound), wav(8_000, &sound)] {
        let whole = samples(&file, Transform::new());
        let crop = |crop| samples(&file, Transform::new().max_seconds(0.25).crop(crop));
        assert!(crop(Crop::Start) == whole[..4000]);
        assert!(crop(Crop::Center) == whole[(whole.len() - 4000) / 2..][..4000]);
        let random = crop(Crop::Random);
        assert!(whole.windows(4000).position(|window| window == random).unwrap() > 0);
    }
}

#[test]
fn a_crop_does_not_decode_what_it_leaves_out() {
    let sound = noise(100_000);
    let mut file = flac(&sound);
    file[5000] ^= 1;
    assert!(load(&file, Transform::new()).is_err());
    let middle = samples(&file, Transform::new().max_seconds(0.25).crop(Crop::Center));
    assert!(middle == as_floats(&sound[48_000..52_000]));
}
