//! Sums one rank's messages.

use pat_base::stat::Stat;
use pat_experiment::{NodeId, Thread};
use pat_format::records::{self, SIZE_BINS, Traffic};

use super::Figures;
use crate::query::Quantity::{self, *};

/// One rank's traffic of each kind, as a number of messages and of bytes.
#[derive(Default)]
pub(super) struct MessageSums {
    point_to_point: [f64; 2],
    collective: [f64; 2],
    put: [f64; 2],
    get: [f64; 2],
    size_bins: [f64; SIZE_BINS],
    has_entries: bool,
}

impl MessageSums {
    pub(super) fn add(&mut self, thread: &Thread, nodes: &[NodeId], size_bin: Option<u8>) {
        for &node in nodes {
            for sent in thread.messages_of(node) {
                if size_bin.is_none_or(|bin| bin == sent.size_bin) {
                    self.add_entry(sent);
                }
            }
        }
    }

    #[inline(always)]
    fn add_entry(&mut self, sent: records::Messages) {
        let [messages, bytes] = match sent.traffic {
            Traffic::POINT_TO_POINT => &mut self.point_to_point,
            Traffic::COLLECTIVE => &mut self.collective,
            Traffic::PUT => &mut self.put,
            Traffic::GET => &mut self.get,
            _ => return,
        };
        self.has_entries = true;
        *messages += sent.messages as f64;
        *bytes += sent.bytes as f64;
        self.size_bins[usize::from(sent.size_bin)] += sent.messages as f64;
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.has_entries
    }

    pub(super) fn add_to(&self, figures: &mut Figures) {
        for (quantity, value) in self.quantities() {
            figures.add(quantity, value);
        }
        for (stat, messages) in figures.size_bins.iter_mut().zip(self.size_bins) {
            stat.add(messages);
        }
    }

    /// Adds this many ranks that have sent nothing.
    pub(super) fn add_zeros(ranks: usize, figures: &mut Figures) {
        if ranks == 0 {
            return;
        }
        let zeros = Stat {
            count: ranks,
            ..Stat::from_iter([0.0])
        };
        for (quantity, _) in Self::default().quantities() {
            figures.merge_into(quantity, &zeros);
        }
        for stat in &mut figures.size_bins {
            stat.merge(&zeros);
        }
    }

    #[inline]
    fn quantities(&self) -> [(Quantity, f64); 9] {
        let ([sent, sent_bytes], [collective, collective_bytes]) =
            (self.point_to_point, self.collective);
        let ([puts, put_bytes], [gets, get_bytes]) = (self.put, self.get);
        [
            (SentMessages, sent),
            (SentBytes, sent_bytes),
            (CollectiveMessages, collective),
            (CollectiveBytes, collective_bytes),
            (OneSidedMessages, puts + gets),
            (PutBytes, put_bytes),
            (GetBytes, get_bytes),
            (Messages, sent + collective + puts + gets),
            (Bytes, sent_bytes + collective_bytes + put_bytes + get_bytes),
        ]
    }
}
