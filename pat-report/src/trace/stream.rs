//! Reads one thread's events from disk, a chunk at a time.

use std::fs::File;

use pat_format::events::{self, Event, MAX_EVENT_BYTES};

use super::Lane;

/// Every node and counter word that it yields is one of the lane's.
#[derive(Clone)]
pub(super) struct Events<'a> {
    lane: &'a Lane<'a>,
    nodes: usize,
    /// The tick of the last event.
    pub(super) ticks: u64,
    bytes: Vec<u8>,
    at: usize,
    /// Up to here an event may start, and up to there it may reach.
    last_start: usize,
    last_end: usize,
    chunks_read: usize,
    bytes_read: u64,
    is_cut: bool,
    /// By counter word. Only the snapshot has the counts since the last event.
    uncounted: Vec<u64>,
}

impl<'a> Events<'a> {
    pub(super) fn new(lane: &'a Lane<'a>) -> Self {
        let mut uncounted = vec![0_u64; lane.words()];
        for (&count, word) in lane.traced.counts.iter().zip((0..lane.words()).cycle()) {
            uncounted[word] = uncounted[word].saturating_add(count);
        }
        Self {
            uncounted,
            lane,
            nodes: lane.traced.tree.len(),
            ticks: 0,
            bytes: Vec::new(),
            at: 0,
            last_start: 0,
            last_end: 0,
            chunks_read: 0,
            bytes_read: 0,
            is_cut: false,
        }
    }

    /// The tick until which the stream tells what the thread did. Ask after the last event.
    pub(super) fn end(&self) -> u64 {
        match self.is_cut {
            true => self.ticks,
            false => self.ticks.max(self.lane.recording.end.ticks),
        }
    }

    #[cold]
    fn refill(&mut self) -> Option<()> {
        self.bytes.truncate(self.last_end);
        self.bytes.drain(..self.at);
        let mut has_more = !self.is_cut;
        while has_more && self.bytes.len() <= MAX_EVENT_BYTES {
            has_more = self.append_chunk().is_some();
        }
        (self.at, self.last_end) = (0, self.bytes.len());
        if !has_more {
            self.bytes.extend([0; MAX_EVENT_BYTES]);
        }
        self.last_start = self.bytes.len() - MAX_EVENT_BYTES;
        let stream = &self.lane.stream;
        match self.last_start {
            0 if stream.is_cut || self.bytes_read < stream.bytes => self.cut(),
            0 => None,
            _ => Some(()),
        }
    }

    /// The file is not kept open, since a job may have more threads than we may have files.
    fn append_chunk(&mut self) -> Option<()> {
        let wanted = self.lane.stream.bytes - self.bytes_read;
        let chunk = self.lane.chunks.get(self.chunks_read);
        let chunk = chunk.filter(|it| it.position == self.bytes_read && wanted > 0)?;
        let (file, mut scratch) = (File::open(&self.lane.recording.file).ok()?, Vec::new());
        let bytes = events::read_chunk(&file, chunk, &mut scratch)?;
        let bytes = &bytes[..wanted.min(bytes.len() as u64) as usize];
        self.bytes.reserve_exact(bytes.len() + MAX_EVENT_BYTES);
        self.bytes.extend_from_slice(bytes);
        self.chunks_read += 1;
        self.bytes_read += bytes.len() as u64;
        Some(())
    }

    #[cold]
    fn last_counts(&mut self) -> Option<Event> {
        let count = self.uncounted.pop().filter(|_| !self.is_cut)?;
        Some(Event::Count(self.uncounted.len() as u32, count))
    }

    #[cold]
    fn cut<T>(&mut self) -> Option<T> {
        (self.is_cut, self.at, self.last_start, self.last_end) = (true, 0, 0, 0);
        let ticks = self.ticks.max(self.lane.recording.start.ticks);
        let _ = self.lane.cut_at.set(self.lane.timebase.time(ticks));
        None
    }
}

impl Iterator for Events<'_> {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        if self.at >= self.last_start && self.refill().is_none() {
            return self.last_counts();
        }
        let (event, ticks, len) = events::decode(self.bytes[self.at..].first_chunk()?);
        self.at += len;
        if self.at > self.last_end {
            return self.cut();
        }
        self.ticks = self.ticks.saturating_add(ticks);
        let is_known = |node: u32| (node as usize) < self.nodes;
        match event {
            Event::Enter(node) | Event::Resume(node) if !is_known(node) => self.cut(),
            Event::Reopen(node, before) if !is_known(node.max(before)) => self.cut(),
            Event::Cut => self.cut(),
            Event::Count(word, increase) => match self.uncounted.get_mut(word as usize) {
                Some(rest) => {
                    *rest = rest.saturating_sub(increase);
                    Some(event)
                }
                None => Some(Event::Unknown),
            },
            _ => Some(event),
        }
    }
}
