//! Which calls are inlined, and how.

use tenure_classfile::opcode;
use tenure_runtime::Method;
use tenure_runtime::metadata::{MethodFlags, State};
use tenure_ssa::{Op, Resume, Value};

use super::Result;
use super::parser::{Caller, Outcomes, Parser, obstacle};
use crate::method_state::MethodState;

/// Sizes are in bytes of bytecode. A method this small is no larger than the call.
const TRIVIAL_BYTES: usize = 10;
const SMALL_BYTES: usize = 35;
const HOT_BYTES: usize = 250;
/// A call's frequency, for each entry to the compiled method, below which it is cold and from which it is hot.
const COLD_FREQUENCY: f32 = 0.02;
const HOT_FREQUENCY: f32 = 0.3;
/// A method whose own code is larger than this has inlined much, which would be compiled over again.
const MAX_COMPILED_NODES: usize = 250;
/// Past this many nodes both frequencies rise steeply, which keeps the rest of the budget for calls in loops.
const FREE_NODES: f32 = 800.0;
const MAX_NODES: usize = 5000;
const MAX_DEPTH: usize = 10;
/// A method is inlined into itself as often as it fits in these bytes, up to the limit.
const RECURSIVE_BYTES: usize = 100;
const MAX_RECURSION: usize = 2;
/// The limits for the library's `@ForceInline` methods and lambda forms, which mostly fold away.
const MAX_FORCED_DEPTH: usize = 48;
const MAX_FORCED_NODES: usize = 20_000;

fn is_forced(method: &Method) -> bool {
    method.flags().intersects(MethodFlags::FORCE_INLINE | MethodFlags::LAMBDA_FORM)
}

impl Parser<'_, '_, '_> {
    /// The methods whose frames would enclose a callee's, from the inside out.
    pub fn enclosing(&self) -> impl Iterator<Item = &'static Method> {
        let callers = self.b.graph.frames(self.caller.map(|caller| caller.state));
        [self.method].into_iter().chain(callers.map(|state| self.unit.sites[state.site.0 as usize].method))
    }

    /// Whether this is, or was inlined into, an `invokedynamic` other than a concatenation. Such a chain of lambda
    /// forms folds into an allocation, for less than it costs to compile each.
    fn is_making_lambda(&self) -> bool {
        if self.caller.is_some() {
            return is_forced(self.method);
        }
        self.body.code.bytes[self.bci as usize] == opcode::INVOKEDYNAMIC
            && self.descriptor().return_type().0 != b"Ljava/lang/String;"
    }

    pub fn should_inline(&self, method: &'static Method, arguments: &[Value]) -> bool {
        let is_barred = method.flags().intersects(MethodFlags::DONT_INLINE | MethodFlags::RESERVED_STACK);
        let is_linked = method.class().state() != State::Loaded;
        let Some(body) = (is_linked && !is_barred).then(|| method.body()).flatten() else { return false };
        if body.may_lock && method.access.is_synchronized() || obstacle(method, body).is_some() {
            return false;
        }
        let (bytes, nodes) = (body.code.bytes.len(), self.b.graph.nodes.len());
        let depth = self.caller.map_or(0, |caller| caller.depth);
        if !(self.unit.is_optimising() || is_forced(method) && self.is_making_lambda()) {
            return bytes <= TRIVIAL_BYTES && depth < 2 && !method.access.is_synchronized() && !is_forced(method);
        }
        if is_forced(method) {
            return self.enclosing().count() < MAX_FORCED_DEPTH && nodes < MAX_FORCED_NODES;
        }
        let recursion = self.enclosing().filter(|&outer| outer == method).count();
        if bytes <= TRIVIAL_BYTES {
            return recursion == 0 && depth < 2 * MAX_DEPTH && nodes < MAX_FORCED_NODES;
        }
        // A new object can only be replaced by its fields if every use of it is inlined.
        let takes_new = arguments.iter().any(|&argument| matches!(self.b.graph[argument].op, Op::New { .. }));
        let frequency = self.b.frequency() * if takes_new { 3.0 } else { 1.0 };
        let frequency = frequency / (nodes as f32 / FREE_NODES).max(1.0).powf(2.5);
        let limit = match () {
            _ if frequency < COLD_FREQUENCY || nodes > MAX_NODES => 0,
            _ if frequency < HOT_FREQUENCY || !self.unit.speculates => SMALL_BYTES,
            _ => HOT_BYTES,
        };
        let is_throwable = || method.class().ancestry().any(|class| class.name == "java/lang/Throwable");
        bytes <= limit
            && depth < MAX_DEPTH
            && recursion <= (RECURSIVE_BYTES / bytes).min(MAX_RECURSION)
            && MethodState::compiled_nodes(method) <= MAX_COMPILED_NODES
            && !(method.is_constructor() && is_throwable())
    }

    pub fn inline(&mut self, method: &'static Method, arguments: &[Value]) -> Result<Outcomes> {
        // The callee's guards can go back to before the call, until it has had an effect.
        let checkpoint = self.checkpoint();
        let depth = self.caller.map_or(0, |caller| caller.depth) + usize::from(!is_forced(method));
        let caller = Caller { state: self.state(Resume::After, false), catching: self.catching(), depth };
        let mut callee = Parser::new(self.b, self.unit, method, 0, Some(caller))?;
        callee.frame.checkpoint = Some(checkpoint);
        callee.declare_arguments(arguments);
        callee.parse_call(arguments)?;
        let (returns, thrown) = (std::mem::take(&mut callee.returns), callee.merge_throws());
        if let Some(exception) = thrown {
            self.dispatch(exception);
        }
        Ok(returns)
    }
}
