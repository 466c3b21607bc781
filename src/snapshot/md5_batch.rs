//! Hashes many reports side by side. One MD5 cannot be sped up, but vector instructions do many of one length at once.

use std::ops::Range;

use md5_simd::Md5Engine;

/// The more reports wait, the more have the same length.
const WAITING_BYTES: usize = 1 << 20;
/// Few reports are longer, so such a one would find no partner.
const LONGEST_TO_WAIT: usize = 16 << 10;

#[derive(Default)]
pub struct Md5Batch {
    bytes: Vec<u8>,
    /// Where each report is in `bytes`, and where its MD5 is to go.
    waiting: Vec<(Range<usize>, usize)>,
}

impl Md5Batch {
    /// Has the report's MD5 written at `at` in `out`, by the next [`flush`](Self::flush) at the latest.
    pub fn add(&mut self, report: &[u8], out: &mut [u8], at: usize) {
        if report.len() > LONGEST_TO_WAIT {
            return out[at..][..16].copy_from_slice(&md5_simd::digest(report));
        } else if self.bytes.len() + report.len() > WAITING_BYTES {
            self.flush(out);
        }
        self.waiting.push((self.bytes.len()..self.bytes.len() + report.len(), at));
        self.bytes.extend_from_slice(report);
    }

    pub fn flush(&mut self, out: &mut [u8]) {
        self.waiting.sort_unstable_by_key(|(range, _)| range.len());
        let reports = Vec::from_iter(self.waiting.iter().map(|(range, _)| &self.bytes[range.clone()]));
        let mut digests = vec![[0; 16]; reports.len()];
        Md5Engine::new().hash_many(&reports, &mut digests);
        self.waiting.drain(..).zip(digests).for_each(|((_, at), digest)| out[at..][..16].copy_from_slice(&digest));
        self.bytes.clear();
    }
}

#[cfg(test)]
mod tests {
    use md5::{Digest, Md5};

    use super::*;

    #[test]
    fn each_report_gets_the_digest_that_another_library_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        let length = |at: usize| if at.is_multiple_of(100) { LONGEST_TO_WAIT - 10 + at / 100 } else { at * at % 600 };
        let reports = Vec::from_iter((0..4_000).map(|at| Vec::from_iter((0..length(at)).map(|_| random.u8(..)))));
        let (mut batch, mut out) = (Md5Batch::default(), vec![0; 16 * reports.len()]);
        reports.iter().enumerate().for_each(|(at, report)| batch.add(report, &mut out, 16 * at));
        batch.flush(&mut out);
        assert!(out == Vec::from_iter(reports.iter().flat_map(Md5::digest)));
    }
}
