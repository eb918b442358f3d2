//! One cycle, as a series of steps that any thread may take, one at a time.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tenure_heap::{Cause, Interval};

use super::evacuation::{self, Survey};
use super::marking::Marking;
use super::pacer::RESERVE_DIVISOR;
use super::{END_CLEARING, END_EVACUATION, END_MARKING, START_EVACUATION, START_MARKING, Shared};
use crate::{Control, Phase};

/// What the next step will do.
enum Stage {
    Mark,
    EndMarking,
    ClearWeakSlots,
    EndClearing,
    Sweep,
    StartEvacuation,
    /// The number of condemned regions that have been copied.
    Copy(usize),
    Update,
    EndEvacuation,
    Finish,
}

/// A cycle that is under way.
pub struct Cycle {
    cause: Cause,
    stage: Stage,
    marking: Marking,
    /// The moving parts of the condemned regions.
    condemned: Vec<Range<usize>>,
    /// When the stage began.
    since: Instant,
}

impl Cycle {
    /// Takes the snapshot.
    pub fn start(shared: &Shared, heap: Control, cause: Cause) -> Self {
        let (env, mut marking) = (heap.env(), Marking::default());
        let clear_soft = shared.pacer.lock().memory_is_short();
        heap.pause(START_MARKING, cause, |world| {
            shared.pages.lock().set_black(env, true);
            shared.withheld.store(env.max_bytes / RESERVE_DIVISOR, Relaxed);
            shared.pacer.lock().start_cycle(shared.reading(env));
            marking = Marking::begin(env, world, clear_soft);
            Phase::Marking
        });
        Self { cause, stage: Stage::Mark, marking, condemned: Vec::new(), since: Instant::now() }
    }

    /// Whether the next step is a pause.
    pub fn pauses_next(&self) -> bool {
        matches!(self.stage, Stage::EndMarking | Stage::EndClearing | Stage::StartEvacuation | Stage::EndEvacuation)
    }

    /// Ends the stage called `name`.
    fn enter(&mut self, heap: Control, name: &'static str, next: Stage) {
        let start = std::mem::replace(&mut self.since, Instant::now());
        heap.host().report(Interval { name, is_stall: false, start, duration: self.since - start });
        self.stage = next;
    }

    /// Does about `budget` objects' or regions' worth of work, or a whole stage. Gives false when the cycle is over.
    pub fn step(&mut self, shared: &Shared, heap: Control, budget: Option<usize>) -> bool {
        let (env, cause) = (heap.env(), self.cause);
        match self.stage {
            Stage::Mark => {
                if !with_helpers(heap, budget, || self.marking.advance(heap, budget)) {
                    self.marking.sift(env);
                    self.stage = Stage::EndMarking;
                }
            }
            Stage::EndMarking => {
                let mut phase = Phase::Marking;
                heap.pause(END_MARKING, cause, |world| {
                    phase = self.marking.try_to_end(heap, world);
                    phase
                });
                match phase {
                    Phase::Clearing => self.enter(heap, "Concurrent Mark", Stage::ClearWeakSlots),
                    _ => self.stage = Stage::Mark,
                }
            }
            Stage::ClearWeakSlots => {
                self.marking.clear_weak_slots(heap);
                self.enter(heap, "Concurrent Clear", Stage::EndClearing);
            }
            Stage::EndClearing => {
                // A thread may have read a dead object from a weak slot, and not yet tested its mark. Its memory must
                // not be reused, and so marked, until every thread has passed a safepoint.
                heap.pause(END_CLEARING, cause, |world| {
                    world.enqueue(&std::mem::take(&mut self.marking.pending));
                    shared.marks_are_final.store(true, Relaxed);
                    Phase::Idle
                });
                (self.stage, self.since) = (Stage::Sweep, Instant::now());
            }
            Stage::Sweep => {
                let survey = Survey::sweep(shared, heap, cause);
                let live = survey.live;
                let wanted;
                (self.condemned, wanted) = survey.choose(shared, env, cause);
                shared.pacer.lock().note_survey(live, wanted, shared.reading(env));
                if !self.condemned.is_empty() {
                    env.hashes.prepare_move(|object| shared.relocation.future_reference(object));
                }
                self.enter(heap, "Concurrent Sweep", Stage::StartEvacuation);
            }
            Stage::StartEvacuation => {
                let is_empty = self.condemned.is_empty();
                heap.pause(START_EVACUATION, cause, |world| {
                    shared.pages.lock().set_black(env, false);
                    shared.marks_are_final.store(false, Relaxed);
                    if is_empty {
                        return Phase::Idle;
                    }
                    env.hashes.commit_move(|object| shared.relocation.future_reference(object));
                    evacuation::forward_roots(shared, env, world);
                    Phase::Evacuating
                });
                (self.stage, self.since) = (if is_empty { Stage::Finish } else { Stage::Copy(0) }, Instant::now());
            }
            Stage::Copy(done) => {
                let rest = &self.condemned[done..];
                let count = rest.len().min(budget.unwrap_or(usize::MAX));
                with_helpers(heap, budget, || {
                    env.workers.for_each(count, &|n| shared.relocation.copy_region(&rest[n]))
                });
                self.stage = Stage::Copy(done + count);
                if count == rest.len() {
                    self.enter(heap, "Concurrent Copy", Stage::Update);
                }
            }
            Stage::Update => {
                with_helpers(heap, budget, || evacuation::update(shared, heap));
                self.enter(heap, "Concurrent Update", Stage::EndEvacuation);
            }
            Stage::EndEvacuation => {
                // A thread may have read an old address, and not yet looked up its region.
                let freed = self.condemned.iter().map(Range::len).sum();
                heap.pause(END_EVACUATION, cause, |_| {
                    shared.evacuated.store(freed, Relaxed);
                    Phase::Idle
                });
                (self.stage, self.since) = (Stage::Finish, Instant::now());
            }
            Stage::Finish => {
                self.release(shared, heap);
                self.enter(heap, "Concurrent Release", Stage::Finish);
                return false;
            }
        }
        true
    }

    /// Frees the evacuated regions, and leaves the tables clear.
    fn release(&self, shared: &Shared, heap: Control) {
        let env = heap.env();
        for from in &self.condemned {
            shared.relocation.forget(from);
            env.poison(from.clone());
            let mut pages = shared.pages.lock();
            pages.give_back(env, from.clone());
            shared.evacuated.fetch_sub(from.len(), Relaxed);
        }
        shared.pages.lock().end_cycle();
        let extent = shared.pages.lock().extent();
        env.marks.clear(extent);
        shared.pacer.lock().end_cycle(self.cause);
        shared.trim(env);
        if let Some(pool) = env.pool.as_ref().filter(|_| self.cause == Cause::Explicit) {
            heap.exclusive(&mut || pool.trim(pool.committed()));
        }
    }
}

/// Runs a whole stage with all workers but one, which leaves the program a core. A part of a stage runs alone.
fn with_helpers<R>(heap: Control, budget: Option<usize>, work: impl FnOnce() -> R) -> R {
    let workers = &heap.env().workers;
    workers.wake_up_to(if budget.is_some() { 1 } else { workers.count() - 1 });
    let result = work();
    workers.rest();
    result
}
