//! Calls, and the slow paths that are safepoints.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{
    self, BlockArg, ExceptionTableData, ExceptionTableItem, ExtFuncData, ExternalName, InstBuilder, UserExternalName,
    types,
};
use cranelift_codegen::isa::CallConv;
use smallvec::SmallVec;
use tenure_ssa::{Block, Callee, End, Op, Type, Value};

use super::{Env, Located, Lower, TRUSTED, result_type, signature};
use crate::metadata::Mark;
use crate::{Direct, Effort, Safepoint, Stub};

/// Where a call goes.
#[derive(Clone, Copy)]
enum Destination {
    Direct(Direct),
    Computed(ir::Value),
}

/// A call is rare if it runs in less than this share of the turns of a loop that makes at least so many.
const RARE_CALL_SHARE: f32 = 0.005;
const MIN_TRIPS: f32 = 16.0;

const RUNTIME: Destination = Destination::Direct(Direct::Stub(Stub::Runtime));

impl Lower<'_> {
    fn signature(&mut self, convention: CallConv, args: &[ir::Value], result: Option<ir::Type>) -> ir::SigRef {
        let function = &mut self.cursor.func;
        let params: SmallVec<[ir::Type; 8]> = args.iter().map(|&arg| function.dfg.value_type(arg)).collect();
        *self.signatures.entry((convention, params, result)).or_insert_with_key(|(_, params, _)| {
            function.import_signature(signature(convention, params.iter().copied(), result))
        })
    }

    fn import_callee(&mut self, callee: Direct, signature: ir::SigRef) -> ir::FuncRef {
        let function = &mut self.cursor.func;
        *self.imports.entry((callee, signature)).or_insert_with(|| {
            let name = function.declare_imported_user_function(UserExternalName::new(0, self.callees.len() as u32));
            let name = ExternalName::user(name);
            self.callees.push(callee);
            function.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }

    /// Calls a stub that takes no argument and preserves every register.
    pub(super) fn call_stub(&mut self, stub: Stub, mark: Option<Mark>) {
        let signature = self.signature(CallConv::PreserveAll, &[], None);
        let stub = self.import_callee(Direct::Stub(stub), signature);
        match mark {
            Some(mark) => self.marked(mark, |cursor| cursor.ins().call(stub, &[])),
            None => self.cursor.ins().call(stub, &[]),
        };
    }

    /// Calls a function through the thread's scratch words, which ties no value to a register.
    pub(super) fn preserving_call(
        &mut self,
        stub: Stub,
        function: u64,
        args: &[ir::Value],
        mark: Option<Mark>,
    ) -> ir::Value {
        let (thread, function) = (self.thread(), self.word(function));
        for (index, &word) in [function].iter().chain(args).enumerate() {
            self.cursor.ins().store(TRUSTED, word, thread, self.target.scratch + 8 * index as i32);
        }
        self.call_stub(stub, mark);
        self.cursor.ins().load(types::I64, TRUSTED, thread, self.target.scratch)
    }

    pub(super) fn call(&mut self, value: Value, callee: Callee) -> Option<ir::Value> {
        let node = &self.graph[value];
        let mut args: Vec<ir::Value> = node.args.iter().map(|&arg| self.operand(arg)).collect();
        let result = result_type(node.ty);
        let data = &self.graph[self.block];
        let is_caught = matches!(data.end, End::Catch(_)) && data.nodes.last() == Some(&value);
        let address = match callee {
            Callee::Method if self.is_rare_in_loop() && !is_caught => {
                return self.rare_call(value, &args);
            }
            Callee::Leaf(function, _) | Callee::Pure(function) => {
                let (signature, function) = (self.signature(CallConv::SystemV, &args, result), self.word(function));
                let call = self.cursor.ins().call_indirect(signature, function, &args);
                return self.cursor.func.dfg.inst_results(call).first().copied();
            }
            // A direct call must be patched whenever its callee's code changes, which quick code is not worth.
            Callee::Method => match self.graph.as_constant(node.args[0]).filter(|_| self.effort == Effort::Full) {
                Some(method) => Destination::Direct(Direct::Method(method as u64)),
                None => {
                    Destination::Computed(self.cursor.ins().load(types::I64, TRUSTED, args[0], self.target.method_code))
                }
            },
            Callee::Runtime(function) => {
                args.insert(0, self.word(function));
                RUNTIME
            }
        };
        self.env = Env { renamed: std::mem::take(&mut self.env.renamed), ..Env::default() };
        match data.end {
            End::Catch(targets) if is_caught => {
                let [next, handler] = targets.map(|target| self.arrive(target));
                self.clobbering_call(value, address, &args, result, next, Some(handler))
            }
            _ => {
                let next = self.next_block();
                self.clobbering_call(value, address, &args, result, next, None)
            }
        }
    }

    /// Describes a safepoint, and gives the values that must be in the frame during it. The references come first.
    fn safepoint(&mut self, value: Value, is_preserving: bool) -> (Mark, Vec<Value>, usize) {
        let (node, mut values) = (&self.graph[value], self.liveness.across(value));
        let references = values.len();
        let state = node.state.map(|state| self.describe(state, &mut values, &mut Vec::new()));
        let (site, words) = (node.site, 0..0);
        let point = Safepoint { site, handler: None, state, is_preserving, references: references as u16, words };
        (Mark::Call(point, values.len()), values, references)
    }

    /// Calls `address`, and carries on in `next`. A collector updates the references where
    /// the register allocator has spilled them.
    fn clobbering_call(
        &mut self,
        value: Value,
        address: Destination,
        args: &[ir::Value],
        result: Option<ir::Type>,
        next: ir::Block,
        handler: Option<ir::Block>,
    ) -> Option<ir::Value> {
        let (mark, values, _) = self.safepoint(value, false);
        let mut items: Vec<_> = values.iter().map(|&it| ExceptionTableItem::Context(self.operand(it))).collect();
        let signature = self.signature(CallConv::Winch, args, result);
        let dfg = &mut self.cursor.func.dfg;
        items.extend(handler.map(|handler| ExceptionTableItem::Default(dfg.block_call(handler, &[]))));
        let returned = dfg.block_call(next, result.map(|_| BlockArg::TryCallRet(0)).as_slice());
        let table = dfg.exception_tables.push(ExceptionTableData::new(signature, returned, items));
        match address {
            Destination::Computed(address) => {
                self.marked(mark, |cursor| cursor.ins().try_call_indirect(address, args, table))
            }
            Destination::Direct(callee) => {
                let callee = self.import_callee(callee, signature);
                self.marked(mark, |cursor| cursor.ins().try_call(callee, args, table))
            }
        };
        self.cursor.goto_bottom(next);
        result.map(|ty| self.add_param(next, ty))
    }

    fn is_preserving(&self) -> bool {
        self.cfg.loop_of(self.block).is_some_and(|index| self.preserving[index])
    }

    /// Whether a call here is so rare that saving every register for it costs less than spilling on every turn.
    fn is_rare_in_loop(&self) -> bool {
        let natural =
            self.cfg.loop_of(self.block).filter(|&index| self.preserving[index]).map(|it| &self.cfg.loops[it]);
        natural.is_some_and(|natural| {
            let frequency = |block: Block| self.graph[block].frequency;
            let turns = frequency(natural.blocks[0]);
            frequency(self.block) < RARE_CALL_SHARE * turns
                && natural.preheader.is_none_or(|preheader| turns >= MIN_TRIPS * frequency(preheader))
        })
    }

    /// Whether the object's address is costly to find, and the rest of the block uses it before any call.
    fn is_worth_keeping(&self, value: Value, object: Value) -> bool {
        if self.effort != Effort::Full || self.guarantees.locate_is_arithmetic {
            return false;
        }
        let rest = self.graph[self.block].nodes.iter().skip_while(|&&other| other != value).skip(1);
        let mut nodes = rest.map(|&other| &self.graph[other]).take_while(|node| !node.op.is_call());
        nodes.any(|node| matches!(node.op, Op::Load(_) | Op::Store(_) | Op::Length) && node.args[0] == object)
    }

    /// Calls `function` with every register preserved, and gives its result and the references that were live.
    /// Those are saved and reloaded by hand, and the addresses that the loop keeps are computed again. `args` is
    /// told the first word of the exit area that is free.
    fn preserving_safepoint(
        &mut self,
        value: Value,
        function: u64,
        args: impl FnOnce(&mut Self, usize) -> Vec<ir::Value>,
    ) -> (ir::Value, Vec<Value>) {
        let (mark, mut values, references) = self.safepoint(value, true);
        for (index, &saved) in values.iter().enumerate() {
            let word = self.operand(saved);
            self.store_in_area(index + 1, word);
        }
        let args = args(self, values.len() + 1);
        let result = self.preserving_call(Stub::PreservingRuntime, function, &args, Some(mark));
        values.truncate(references);
        let mut kept = std::mem::take(&mut self.env).located;
        for (index, &reference) in values.iter().enumerate() {
            let address = self.area_word(index + 1);
            self.env.renamed.push((reference, self.cursor.ins().load(types::I64, TRUSTED, address, 0)));
        }
        kept.retain(|it| it.is_kept || self.is_worth_keeping(value, it.object));
        kept.retain(|it| self.graph[it.object].op.is_floating() || values.contains(&it.object));
        self.locate_again(kept);
        (result, values)
    }

    /// Computes addresses anew, since objects may have moved.
    fn locate_again(&mut self, mut objects: SmallVec<[Located; 8]>) {
        for located in &mut objects {
            let reference = self.operand(located.object);
            located.address = self.locate_reference(reference);
        }
        self.env.located = objects;
    }

    /// A call that a loop seldom makes goes by way of the runtime, so that the loop's values stay in registers.
    fn rare_call(&mut self, value: Value, args: &[ir::Value]) -> Option<ir::Value> {
        let (result, _) = self.preserving_safepoint(value, self.target.slow.call, |this, first| {
            args.iter().enumerate().for_each(|(index, &arg)| this.store_in_area(first + index, arg));
            vec![this.area_word(first), this.word(args.len() as u64)]
        });
        match self.graph[value].ty {
            Type::Void => None,
            Type::Int => Some(self.cursor.ins().ireduce(types::I32, result)),
            _ => Some(result),
        }
    }

    /// Makes the block to which the fast path that follows gives way.
    pub(super) fn begin_fast_path(&mut self) -> ir::Block {
        let slow = self.new_block(true);
        self.emitter.slow = Some(slow);
        slow
    }

    /// Writes the slow path, which calls `function`, and joins it to the fast one. `results` are what the fast
    /// path made: nothing, or an object and its address.
    pub(super) fn end_fast_path(
        &mut self,
        value: Value,
        slow: ir::Block,
        results: &[ir::Value],
        function: u64,
        args: impl FnOnce(&mut Self) -> Vec<ir::Value>,
    ) -> Vec<ir::Value> {
        let (fast_end, done) = (self.here(), self.next_block());
        let mut fast = results.to_vec();
        self.cursor.goto_bottom(slow);
        let mut args = args(self);
        let mut references = Vec::new();
        let (before, object) = (
            self.env.clone(),
            if self.is_preserving() {
                let (object, live) = self.preserving_safepoint(value, function, |_, _| args);
                references = live;
                Some(object).filter(|_| !results.is_empty())
            } else {
                args.insert(0, self.word(function));
                let mut wanted = std::mem::take(&mut self.env.located);
                wanted.retain(|located| self.is_worth_keeping(value, located.object));
                let next = self.new_block(true);
                let object =
                    self.clobbering_call(value, RUNTIME, &args, results.first().map(|_| types::I64), next, None);
                self.locate_again(wanted);
                object
            },
        );
        let mut from_slow: Vec<ir::Value> = object.into_iter().collect();
        from_slow.extend(object.map(|object| self.locate_reference(object)));
        for &reference in &references {
            fast.push(self.name_in(&before, reference));
            from_slow.push(self.operand(reference));
        }
        let kept = std::mem::take(&mut self.env.located);
        for located in &kept {
            fast.extend(before.located.iter().find(|it| it.object == located.object).map(|it| it.address));
            from_slow.push(located.address);
        }
        self.jump(done, &from_slow);
        self.cursor.goto_bottom(fast_end);
        self.jump(done, &fast);
        self.cursor.goto_bottom(done);

        let mut params: Vec<ir::Value> = fast.iter().map(|_| self.add_param(done, types::I64)).collect();
        let addresses = params.split_off(results.len() + references.len());
        self.env.located = kept.iter().zip(addresses).map(|(&old, address)| Located { address, ..old }).collect();
        if self.is_preserving() {
            self.env.renamed = references.into_iter().zip(params.split_off(results.len())).collect();
        }
        self.env.fresh = None;
        params
    }
}
