//! Speech-like audio from a seed. It uses only arithmetic that IEEE 754 defines to the bit, so the bytes
//! are the same on every platform.

use std::f64::consts::PI;
use std::io::{Seek, Write};

const RATE: u32 = 16_000;
const SECONDS: u32 = 30;
/// The first three formants of some vowels, in Hz.
const VOWELS: [[f64; 3]; 6] = [
    [730.0, 1090.0, 2440.0],
    [530.0, 1840.0, 2480.0],
    [270.0, 2290.0, 3010.0],
    [570.0, 840.0, 2410.0],
    [300.0, 870.0, 2240.0],
    [660.0, 1720.0, 2410.0],
];

/// SplitMix64. A crate's generator may change between its versions, and these bytes must not.
struct Dice(u64);

impl Dice {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + (high - low) * ((mixed ^ mixed >> 31) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn samples(&mut self, shortest: f64, longest: f64) -> usize {
        (self.between(shortest, longest) * f64::from(RATE)) as usize
    }
}

/// By its series, since the system's `cos` differs in its last bit.
fn cosine(angle: f64) -> f64 {
    (1..=10).rev().fold(1.0, |rest, k| {
        1.0 - rest * angle * angle / f64::from(2 * k * (2 * k - 1))
    })
}

/// One resonance of the mouth.
#[derive(Clone, Copy, Default)]
struct Formant([f64; 2]);

impl Formant {
    fn filter(&mut self, input: f64, hertz: f64) -> f64 {
        const RADIUS: f64 = 0.98;
        let (one, two) = (
            2.0 * RADIUS * cosine(2.0 * PI * hertz / f64::from(RATE)),
            -RADIUS * RADIUS,
        );
        let output = (1.0 - one - two) * input + one * self.0[0] + two * self.0[1];
        self.0 = [output, self.0[0]];
        output
    }
}

/// A hiss now and then, and a voice that glides from one vowel to another.
fn syllable(dice: &mut Dice, pitch: f64, sound: &mut Vec<f64>) {
    if dice.between(0.0, 1.0) < 0.4 {
        for _ in 0..dice.samples(0.03, 0.08) {
            sound.push(dice.between(-0.02, 0.02));
        }
    }
    let [from, to] =
        [(); 2].map(|()| VOWELS[dice.between(0.0, VOWELS.len() as f64) as usize % VOWELS.len()]);
    let (length, bend) = (dice.samples(0.12, 0.28), dice.between(-15.0, 15.0));
    let (mut mouth, mut phase) = ([Formant::default(); 3], 0.0_f64);
    for index in 0..length {
        let along = index as f64 / length as f64;
        phase = (phase + (pitch + bend * along) / f64::from(RATE)).fract();
        let mut value = (0.5 - phase) * along * (1.0 - along);
        for (formant, (from, to)) in mouth.iter_mut().zip(from.iter().zip(to)) {
            value = formant.filter(value, from + (to - from) * along);
        }
        sound.push(value);
    }
}

/// Writes 30 s as a 16 kHz mono 16-bit WAV file.
pub fn write_speech(seed: u64, out: impl Write + Seek) -> hound::Result<()> {
    let (mut dice, mut sound, length) = (Dice(seed), Vec::new(), (RATE * SECONDS) as usize);
    while sound.len() < length {
        // The pitch falls along a phrase.
        for place in 0..dice.between(4.0, 12.0) as u32 {
            syllable(&mut dice, 140.0 - 3.0 * f64::from(place), &mut sound);
        }
        sound.resize(sound.len() + dice.samples(0.2, 0.5), 0.0);
    }
    let loudest = sound.iter().fold(0.0, |most, value| value.abs().max(most));
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: RATE,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::new(out, spec)?;
    sound[..length]
        .iter()
        .try_for_each(|value| writer.write_sample((value / loudest * 24_000.0) as i16))?;
    writer.finalize()
}
