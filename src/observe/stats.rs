//! `--stats`.

use std::collections::BTreeMap;
use std::time::Duration;

use tenure_experiments::stats::{self, FORMAT, Footprint, Phase, Space, Stats};
use tenure_heap::{Cause, Interval, SpaceUsage};
use tenure_runtime::services::Pause;
use tenure_runtime::sync::lock_counts;
use tenure_runtime::vm;

use crate::record::{RECORD, start_of};

/// The name of the space that holds a handle pool.
pub(crate) const POOL: &str = "handles";

/// The statistics of the run so far.
pub(crate) fn gather(configuration: BTreeMap<String, String>) -> Stats {
    let (usage, totals) = (RECORD.sample(), vm().heap.totals());
    let history = RECORD.history();
    let pool = history.peaks.values().find(|space| space.name == POOL);
    let intervals = |is_stall| history.intervals.iter().filter(|it| it.is_stall == is_stall).map(interval).collect();
    Stats {
        format: FORMAT,
        configuration,
        elapsed_ns: nanos(vm().started.elapsed()),
        pauses: history.pauses.iter().flatten().map(pause).collect(),
        allocated_bytes: totals.allocated_bytes,
        footprint: Footprint {
            max_heap_bytes: usage.max as u64,
            peak_committed_bytes: history.peak_committed as u64,
            spaces: usage.spaces.iter().map(space).collect(),
            pool: pool.map(space),
            side_tables: history.side_tables.iter().map(|(&name, &bytes)| (name.to_owned(), bytes as u64)).collect(),
        },
        collector_cpu_ns: nanos(totals.collector_cpu),
        stalled_ns: nanos(totals.stalled),
        stalls: intervals(true),
        concurrent_phases: intervals(false),
        counters: totals
            .counts
            .into_iter()
            .chain(lock_counts())
            .map(|(name, count)| (name.to_owned(), count))
            .collect(),
        ..Stats::default()
    }
}

fn pause(pause: &Pause) -> stats::Pause {
    let collection = &pause.collection;
    let phase = |&(name, duration): &(&str, Duration)| Phase { name: name.to_owned(), duration_ns: nanos(duration) };
    let cause = match collection.cause {
        Cause::Allocation => "allocation",
        Cause::Explicit => "explicit",
        Cause::Metadata => "metadata",
        Cause::LastResort => "last-resort",
        Cause::Stress => "stress",
    };
    stats::Pause {
        start_ns: nanos(start_of(pause)),
        duration_ns: nanos(pause.duration),
        time_to_safepoint_ns: nanos(pause.time_to_safepoint),
        kind: collection.kind.to_owned(),
        cause: cause.to_owned(),
        phases: collection.phases.iter().map(phase).collect(),
        used_before_bytes: collection.before.used() as u64,
        used_after_bytes: collection.after.used() as u64,
    }
}

fn interval(interval: &Interval) -> stats::Interval {
    let start_ns = nanos(interval.start.saturating_duration_since(vm().started));
    stats::Interval { name: interval.name.to_owned(), start_ns, duration_ns: nanos(interval.duration) }
}

fn space(space: &SpaceUsage) -> Space {
    Space { name: space.name.to_owned(), used_bytes: space.used as u64, committed_bytes: space.committed as u64 }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}
