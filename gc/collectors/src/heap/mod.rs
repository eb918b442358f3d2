//! The heap that a registry builds: a collector, its accesses, and the threads that use them.

mod access;
mod allocate;
mod background;
mod env;
mod hashes;
mod local;
mod verify;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub(crate) use access::{Composer, compose, with_width};
pub use background::{Background, Control};
pub(crate) use env::Blueprint;
pub use env::Env;
pub use local::{Event, Local, Phase};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tenure_heap::{
    Cause, ClassId, Collection, EmitAccess, Execute, ExecuteAccess, Heap, Host, Layout, Mutator, Ref, Shape,
    SpaceUsage, Totals, Usage, World,
};

use self::access::Accesses;
use self::verify::{Checker, Moment};
use crate::collectors::FULL;
use crate::{Collector, Pause};

/// A pause that the program did not ask for goes without helpers for this long.
const SOLO: Duration = Duration::from_micros(700);
/// Soft references are cleared once a full collection has left more than this share of `-Xmx` in use.
const SOFT_LIMIT: f64 = 0.85;

/// The settings that are the heap's own, and no part's.
pub(crate) struct Policy {
    pub kinds: &'static [&'static str],
    pub configuration: Vec<(String, String)>,
    pub stress_bytes: Option<usize>,
    /// Whether every pause calls its helpers, however little it has to do.
    pub always_parallel: bool,
}

/// What changes under the heap's lock. A thread never reaches a safepoint while it holds that lock.
struct State {
    collector: Box<dyn Collector>,
    /// The addresses of the attached mutators.
    mutators: FxHashSet<usize>,
    attachments: u64,
    is_concurrent: bool,
    phase: Phase,
    collections: u64,
    allocated_bytes: u64,
    /// `allocated_bytes` when the last collection ended.
    allocated_before: u64,
    /// The same, when an allocation last led to a full collection.
    allocated_before_full: u64,
    memory_is_short: bool,
    /// The number of full collections in a row that have followed almost no allocation.
    futile_collections: u32,
}

impl State {
    /// Visits every attached thread, while the world is stopped.
    fn each_local(&mut self, _stopped: &dyn World, visit: impl Fn(&mut State, &mut Local)) {
        for mutator in self.mutators.iter().copied().collect::<Vec<_>>() {
            // SAFETY: the mutator's thread is stopped, and this borrow is the only one.
            visit(self, unsafe { Local::of(mutator as *mut _) });
        }
    }
}

pub(crate) struct ManagedHeap {
    state: Mutex<State>,
    background: Option<Arc<dyn Background>>,
    access: Box<dyn Accesses>,
    policy: Policy,
    host: Arc<dyn Host>,
    /// Last, since the other fields point into its tables; boxed, since mutators point to it.
    env: Box<Env>,
}

impl ManagedHeap {
    pub fn new(
        env: Box<Env>,
        collector: Box<dyn Collector>,
        access: Box<dyn Accesses>,
        policy: Policy,
        host: Arc<dyn Host>,
    ) -> Self {
        let background = collector.background();
        let state = State {
            collector,
            mutators: FxHashSet::default(),
            attachments: 0,
            is_concurrent: background.is_some(),
            phase: Phase::Idle,
            collections: 0,
            allocated_bytes: 0,
            allocated_before: 0,
            allocated_before_full: 0,
            memory_is_short: false,
            futile_collections: 0,
        };
        Self { state: Mutex::new(state), background, access, policy, host, env }
    }

    /// Runs one collection, while `world` is stopped.
    fn run(&self, state: &mut State, world: &dyn World, cause: Cause, full: bool, request: usize) -> Collection {
        let env = &*self.env;
        let (began, clear_soft) = (Instant::now(), cause == Cause::LastResort || state.memory_is_short);
        env.workers.wake_at(if full || self.policy.always_parallel { began } else { began + SOLO });
        env.workers.check_alarm();
        // Even a failed check must not leave the helpers spinning.
        let _rest = Rest(env);
        state.each_local(world, State::retire);
        let before = self.measure(state);
        let mut pause = Pause { env, world, cause, full, clear_soft, request, began, phases: Vec::new() };
        self.verify(&mut pause, state, Moment::Before);

        let kind = env.workers.charge(|| state.collector.collect(&mut pause));
        if kind == FULL {
            env.remembered.clear(env.range());
            env.pool.iter().for_each(|pool| pool.trim(state.collector.room(env) / 2));
        }
        env.hashes.rehash(env);
        state.each_local(world, |_, local| local.young_start = env.barrier_boundary());
        let after = self.measure(state);
        if kind == FULL {
            state.memory_is_short = after.used() as f64 > SOFT_LIMIT * env.max_bytes as f64;
        }
        pause.end_phase("resize");
        self.verify(&mut pause, state, Moment::After(kind));
        state.collections += 1;
        state.allocated_before = state.allocated_bytes;
        Collection { kind, cause, phases: pause.phases, before, after }
    }

    fn verify(&self, pause: &mut Pause, state: &State, moment: Moment) {
        if self.env.verifying {
            Checker::check(&self.env, pause.world, &*state.collector, self.executor(), moment);
            pause.end_phase("verify");
        }
    }

    fn measure(&self, state: &State) -> Usage {
        let mut spaces = state.collector.spaces(&self.env);
        let side_tables = self.env.side_tables(spaces.iter().map(|space| space.committed).sum());
        if let Some(pool) = &self.env.pool {
            // The pool grows into memory that the collector also counts as its own.
            let total = spaces.iter().map(|space| space.committed).sum::<usize>() + pool.committed();
            let mut excess = total.saturating_sub(self.env.max_bytes);
            for space in &mut spaces {
                let shared = excess.min(space.committed - space.used);
                (space.committed, excess) = (space.committed - shared, excess - shared);
            }
            spaces.push(SpaceUsage { name: "handles", used: pool.used(), committed: pool.committed() });
        }
        Usage { spaces, side_tables, max: self.env.max_bytes }
    }
}

impl Drop for ManagedHeap {
    fn drop(&mut self) {
        self.background.iter().for_each(|background| background.stop());
    }
}

struct Rest<'a>(&'a Env);

impl Drop for Rest<'_> {
    fn drop(&mut self) {
        self.0.workers.rest();
    }
}

impl Heap for ManagedHeap {
    fn layout(&self) -> &Layout {
        &self.env.layout
    }

    fn executor(&self) -> &dyn ExecuteAccess {
        &*self.access
    }

    fn emitter(&self) -> &dyn EmitAccess {
        &*self.access
    }

    fn class_limit(&self) -> u32 {
        self.env.shapes.limit
    }

    fn define_shape(&self, class: ClassId, shape: &Shape) {
        self.env.shapes.define(&self.env.layout, class, shape);
    }

    unsafe fn attach(&self, mutator: *mut Mutator) {
        // SAFETY: nothing else uses a fresh mutator.
        let (local, mut state) = (unsafe { Local::of(mutator) }, self.state.lock());
        state.mutators.insert(mutator as usize);
        state.attachments += 1;
        (local.env, local.young_start) = (&raw const *self.env, self.env.barrier_boundary());
        local.phase = state.phase;
        local.hash_state = state.attachments << 40;
    }

    unsafe fn detach(&self, mutator: *mut Mutator) {
        // SAFETY: the mutator is this thread's.
        let (local, mut state) = (unsafe { Local::of(mutator) }, self.state.lock());
        state.mutators.remove(&(mutator as usize));
        state.retire(local);
        for (total, count) in self.env.counts.iter().zip(&local.counts) {
            total.fetch_add(count.swap(0, Relaxed), Relaxed);
        }
    }

    unsafe fn allocate_slow(&self, mutator: *mut Mutator, class: ClassId, bytes: usize, length: Option<u32>) -> Ref {
        // SAFETY: the contracts are the same.
        unsafe { self.allocate(mutator, class, bytes, length) }
    }

    fn collect(&self, cause: Cause) {
        match self.background.as_ref().filter(|_| cause != Cause::LastResort) {
            Some(background) => background.collect(Control(self), cause),
            None => self.pause(&mut |world| Some(self.run(&mut self.state.lock(), world, cause, true, 0))),
        }
    }

    fn advance(&self, work: usize) {
        self.background.iter().for_each(|background| background.advance(Control(self), work));
    }

    unsafe fn peek(&self, mutator: *mut Mutator, value: Ref) -> Ref {
        // SAFETY: the mutator is this thread's.
        let phase = unsafe { Local::of(mutator) }.phase;
        self.background.as_ref().map_or(value, |background| background.peek(phase, value))
    }

    unsafe fn identity_hash(&self, mutator: *mut Mutator, object: Ref) -> u32 {
        let env = &*self.env;
        // SAFETY: the object is live, and the mutator is this thread's.
        let (header, local, mut b) =
            unsafe { (self.executor().header(mutator, object), Local::of(mutator), Execute::new(mutator)) };
        local.add(Event::Hashes, 1);
        let mut fresh = |max| {
            local.hash_state += 1;
            hashes::scramble(local.hash_state, max)
        };
        match env.layout.header.hash {
            Some(field) => hashes::in_header(&mut b, field, header as u64, || fresh(field.max())),
            None if env.pool.is_some() => hashes::scramble(object.0, hashes::MAX_HASH),
            None => env.hashes.get_or_insert(env, object, || fresh(hashes::MAX_HASH)),
        }
    }

    unsafe fn is_young(&self, object: Ref) -> bool {
        self.env.objects.body(object) >= self.env.young_start()
    }

    unsafe fn allocated_by(&self, mutator: *mut Mutator) -> u64 {
        // SAFETY: the mutator is the running thread's, or its thread is stopped.
        let local = unsafe { Local::of(mutator) };
        local.taken - local.unused()
    }

    fn configuration(&self) -> Vec<(String, String)> {
        self.policy.configuration.clone()
    }

    fn collection_kinds(&self) -> &'static [&'static str] {
        self.policy.kinds
    }

    fn usage(&self) -> Usage {
        self.measure(&self.state.lock())
    }

    fn totals(&self) -> Totals {
        let state = self.state.lock();
        let count = |event: usize| {
            // SAFETY: an attached mutator stays valid while the lock is held, and its counts are atomic.
            let own = |&at: &usize| unsafe { &(*(at as *const Local)).counts[event] }.load(Relaxed);
            self.env.counts[event].load(Relaxed) + state.mutators.iter().map(own).sum::<u64>()
        };
        let events = Event::NAMES.iter().enumerate().filter(|_| self.env.counting);
        let mut totals = Totals {
            allocated_bytes: state.allocated_bytes,
            collector_cpu: self.env.workers.cpu_time(),
            stalled: Duration::ZERO,
            counts: events.map(|(event, &name)| (name, count(event))).collect(),
        };
        self.background.iter().for_each(|background| background.add_totals(&mut totals));
        totals
    }
}
