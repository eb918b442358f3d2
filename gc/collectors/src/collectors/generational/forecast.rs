//! What young collections have shown about the lifetimes of objects, and the choices that follow.

use crate::trace::Copied;

/// While objects are promoted at once, one collection in this many ages them, to see whether that would pay.
const PROBE_PERIOD: u64 = 8;
/// The most full collections to run in a row before trying a young one again.
const MAX_FULL_STREAK: u32 = 16;

/// The bytes to keep for survivors for each byte of eden, with a margin, if this share of it survives.
pub(super) fn reserve_ratio(survival: f64) -> f64 {
    (1.5 * survival + 0.08).min(1.05)
}

pub(super) struct Forecast {
    young_collections: u64,
    /// The share of the young generation that survives: a maximum that decays.
    survival: f64,
    /// The share of survivors that survive again.
    resurvival: f64,
    /// The [`Copied::work`] of the last young collection.
    pub work: usize,
    /// The length of the last run of full collections that were chosen for being cheaper.
    streak: u32,
    cycle: Cycle,
}

/// Sums over the young collections since the last full one.
#[derive(Default)]
struct Cycle {
    collections: usize,
    work: usize,
    allocated: usize,
}

impl Forecast {
    pub fn new() -> Self {
        Self { young_collections: 0, survival: 0.2, resurvival: 1.0, work: 0, streak: 0, cycle: Cycle::default() }
    }

    pub fn learn(&mut self, copied: Copied, eden: usize, survivors: usize) {
        let survival = copied.bytes as f64 / (eden + survivors).max(1) as f64;
        self.survival = survival.max((self.survival + survival) / 2.0);
        if survivors > 0 {
            self.resurvival = copied.aged_bytes as f64 / survivors as f64;
        }
        self.work = copied.work;
        self.young_collections += 1;
        self.cycle.collections += 1;
        self.cycle.work += copied.work;
        self.cycle.allocated += eden;
    }

    pub fn begin_cycle(&mut self) {
        self.cycle = Cycle::default();
    }

    /// Whether one more young collection, of `eden` bytes, would raise the cycle's cost for each byte allocated. The
    /// cycle includes a full collection that traces `live` bytes and leaves `free`.
    pub fn cycle_is_over(&self, eden: f64, live: usize, free: usize) -> bool {
        let Cycle { collections, work, allocated } = self.cycle;
        let marginal = work as f64 / collections as f64 / eden;
        collections > 1 && marginal > (live + work) as f64 / (free + allocated) as f64
    }

    /// Whether survivors should stay young for a while. Objects that will grow old anyway are best copied once.
    pub fn ageing_pays(&self) -> bool {
        self.resurvival < 0.5 || self.young_collections % PROBE_PERIOD == 1
    }

    /// The share of the free memory to keep for survivors, with a margin.
    pub fn reserve_share(&self) -> f64 {
        let ratio = reserve_ratio(self.survival);
        ratio / (1.0 + ratio)
    }

    /// The number of collections that should now be full, given the bytes that each kind would trace for each byte
    /// that it frees. When most of the live data is young, as in a cache, a young collection saves nothing.
    pub fn full_streak(&mut self, young_cost: f64, full_cost: f64) -> u32 {
        self.streak = if young_cost > full_cost { (3 * self.streak).clamp(1, MAX_FULL_STREAK) } else { 0 };
        self.streak
    }
}
