//! The small data files that a pass has written or read. They never change, so a later step need not fetch them.

use std::collections::VecDeque;

use bytes::Bytes;

const MOST_BYTES: usize = 2 << 20;
const MOST_FILES: usize = 256;
const LARGEST_FILE: usize = 1 << 20;

/// The newest comes last.
#[derive(Default)]
pub struct Cache(VecDeque<(String, Bytes)>);

impl Cache {
    pub fn get(&self, name: &str) -> Option<Bytes> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, bytes)| bytes.clone())
    }

    pub fn insert(&mut self, name: &str, bytes: &Bytes) {
        if bytes.len() > LARGEST_FILE || self.get(name).is_some() {
            return;
        }
        self.0.push_back((name.to_owned(), bytes.clone()));
        while self.0.len() > MOST_FILES || self.0.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > MOST_BYTES {
            self.0.pop_front();
        }
    }
}
