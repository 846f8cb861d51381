//! Reads a fuzzer's bytes as choices. Most take one byte, so that a short input makes a long conversation.

use rand::{RngExt, SeedableRng, rngs::SmallRng};

/// An input of at least this length goes on with noise, since most bugs need more requests than it holds.
const LONG_INPUT: usize = 48;
const NOISE_BYTES: usize = 192;

/// `input`, and the noise that follows it.
pub(super) fn extended(input: &[u8]) -> Vec<u8> {
    let mut noise = SmallRng::seed_from_u64(
        input.iter().rev().take(8).fold(0, |seed, byte| seed << 8 | u64::from(*byte)),
    );
    let length = if input.len() < LONG_INPUT { 0 } else { NOISE_BYTES };
    input.iter().copied().chain((0..length).map(|_| noise.random())).collect()
}

/// Once the bytes have run out, every choice is the first.
pub(super) struct Choices<'a> {
    bytes: &'a [u8],
    used: usize,
    /// Stands in for the bytes while something large is made.
    noise: Option<SmallRng>,
    /// How long a string or a list may be made without need. Like the conversation, it grows with the input.
    pub(super) room: usize,
}

impl<'a> Choices<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            used: 0,
            noise: None,
            room: (bytes.len() + bytes.len() / 8).saturating_pow(2),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.used == self.bytes.len()
    }

    pub(super) fn used(&self) -> &'a [u8] {
        &self.bytes[..self.used]
    }

    pub(super) fn byte(&mut self) -> u8 {
        match &mut self.noise {
            Some(noise) => noise.random(),
            None => self.bytes.get(self.used).inspect(|_| self.used += 1).copied().unwrap_or(0),
        }
    }

    /// A number from 0 to `most`.
    pub(super) fn up_to(&mut self, most: u128) -> u128 {
        let length = (u128::BITS - most.leading_zeros()).div_ceil(8);
        let drawn = (0..length).fold(0, |number, _| number << 8 | u128::from(self.byte()));
        most.checked_add(1).map_or(drawn, |count| drawn % count)
    }

    /// An index into something of this length, or 0 if that is empty.
    pub(super) fn below(&mut self, length: usize) -> usize {
        match length {
            0 | 1 => 0,
            2..=256 => usize::from(self.byte()) % length,
            _ => self.up_to(length as u128 - 1) as usize,
        }
    }

    /// True once in so many `times`, and false once the bytes have run out.
    pub(super) fn once_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    pub(super) fn pick<'i, T>(&mut self, items: &'i [T]) -> Option<&'i T> {
        items.get(self.below(items.len()))
    }

    pub(super) fn among<T: Copy, const N: usize>(&mut self, items: [T; N]) -> T {
        items[self.below(N)]
    }

    pub(super) fn random(&mut self) -> SmallRng {
        SmallRng::seed_from_u64(self.up_to(u16::MAX.into()) as u64)
    }

    /// Any number of choices, for the price of two bytes.
    pub(super) fn endless(&mut self) -> Choices<'static> {
        Choices { bytes: &[], used: 0, noise: Some(self.random()), room: self.room }
    }
}
