//! Mark-compact: one space, filled from the bottom, marked and slid in parallel.

use std::ops::Range;

use tenure_heap::{Cause, SettingsError};

use super::{BumpSpace, MatureSpace, MatureSpec, Source};
use crate::memory::{HUGE_PAGE, MB};
use crate::trace::Compactor;
use crate::{Env, Pause};

/// The space starts this far into the heap. Under `--gc-stress` each collection starts it a word lower, so that even
/// a dense prefix moves.
const STRESS_MARGIN: usize = 16 * MB;

/// A space that has no fragmentation, and keeps objects in the order of their allocation.
pub struct CompactedSpace {
    space: BumpSpace,
    compactor: Compactor,
    absorbed: usize,
}

impl Source for CompactedSpace {
    fn take(&self, bytes: usize, preferred: usize) -> Option<Range<usize>> {
        self.space.take(bytes, preferred)
    }

    fn give_back(&self, unused: Range<usize>) {
        self.space.give_back(unused);
    }
}

impl MatureSpace for CompactedSpace {
    fn spec() -> MatureSpec {
        MatureSpec {
            name: "mark-compact",
            about: "parallel marking and sliding compaction",
            address_space: |max| STRESS_MARGIN + max.next_multiple_of(HUGE_PAGE),
            size_classes: false,
        }
    }

    fn new(env: &Env) -> Result<Self, SettingsError> {
        let start = env.range().start + STRESS_MARGIN;
        Ok(Self { space: BumpSpace::new(start..start), compactor: Compactor::new(env)?, absorbed: 0 })
    }

    fn used(&self) -> usize {
        self.space.used()
    }

    fn allow(&mut self, bytes: usize) {
        self.space.resize(self.used() + bytes);
    }

    fn end(&self) -> usize {
        self.space.range().end
    }

    fn absorbs(&self) -> bool {
        true
    }

    fn absorbed(&self) -> usize {
        self.absorbed
    }

    fn collect(&mut self, pause: &mut Pause, others: &[Range<usize>]) {
        let start = self.space.range().start;
        let floor = if pause.cause == Cause::Stress { pause.env.range().start.max(start - 8) } else { start };
        let mut ranges = [&[self.space.filled()], others].concat();
        ranges.sort_by_key(|range| range.start);
        let top;
        (top, self.absorbed) = self.compactor.collect(pause, &ranges, floor);
        self.space.reset(floor..top, top);
    }

    fn trim(&mut self, env: &Env, keep: usize) {
        self.space.trim(env, keep);
    }

    fn holds(&self, address: usize) -> bool {
        self.space.filled().contains(&address)
    }
}
