//! The back end: from the SSA form to machine code, through Cranelift.
//!
//! Heap accesses are expanded here, by the heap's own [`EmitAccess`]. Cranelift selects instructions and allocates
//! registers. Its optimiser stays off: the SSA passes have done that work, and it would move derived addresses
//! across safepoints.
//!
//! # Frames
//!
//! Compiled methods call each other in Cranelift's `winch` convention: System V's argument registers, with the
//! callee's method first and no register saved by the callee. The thread is pinned in `r15`. So a suspended frame
//! keeps everything in its own slots, and unwinding only has to follow frame pointers.
//!
//! Cranelift reports where the *context* operands of a `try_call` lie. Every call lists its live references and
//! its interpreter state that way, which gives stack maps and deoptimisation data at no cost in instructions.
//!
//! A call that clobbers registers makes the allocator spill around it even if it is cold. So in a loop that makes
//! no frequent call, a rare one saves what it must by hand and goes through a stub that preserves all registers.

#![forbid(unsafe_code)]

mod liveness;
mod lower;
mod metadata;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use tenure_heap::{Emit, EmitAccess, Layout, Node};
use tenure_ssa::{Cfg, Graph, Type};

pub use self::metadata::*;

/// The number of words at [`Target::scratch`].
pub const SCRATCH_WORDS: usize = 4;

/// The largest frame, which bounds what a prologue's stack check must allow for.
const MAX_FRAME_BYTES: u32 = 64 << 10;

/// The routines through which compiled code leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stub {
    /// Calls its first argument with the thread and the others. That may collect and throw.
    Runtime,
    /// As `Runtime`, but preserves all registers. The function, three arguments and the result are in scratch.
    PreservingRuntime,
    /// As `PreservingRuntime`, for a [`SlowPath`](tenure_heap::SlowPath), which is no safepoint.
    PreservingLeaf,
    /// Leaves the frame for good, by the [`Exit`] whose number is in [`Metadata::exit_word`].
    Exit,
}

impl Stub {
    /// All of them, in order.
    pub const ALL: [Stub; 4] = [Self::Runtime, Self::PreservingRuntime, Self::PreservingLeaf, Self::Exit];
}

/// The target of a call by displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direct {
    /// A stub.
    Stub(Stub),
    /// The code that the method at this address has at the time.
    Method(u64),
}

/// The fast path of entering or leaving an object's monitor, given the object and the address of its header.
pub type EmitLock = fn(b: &mut Emit, object: Node, header: Node);

/// What compiled code needs of the VM that it runs in.
pub struct Target {
    /// The heap's accesses.
    pub access: &'static dyn EmitAccess,
    /// The heap's layout.
    pub layout: Layout,
    /// The offset in a thread of its mutator.
    pub mutator: i32,
    /// The offset in a thread of the 32 bits that are non-zero when it must stop.
    pub poll: i32,
    /// The offset in a thread of the words through which preserving stubs take arguments.
    pub scratch: i32,
    /// The offset in a method of the address of its code.
    pub method_code: i32,
    /// The reference in the root slot at an address that the graph names.
    pub read_root: fn(slot: u64) -> u64,
    /// Enters a monitor.
    pub lock: EmitLock,
    /// Leaves a monitor.
    pub unlock: EmitLock,
    /// The slow paths.
    pub slow: SlowPaths,
}

/// The addresses of the functions to which fast paths give way.
pub struct SlowPaths {
    /// `(thread)`
    pub poll: u64,
    /// `(thread, class id)`
    pub new_instance: u64,
    /// `(thread, class id, length)`
    pub new_array: u64,
    /// `(thread, address, count)`, which calls the method in the first of those words with the others.
    pub call: u64,
    /// `(thread, object)`
    pub lock: u64,
    /// `(mutator, object)`, which is no safepoint, and gives zero if the monitor was not held.
    pub unlock: u64,
}

/// How hard the back end works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// One pass of register allocation, and short sequences.
    Quick,
    /// The best code.
    Full,
}

/// Why no code was made.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn error(cause: impl ToString) -> Error {
    Error(cause.to_string())
}

/// A compiled function, which can run at any address once its direct calls are filled in.
pub struct Output {
    /// The machine code.
    pub code: Vec<u8>,
    /// Each 32-bit displacement that must be filled in, and where it leads.
    pub calls: Vec<(u32, Direct)>,
    /// What the runtime needs to know of its frames.
    pub metadata: Metadata,
    /// Its assembly, if that was asked for.
    pub listing: Option<String>,
}

/// Compiles one function after another, reusing its memory.
pub struct Codegen {
    quick: OwnedTargetIsa,
    full: OwnedTargetIsa,
    context: Context,
}

fn host_isa(allocator: &str) -> Result<OwnedTargetIsa, Error> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "none"),
        ("regalloc_algorithm", allocator),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_pinned_reg", "true"),
        ("preserve_frame_pointers", "true"),
        ("unwind_info", "false"),
        ("enable_table_access_spectre_mitigation", "false"),
    ] {
        flags.set(name, value).map_err(error)?;
    }
    cranelift_native::builder().map_err(error)?.finish(settings::Flags::new(flags)).map_err(error)
}

impl Codegen {
    /// A back end for this machine.
    pub fn new() -> Result<Self, Error> {
        Ok(Self { quick: host_isa("single_pass")?, full: host_isa("backtracking")?, context: Context::new() })
    }

    /// Compiles a graph whose entry block takes the function's arguments.
    pub fn compile(&mut self, function: &Function, target: &Target) -> Result<Output, Error> {
        let context = &mut self.context;
        context.clear();
        // `clear` leaves these, and every call has one.
        context.func.dfg.exception_tables.clear();
        context.set_disasm(function.wants_listing);
        let lowered = lower::lower(function, target, &mut context.func);
        let isa = if function.effort == Effort::Quick { &self.quick } else { &self.full };
        let compiled = context.compile(&**isa, &mut ControlPlane::default());
        compiled.map_err(|failure| error(format!("{:?}", failure.inner)))?;
        let compiled = context.take_compiled_code().expect("it has just been compiled");
        let names = context.func.params.user_named_funcs();
        let calls = compiled.buffer.relocs().iter().map(|relocation| match relocation.target {
            FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => {
                Ok((relocation.offset, lowered.callees[names[name].index as usize]))
            }
            _ => Err(error("the processor lacks an instruction that compiled code needs")),
        });
        let calls = calls.collect::<Result<_, _>>()?;
        let metadata = lowered.finish(&compiled)?;
        Ok(Output { code: compiled.code_buffer().to_vec(), calls, metadata, listing: compiled.vcode })
    }
}

/// What to compile.
pub struct Function<'a> {
    /// Its body.
    pub graph: &'a Graph,
    /// The shape of its body.
    pub cfg: &'a Cfg,
    /// The type of its result.
    pub returns: Type,
    /// How hard to work.
    pub effort: Effort,
    /// Whether to keep its assembly.
    pub wants_listing: bool,
}
