//! Generates speech-like audio from a seed, for `runner make-sample`.
//!
//! A sawtooth wave stands for the vocal cords, and three resonant filters shape it into vowels. The
//! code uses only arithmetic that IEEE 754 defines exactly, so the bytes are the same on every
//! platform. Reordering the arithmetic or the random draws changes them.

use std::f64::consts::PI;
use std::io::{Seek, Write};
use std::ops::Range;

const SAMPLE_RATE: u32 = 16_000;
const DURATION_SECONDS: u32 = 30;
/// The value of the loudest sample in the 16-bit output.
const PEAK_AMPLITUDE: f64 = 24_000.0;

const SYLLABLES_PER_PHRASE: Range<f64> = 4.0..12.0;
const PAUSE_SECONDS: Range<f64> = 0.2..0.5;
/// The pitch starts here in each phrase, and falls with every syllable.
const PHRASE_START_PITCH_HZ: f64 = 140.0;
const PITCH_FALL_PER_SYLLABLE_HZ: f64 = 3.0;

/// The chance that a syllable starts with a hiss, which stands for a consonant.
const HISS_PROBABILITY: f64 = 0.4;
const HISS_SECONDS: Range<f64> = 0.03..0.08;
const HISS_AMPLITUDE: Range<f64> = -0.02..0.02;

const VOWEL_SECONDS: Range<f64> = 0.12..0.28;
/// How much the pitch changes from the start of a vowel to its end.
const PITCH_BEND_HZ: Range<f64> = -15.0..15.0;

/// The frequencies in Hz of the first three formants (resonances of the mouth) of a vowel.
type VowelFormants = [f64; 3];

const VOWELS: [VowelFormants; 6] = [
    [730.0, 1090.0, 2440.0],
    [530.0, 1840.0, 2480.0],
    [270.0, 2290.0, 3010.0],
    [570.0, 840.0, 2410.0],
    [300.0, 870.0, 2240.0],
    [660.0, 1720.0, 2410.0],
];

/// Writes 30 s of audio as a 16 kHz mono 16-bit WAV file.
pub fn write_speech(seed: u64, output: impl Write + Seek) -> hound::Result<()> {
    let sample_count = (SAMPLE_RATE * DURATION_SECONDS) as usize;
    let mut random = SplitMix64 { state: seed };
    let mut samples = Vec::new();
    while samples.len() < sample_count {
        append_phrase(&mut random, &mut samples);
    }
    let loudest = samples
        .iter()
        .map(|sample| sample.abs())
        .fold(0.0, f64::max);

    let format = hound::WavSpec {
        channels: 1,
        sample_rate: SAMPLE_RATE,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::new(output, format)?;
    for sample in samples.iter().take(sample_count) {
        writer.write_sample((sample / loudest * PEAK_AMPLITUDE) as i16)?;
    }
    writer.finalize()
}

/// Appends a few syllables at a falling pitch, and then a pause.
fn append_phrase(random: &mut SplitMix64, samples: &mut Vec<f64>) {
    let syllable_count = random.uniform(SYLLABLES_PER_PHRASE) as u32;
    for syllable in 0..syllable_count {
        if random.uniform(0.0..1.0) < HISS_PROBABILITY {
            append_hiss(random, samples);
        }
        let pitch = PHRASE_START_PITCH_HZ - PITCH_FALL_PER_SYLLABLE_HZ * f64::from(syllable);
        append_vowel(random, pitch, samples);
    }
    let pause_length = random.sample_count(PAUSE_SECONDS);
    samples.resize(samples.len() + pause_length, 0.0);
}

fn append_hiss(random: &mut SplitMix64, samples: &mut Vec<f64>) {
    for _ in 0..random.sample_count(HISS_SECONDS) {
        samples.push(random.uniform(HISS_AMPLITUDE));
    }
}

/// Appends a voiced sound that glides from one random vowel to another.
fn append_vowel(random: &mut SplitMix64, pitch: f64, samples: &mut Vec<f64>) {
    let start_formants = random.vowel();
    let end_formants = random.vowel();
    let length = random.sample_count(VOWEL_SECONDS);
    let pitch_bend = random.uniform(PITCH_BEND_HZ);

    let mut filters = [FormantFilter::default(); 3];
    let mut phase = 0.0_f64;
    for index in 0..length {
        let progress = index as f64 / length as f64;
        phase = (phase + (pitch + pitch_bend * progress) / f64::from(SAMPLE_RATE)).fract();
        let sawtooth = 0.5 - phase;
        // The sound fades in and out.
        let mut sample = sawtooth * progress * (1.0 - progress);
        let glides = start_formants.into_iter().zip(end_formants);
        for (filter, (start_hz, end_hz)) in filters.iter_mut().zip(glides) {
            sample = filter.apply(sample, start_hz + (end_hz - start_hz) * progress);
        }
        samples.push(sample);
    }
}

/// A two-pole resonator, which boosts the frequencies around one formant.
#[derive(Clone, Copy, Default)]
struct FormantFilter {
    last_output: f64,
    second_last_output: f64,
}

impl FormantFilter {
    /// The closer this is to 1, the narrower the resonance.
    const POLE_RADIUS: f64 = 0.98;

    fn apply(&mut self, input: f64, formant_hz: f64) -> f64 {
        let pole_angle = 2.0 * PI * formant_hz / f64::from(SAMPLE_RATE);
        let last_weight = 2.0 * Self::POLE_RADIUS * portable_cosine(pole_angle);
        let second_last_weight = -Self::POLE_RADIUS * Self::POLE_RADIUS;
        let input_weight = 1.0 - last_weight - second_last_weight;
        let output = input_weight * input
            + last_weight * self.last_output
            + second_last_weight * self.second_last_output;
        self.second_last_output = self.last_output;
        self.last_output = output;
        output
    }
}

/// The cosine from its Taylor series. The last bit of `f64::cos` differs between systems.
fn portable_cosine(angle: f64) -> f64 {
    const TERMS: i32 = 10;
    let mut value = 1.0;
    for term in (1..=TERMS).rev() {
        value = 1.0 - value * angle * angle / f64::from(2 * term * (2 * term - 1));
    }
    value
}

/// The SplitMix64 random number generator. It is written out here because the output of a crate's
/// generator may change from one version to the next.
struct SplitMix64 {
    state: u64,
}

impl SplitMix64 {
    fn next_u64(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A uniformly distributed number in `range`.
    fn uniform(&mut self, range: Range<f64>) -> f64 {
        // An `f64` holds this many bits exactly.
        const BITS: u32 = f64::MANTISSA_DIGITS;
        let random_bits = self.next_u64() >> (u64::BITS - BITS);
        range.start + (range.end - range.start) * random_bits as f64 / (1_u64 << BITS) as f64
    }

    /// The number of samples in a random duration within `seconds`.
    fn sample_count(&mut self, seconds: Range<f64>) -> usize {
        (self.uniform(seconds) * f64::from(SAMPLE_RATE)) as usize
    }

    fn vowel(&mut self) -> VowelFormants {
        let index = self.uniform(0.0..VOWELS.len() as f64) as usize;
        VOWELS[index % VOWELS.len()]
    }
}
