//! The lock operations that `--count` counts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tenure_heap::{Builder, Mutator};

use crate::vm;

#[derive(Clone, Copy)]
pub(super) enum Event {
    Lock,
    SlowLock,
    Inflation,
    Revocation,
}

const NAMES: [&str; 4] = ["locks", "lock_slow_paths", "lock_inflations", "bias_revocations"];
static COUNTS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; NAMES.len()];

impl Event {
    #[inline]
    pub fn count(self) {
        if vm().options.count {
            COUNTS[self as usize].fetch_add(1, Relaxed);
        }
    }
}

/// Counts a lock that a fast path has taken, in either tier.
#[inline(always)]
pub(super) fn count_lock<B: Builder>(b: &mut B) {
    extern "C" fn add(_: *mut Mutator, _: u64, _: u64, _: u64) -> u64 {
        Event::Lock.count();
        0
    }
    if vm().options.count {
        b.slow_call(add, &[]);
    }
}

/// Each count by its name, or nothing without `--count`.
pub fn lock_counts() -> impl Iterator<Item = (&'static str, u64)> {
    NAMES.into_iter().zip(&COUNTS).map(|(name, count)| (name, count.load(Relaxed))).filter(|_| vm().options.count)
}
