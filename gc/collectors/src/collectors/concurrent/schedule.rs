//! Which thread takes a cycle's steps, and how the program waits for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, Once};
use tenure_heap::{Cause, Interval, Ref, Totals};

use super::Shared;
use super::cycle::Cycle;
use super::pacer::Advice;
use crate::memory::HUGE_PAGE;
use crate::{Background, Control, Env, Phase};

/// A stalled thread looks for memory this often, since a stage frees it bit by bit.
const STALL_STEP: Duration = Duration::from_micros(250);

/// How long the collector's thread waits for a thread of the program to take a pause off its hands.
const OFFER: Duration = Duration::from_millis(10);
/// When the host schedules the collector, `--gc-stress` does this much work at each refill of a buffer.
const STRESS_WORK: usize = 256;

/// Once the program has allocated this much, the collector's thread starts, even if no cycle is due.
const SHORT_PROGRAM_BYTES: u64 = 16 << 20;

/// What threads ask of the collector, and what has come of it.
#[derive(Default)]
struct Requests {
    /// Cycles are numbered from one.
    started: u64,
    finished: u64,
    /// Why another cycle should start, if one should.
    wanted: Option<Cause>,
    thread: Option<JoinHandle<()>>,
    is_stopping: bool,
    stalls: u64,
    stalled: Duration,
}

impl Requests {
    fn has_work(&self) -> bool {
        self.wanted.is_some() || self.started > self.finished
    }
}

/// The collector's background work.
#[derive(Default)]
pub struct Schedule {
    /// Whoever holds this is the collector. It is held over pauses, so only threads at a safepoint take it.
    cycle: Mutex<Option<Cycle>>,
    requests: Mutex<Requests>,
    /// A hint that the next step is a pause, which the collector's thread has left for another to take.
    is_offered: AtomicBool,
    requested: Condvar,
    progressed: Condvar,
    warmed: Once,
}

impl Shared {
    /// Takes the next step of `cycle`, or starts one if there is a cause.
    fn step(&self, heap: Control, cycle: &mut Option<Cycle>, cause: Option<Cause>, budget: Option<usize>) {
        let Schedule { requests, progressed, .. } = &self.schedule;
        heap.env().workers.charge(|| match cycle {
            Some(current) => {
                if !current.step(self, heap, budget) {
                    *cycle = None;
                    requests.lock().finished += 1;
                }
            }
            None => {
                let mut requests = requests.lock();
                let Some(cause) = cause.or(requests.wanted) else { return };
                (requests.started, requests.wanted) = (requests.started + 1, None);
                drop(requests);
                *cycle = Some(Cycle::start(self, heap, cause));
            }
        });
        progressed.notify_all();
    }

    fn finish(&self, heap: Control, cycle: &mut Option<Cycle>) {
        while cycle.is_some() {
            self.step(heap, cycle, None, None);
        }
    }

    /// The collector's own thread.
    fn serve(&self, heap: Control) {
        let Schedule { cycle, requests, requested, .. } = &self.schedule;
        let (env, mut touched) = (heap.env(), [0, 0]);
        loop {
            let (mut requests, is_resident) = (requests.lock(), touched[0] + touched[1] >= env.min_bytes);
            requested
                .wait_while(&mut requests, |requests| is_resident && !requests.has_work() && !requests.is_stopping);
            let (is_stopping, has_work) = (requests.is_stopping, requests.has_work());
            drop(requests);
            match (is_stopping, has_work) {
                (true, _) => return,
                (false, true) if self.hand_over_pause() => {}
                (false, true) => self.step(heap, &mut cycle.lock(), None, None),
                (false, false) => env.workers.charge(|| self.touch(env, &mut touched)),
            }
        }
    }

    /// If the next step is a pause, offers it to the program, and says whether a thread took it.
    ///
    /// A thread that stops itself has a core and is in no page fault, and needs no waking afterwards. Stopped from
    /// here, it may take a whole time slice to arrive, and then find this thread on its core.
    fn hand_over_pause(&self) -> bool {
        let Schedule { cycle, requests, requested, is_offered, .. } = &self.schedule;
        if !cycle.lock().as_ref().is_none_or(Cycle::pauses_next) {
            return false;
        }
        is_offered.store(true, Relaxed);
        requested.wait_while_for(&mut requests.lock(), |it| is_offered.load(Relaxed) && !it.is_stopping, OFFER);
        !is_offered.swap(false, Relaxed)
    }

    /// Runs the pause that is on offer, if there is one, on a thread of the program.
    fn take_offered_pause(&self, heap: Control) {
        let Schedule { cycle, requests, requested, is_offered, .. } = &self.schedule;
        if is_offered.load(Relaxed) {
            heap.host().blocking(&mut || {
                let Some(mut cycle) = cycle.try_lock() else { return };
                if is_offered.swap(false, Relaxed) && cycle.as_ref().is_none_or(Cycle::pauses_next) {
                    self.step(heap, &mut cycle, None, None);
                }
                drop((cycle, requests.lock()));
                requested.notify_one();
            });
        }
    }

    /// Makes a little more of `-Xms` resident, shared between bodies and the pool as the memory in use is. A first
    /// touch can take milliseconds, which is longer than a pause, so the program should not be the one to make it.
    fn touch(&self, env: &Env, [bodies, entries]: &mut [usize; 2]) {
        let now = self.reading(env);
        let pool_lags = (*entries as f64) * (now.bodies as f64) < (*bodies as f64) * (now.pool as f64);
        let (mapping, offset) =
            env.pool.as_ref().filter(|_| pool_lags).map_or((&env.bodies, bodies), |pool| (&pool.mapping, entries));
        mapping.populate(*offset);
        *offset += HUGE_PAGE;
    }

    /// Asks for a cycle after any that is under way.
    fn want(self: &Arc<Self>, heap: Control, requests: &mut Requests, cause: Cause) {
        requests.wanted.get_or_insert(cause);
        self.start_thread(heap, requests);
        self.schedule.requested.notify_one();
    }

    fn start_thread(self: &Arc<Self>, heap: Control, requests: &mut Requests) {
        if requests.thread.is_none() && !heap.host().schedules_collector() {
            // SAFETY: `stop` joins the thread.
            let (shared, heap) = (Arc::clone(self), unsafe { heap.unbounded() });
            // If the system has no thread to give, stalled threads take the steps themselves.
            requests.thread =
                std::thread::Builder::new().name("gc-cycles".into()).spawn(move || shared.serve(heap)).ok();
        }
    }

    fn record_stall(&self, heap: Control, name: &'static str, start: Instant) {
        let duration = start.elapsed();
        let mut requests = self.schedule.requests.lock();
        (requests.stalls, requests.stalled) = (requests.stalls + 1, requests.stalled + duration);
        drop(requests);
        heap.host().report(Interval { name, is_stall: true, start, duration });
    }
}

/// The collector, as the heap calls it.
pub struct Cycles(pub(super) Arc<Shared>);

impl Background for Cycles {
    fn pace(&self, heap: Control) {
        let (shared, env) = (&self.0, heap.env());
        shared.take_offered_pause(heap);
        let (now, room, is_scheduled) = (shared.reading(env), shared.room(env), heap.host().schedules_collector());
        let mut pacer = shared.pacer.lock();
        let stressed = heap.stress_bytes().is_some_and(|bytes| pacer.allocated_since_start(now) >= bytes as u64);
        let advice = if is_scheduled { Advice::Proceed } else { pacer.advise(now, room) };
        drop(pacer);
        if now.allocated >= SHORT_PROGRAM_BYTES {
            shared.schedule.warmed.call_once(|| shared.start_thread(heap, &mut shared.schedule.requests.lock()));
        }
        if stressed || advice == Advice::StartCycle {
            let mut requests = shared.schedule.requests.lock();
            if !requests.has_work() {
                shared.want(heap, &mut requests, if stressed { Cause::Stress } else { Cause::Allocation });
            }
        }
        if stressed && is_scheduled {
            self.advance(heap, STRESS_WORK);
        }
        if let Advice::Delay(delay) = advice {
            heap.host().blocking(&mut || std::thread::sleep(delay));
            shared.record_stall(heap, "Allocation Pacing", now.time);
        }
    }

    fn request(&self, heap: Control) -> u64 {
        let mut requests = self.0.schedule.requests.lock();
        if !requests.has_work() {
            self.0.want(heap, &mut requests, Cause::Allocation);
        }
        requests.started + 1
    }

    fn await_progress(&self, heap: Control, cycle: u64) -> bool {
        let (shared, schedule) = (&self.0, &self.0.schedule);
        shared.take_offered_pause(heap);
        let mut requests = schedule.requests.lock();
        if requests.finished >= cycle {
            return false;
        }
        // The cycle that was under way has ended without making room.
        if !requests.has_work() {
            shared.want(heap, &mut requests, Cause::Allocation);
        }
        let has_thread = requests.thread.is_some();
        drop(requests);
        heap.host().blocking(&mut || match has_thread {
            true => drop(schedule.progressed.wait_for(&mut schedule.requests.lock(), STALL_STEP)),
            false => shared.step(heap, &mut schedule.cycle.lock(), None, None),
        });
        true
    }

    fn note_stall(&self, heap: Control, start: Instant) {
        self.0.record_stall(heap, "Allocation Stall", start);
    }

    fn collect(&self, heap: Control, cause: Cause) {
        heap.host().blocking(&mut || {
            let cycle = &mut *self.0.schedule.cycle.lock();
            self.0.finish(heap, cycle);
            self.0.step(heap, cycle, Some(cause), None);
            self.0.finish(heap, cycle);
        });
    }

    fn between_cycles(&self, heap: Control, work: &mut dyn FnMut()) {
        heap.host().blocking(&mut || {
            let cycle = &mut *self.0.schedule.cycle.lock();
            self.0.finish(heap, cycle);
            work();
        });
    }

    fn advance(&self, heap: Control, work: usize) {
        let cycle = &self.0.schedule.cycle;
        heap.host().blocking(&mut || self.0.step(heap, &mut cycle.lock(), Some(Cause::Stress), Some(work.max(1))));
    }

    fn peek(&self, phase: Phase, value: Ref) -> Ref {
        self.0.relocation.peek(phase, value)
    }

    fn add_totals(&self, totals: &mut Totals) {
        let requests = self.0.schedule.requests.lock();
        totals.stalled += requests.stalled;
        let fallbacks = self.0.fallbacks.load(Relaxed);
        totals.counts.extend([("cycles", requests.finished), ("stalls", requests.stalls), ("fallbacks", fallbacks)]);
    }

    fn stop(&self) {
        let mut requests = self.0.schedule.requests.lock();
        requests.is_stopping = true;
        let thread = requests.thread.take();
        drop(requests);
        self.0.schedule.requested.notify_one();
        // A panic there has been reported already.
        let _ = thread.map(JoinHandle::join);
    }
}
