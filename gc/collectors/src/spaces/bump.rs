//! A contiguous space that is filled from the bottom.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tenure_heap::SpaceUsage;

use super::Source;
use crate::Env;
use crate::memory::HUGE_PAGE;

/// A range with a bump pointer. It may have unused gaps, since nothing walks it.
pub struct BumpSpace {
    start: usize,
    top: AtomicUsize,
    end: usize,
    /// No page of this space at or above this is resident, unless it is below `top`.
    touched: usize,
}

impl BumpSpace {
    /// An empty space.
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start, top: AtomicUsize::new(range.start), end: range.end, touched: range.start }
    }

    /// The addresses that it may use.
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    /// The addresses that it has handed out.
    pub fn filled(&self) -> Range<usize> {
        self.start..self.top.load(Relaxed)
    }

    /// The bytes that it has handed out.
    pub fn used(&self) -> usize {
        self.filled().len()
    }

    /// Gives the space new bounds, within which `filled` is in use.
    pub fn reset(&mut self, filled: Range<usize>, end: usize) {
        self.touched = self.touched.max(self.filled().end);
        (self.start, self.end) = (filled.start, end);
        *self.top.get_mut() = filled.end;
    }

    /// Moves the end of the space, to no lower than what is in use.
    pub fn resize(&mut self, bytes: usize) {
        self.end = self.start + (bytes & !7).max(self.used());
    }

    /// Frees everything, and poisons it under `--verify-heap`.
    pub fn empty(&mut self, env: &Env) {
        env.poison(self.filled());
        self.reset(self.start..self.start, self.end);
    }

    /// Gives back to the system the pages beyond the first `keep` bytes, if they are worth the call.
    pub fn trim(&mut self, env: &Env, keep: usize) {
        let kept = (self.start + keep.max(self.used())).next_multiple_of(HUGE_PAGE);
        if self.touched > kept {
            env.release(kept..self.touched.next_multiple_of(HUGE_PAGE));
            self.touched = kept;
        }
    }

    /// The space's line in a report.
    pub fn usage(&self, name: &'static str) -> SpaceUsage {
        SpaceUsage { name, used: self.used(), committed: self.range().len() }
    }
}

impl Source for BumpSpace {
    fn take(&self, bytes: usize, preferred: usize) -> Option<Range<usize>> {
        let end_from = |top: usize| self.end.min(top + preferred.max(bytes));
        let start = self.top.fetch_update(Relaxed, Relaxed, |top| (bytes <= self.end - top).then(|| end_from(top)));
        start.ok().map(|start| start..end_from(start))
    }

    fn give_back(&self, unused: Range<usize>) {
        // Only the last buffer can be taken back. Any other stays as a gap until the space is next collected.
        let _ = self.top.compare_exchange(unused.end, unused.start, Relaxed, Relaxed);
    }
}
