//! Encodes and decodes events.

use super::{Channel, Collective, Event, Needs, Request};
use crate::files::{Direction, Transfers};
use crate::records::Traffic;

const MAX_FIELDS: usize = 7;

/// The buffer size that `encode` needs, and how far `decode` may look ahead.
pub const MAX_EVENT_BYTES: usize = 9 * (2 + MAX_FIELDS);

type EventBuffer = [u8; MAX_EVENT_BYTES];

const LEAVE: u64 = 0;
const ENTER: u64 = 1;
const RESUME: u64 = 2;
const TAGGED: u64 = 3;

/// Writes a number at offset `at`, and returns the offset after it. It uses seven bits a byte, as
/// LEB128 does, but the first byte gives the length, so that no loop is needed.
#[inline(always)]
fn write_varint(buffer: &mut EventBuffer, at: usize, number: u64) -> usize {
    // These branches are predicted, so the next write need not wait for the length.
    if number < 1 << 7 {
        buffer[at] = (number << 1 | 1) as u8;
        return at + 1;
    }
    if number < 1 << 14 {
        buffer[at..at + 2].copy_from_slice(&((number << 2 | 2) as u16).to_le_bytes());
        return at + 2;
    }
    if number >> 56 != 0 {
        buffer[at] = 0;
        buffer[at + 1..at + 9].copy_from_slice(&number.to_le_bytes());
        return at + 9;
    }
    // Divides by 7.
    let more = (((number | 1).ilog2() * 37) >> 8) as usize & 7;
    buffer[at..at + 8].copy_from_slice(&((number << 1 | 1) << more).to_le_bytes());
    at + more + 1
}

#[inline(always)]
fn read_varint(bytes: &EventBuffer, at: &mut usize) -> u64 {
    let word = |at: usize| {
        let mut word = [0; 8];
        word.copy_from_slice(&bytes[at..at + 8]);
        u64::from_le_bytes(word)
    };
    let first = word(*at);
    if first & 1 == 1 {
        *at += 1;
        return (first & 0xff) >> 1;
    }
    if first as u8 == 0 {
        *at += 9;
        return word(*at - 8);
    }
    let len = (first.trailing_zeros() & 7) + 1;
    *at += len as usize;
    first << (64 - 8 * len) >> (64 - 7 * len)
}

/// Writes an event that comes `ticks` after the one before, and returns its length.
#[inline(always)]
pub fn encode(event: Event, ticks: u64, buffer: &mut EventBuffer) -> usize {
    let (kind, node) = match event {
        Event::Leave => return write_varint(buffer, 0, ticks << 2 | LEAVE),
        Event::Enter(node) => (ENTER, node),
        Event::Resume(node) => (RESUME, node),
        _ => return encode_tagged(event, ticks, buffer),
    };
    let at = write_varint(buffer, 0, ticks << 2 | kind);
    write_varint(buffer, at, node.into())
}

fn encode_tagged(event: Event, ticks: u64, buffer: &mut EventBuffer) -> usize {
    let at = write_varint(buffer, 0, ticks << 2 | TAGGED);
    let fields = FieldWriter { buffer, at };
    let key = |channel: Channel| {
        let [peer, tag] = [channel.peer, channel.tag].map(|number| number.wrapping_add(1).into());
        [channel.communicator, peer, tag]
    };
    let id = |request: Option<Request>| request.map_or(0, Request::get);
    // A round number's mantissa ends in zero bytes. Swapping the bytes makes it a small integer.
    let real = |number: f64| number.to_bits().swap_bytes();
    match event {
        Event::Count { word, increase } => fields.write(0, &[word.into(), increase], &[]),
        Event::Traffic(traffic, bytes) => fields.write(1, &[traffic.0.into(), bytes], &[]),
        Event::Partner {
            rank,
            traffic,
            bytes,
        } => fields.write(2, &[rank.into(), traffic.0.into(), bytes], &[]),
        Event::Send(to, bytes, request) => fields.write(3, &key(to), &[bytes, id(request)]),
        Event::Post(from, request) => fields.write(4, &key(from), &[request.get()]),
        Event::Receive(from, request) => fields.write(5, &key(from), &[id(request)]),
        Event::Probe(from) => fields.write(6, &key(from), &[]),
        Event::Complete(request) => fields.write(7, &[request.get()], &[]),
        Event::Collective(collective, request) => fields.write(
            8,
            &[
                collective.communicator,
                collective.sequence,
                collective.size.into(),
            ],
            &[
                collective.root.map_or(0, |root| u64::from(root) + 1),
                collective.needs as u64 | u64::from(collective.is_certain) << 2,
                id(request),
            ],
        ),
        Event::Argument { name, value } => fields.write(9, &[name.into(), real(value)], &[]),
        Event::Flops(amount) => fields.write(10, &[real(amount)], &[]),
        Event::Bytes(amount) => fields.write(11, &[real(amount)], &[]),
        Event::Sample {
            frame,
            samples,
            after,
        } => fields.write(12, &[frame.into(), samples, after], &[]),
        Event::FileUse {
            file,
            direction,
            transfers: sums,
        } => fields.write(
            20,
            &[file.into(), direction as u64],
            &[
                sums.calls,
                sums.uncounted_calls,
                sums.bytes,
                sums.untimed_bytes,
                sums.ticks,
            ],
        ),
        Event::SkippedSends(to, count) => fields.write(13, &key(to), &[count]),
        Event::SkippedReceives(from, count) => fields.write(14, &key(from), &[count]),
        Event::Cancel(request) => fields.write(15, &[request.get()], &[]),
        Event::Reopen { node, previous } => fields.write(16, &[node.into(), previous.into()], &[]),
        Event::Start => fields.write(17, &[], &[]),
        Event::Stop => fields.write(18, &[], &[]),
        Event::Cut => fields.write(19, &[], &[]),
        Event::Unknown | Event::Enter(_) | Event::Resume(_) | Event::Leave => {
            fields.write(999, &[], &[])
        }
    }
}

/// Writes a tagged event's tag and fields, from the offset `at` on.
struct FieldWriter<'a> {
    buffer: &'a mut EventBuffer,
    at: usize,
}

impl FieldWriter<'_> {
    /// Returns the offset after them. Once it is inlined, the loops have fixed lengths.
    #[inline(always)]
    fn write(self, tag: u64, head: &[u64], tail: &[u64]) -> usize {
        let Self { buffer, at } = self;
        let mut at = write_varint(buffer, at, tag << 3 | (head.len() + tail.len()) as u64);
        for &field in head {
            at = write_varint(buffer, at, field);
        }
        for &field in tail {
            at = write_varint(buffer, at, field);
        }
        at
    }
}

/// The event at the start of `bytes`, the ticks since the one before, and its length.
#[inline(always)]
pub fn decode(bytes: &EventBuffer) -> (Event, u64, usize) {
    let mut at = 0;
    let head = read_varint(bytes, &mut at);
    let event = match head & 3 {
        LEAVE => Event::Leave,
        ENTER => Event::Enter(read_varint(bytes, &mut at) as u32),
        RESUME => Event::Resume(read_varint(bytes, &mut at) as u32),
        _ => decode_tagged(bytes, &mut at),
    };
    (event, head >> 2, at)
}

/// What [`skim`] tells of an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skimmed {
    /// [`Event::Enter`] or [`Event::Resume`].
    Enter(u32),
    /// [`Event::Leave`].
    Leave,
    /// A figure of the open node, such as a count or a message's size.
    Figure,
}

/// As [`decode`], but much faster, and `None` for the events that have no [`Skimmed`] form.
#[inline(always)]
pub fn skim(bytes: &EventBuffer) -> Option<(Skimmed, u64, usize)> {
    let mut at = 0;
    let head = read_varint(bytes, &mut at);
    if head & 3 == LEAVE {
        return Some((Skimmed::Leave, head >> 2, at));
    }
    let number = read_varint(bytes, &mut at);
    if head & 3 != TAGGED {
        return Some((Skimmed::Enter(number as u32), head >> 2, at));
    }
    if !matches!(number >> 3, 0..=2 | 9..=11 | 20) {
        return None;
    }
    for _ in 0..number & 7 {
        read_varint(bytes, &mut at);
    }
    Some((Skimmed::Figure, head >> 2, at))
}

#[inline(always)]
fn decode_tagged(bytes: &EventBuffer, at: &mut usize) -> Event {
    let (tag, mut fields) = (read_varint(bytes, at), [0; MAX_FIELDS]);
    for field in &mut fields[..tag as usize & 7] {
        *field = read_varint(bytes, at);
    }
    let [a, b, c, d, e, f, g] = fields;
    let channel = Channel {
        communicator: a,
        peer: (b as u32).wrapping_sub(1),
        tag: (c as u32).wrapping_sub(1),
    };
    let real = |bits: u64| f64::from_bits(bits.swap_bytes());
    match tag >> 3 {
        0 => Event::Count {
            word: a as u32,
            increase: b,
        },
        1 => Event::Traffic(Traffic(a as u8), b),
        2 => Event::Partner {
            rank: a as u32,
            traffic: Traffic(b as u8),
            bytes: c,
        },
        3 => Event::Send(channel, d, Request::new(e)),
        4 => Request::new(d).map_or(Event::Unknown, |it| Event::Post(channel, it)),
        5 => Event::Receive(channel, Request::new(d)),
        6 => Event::Probe(channel),
        7 => Request::new(a).map_or(Event::Unknown, Event::Complete),
        8 => {
            let needs = [Needs::Nobody, Needs::IsSource, Needs::Source, Needs::All];
            let collective = Collective {
                communicator: a,
                sequence: b,
                size: c as u32,
                root: d.checked_sub(1).map(|root| root as u32),
                needs: needs[e as usize & 3],
                is_certain: e & 4 != 0,
            };
            Event::Collective(collective, Request::new(f))
        }
        9 => Event::Argument {
            name: a as u32,
            value: real(b),
        },
        10 => Event::Flops(real(a)),
        11 => Event::Bytes(real(a)),
        12 => Event::Sample {
            frame: a as u32,
            samples: b,
            after: c,
        },
        13 => Event::SkippedSends(channel, d),
        14 => Event::SkippedReceives(channel, d),
        15 => Request::new(a).map_or(Event::Unknown, Event::Cancel),
        16 => Event::Reopen {
            node: a as u32,
            previous: b as u32,
        },
        17 => Event::Start,
        18 => Event::Stop,
        19 => Event::Cut,
        20 if b < 3 => {
            let directions = [Direction::Read, Direction::Write, Direction::Other];
            let sums = Transfers {
                calls: c,
                uncounted_calls: d,
                bytes: e,
                untimed_bytes: f,
                ticks: g,
            };
            Event::FileUse {
                file: a as u32,
                direction: directions[b as usize],
                transfers: sums,
            }
        }
        _ => Event::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Numbers of every encoded length.
    fn number() -> impl Strategy<Value = u64> {
        (any::<u64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_event_reads_back([a, b, c, d, ticks] in [number(), number(), number(), number(), number()]) {
            let (small, ticks, request) = (b as u32, ticks >> 2, Request::new(d));
            let channel = Channel { communicator: a, peer: small, tag: c as u32 };
            let sums = Transfers { calls: a, uncounted_calls: b, bytes: c, untimed_bytes: d, ticks };
            let part = Collective {
                communicator: a, sequence: c, size: small, root: request.map(|_| d as u32),
                needs: Needs::Source, is_certain: a % 2 == 0,
            };
            let some = request.unwrap_or(Request::MAX);
            for event in [
                Event::Enter(small), Event::Resume(small), Event::Leave, Event::Reopen { node: small, previous: a as u32 },
                Event::Start, Event::Stop, Event::Cut, Event::Count { word: small, increase: a },
                Event::Traffic(Traffic::PUT, a), Event::Partner { rank: small, traffic: Traffic::GET, bytes: a },
                Event::Flops(a as f64), Event::Bytes(a as f64), Event::Argument { name: small, value: -(a as f64) },
                Event::Send(channel, a, request), Event::Post(channel, some), Event::Receive(channel, request),
                Event::Probe(channel), Event::Complete(some), Event::Cancel(some),
                Event::SkippedSends(channel, d), Event::SkippedReceives(channel, d),
                Event::Collective(part, request), Event::Sample { frame: small, samples: a, after: c },
                Event::FileUse { file: small, direction: Direction::Write, transfers: sums }, Event::Unknown,
            ] {
                let mut buffer = [0xff; MAX_EVENT_BYTES];
                let len = encode(event, ticks, &mut buffer);
                prop_assert_eq!(decode(&buffer), (event, ticks, len));
                let skimmed = match event {
                    Event::Enter(node) | Event::Resume(node) => Some(Skimmed::Enter(node)),
                    Event::Leave => Some(Skimmed::Leave),
                    Event::Count { .. } | Event::Traffic(..) | Event::Partner { .. } | Event::Argument { .. }
                    | Event::Flops(_) | Event::Bytes(_) | Event::FileUse { .. } => Some(Skimmed::Figure),
                    _ => None,
                };
                prop_assert_eq!(skim(&buffer), skimmed.map(|it| (it, ticks, len)));
            }
        }
    }
}
