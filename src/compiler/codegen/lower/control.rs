//! Blocks, branches and switches, and the merging of what holds on each way into a block.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, JumpTableData, types};
use tenure_ssa::{Block, End, Graph, RARE_SHARE, Value};

use super::{Env, Located, Lower, machine_type};

/// What a block takes as a parameter in the output only.
#[derive(Clone, Copy)]
enum Carried {
    Reference(Value),
    Address(Value),
}

pub(super) struct State {
    /// For each block, the output blocks that lead to it and have yet to end, with their sources.
    arrivals: Vec<Vec<(Block, ir::Block, Env)>>,
    /// For each loop header, where it starts and what it carries.
    headers: Vec<Option<(ir::Block, Vec<Carried>)>>,
}

impl State {
    pub fn new(graph: &Graph) -> Self {
        Self { arrivals: vec![Vec::new(); graph.blocks.len()], headers: vec![None; graph.blocks.len()] }
    }
}

impl Lower<'_> {
    fn is_seldom_run(&self, block: Block) -> bool {
        let around = self.cfg.loop_of(block).map_or(Graph::ENTRY, |index| self.cfg.loops[index].blocks[0]);
        self.graph[block].frequency < RARE_SHARE * self.graph[around].frequency
    }

    pub(super) fn begin_block(&mut self, block: Block) {
        self.block = block;
        let mut arrivals = std::mem::take(&mut self.control.arrivals[block.index()]);
        let is_header = self.cfg.is_header(block);
        if arrivals.len() == 1 && !is_header && self.graph[block].params.is_empty() {
            let (_, output, env) = arrivals.remove(0);
            self.cursor.goto_bottom(output);
            self.env = env;
            if self.guarantees.locate_is_arithmetic {
                self.env.located.retain(|located| located.is_kept);
            }
            return;
        }
        let output = self.new_block(self.is_seldom_run(block));
        for &param in &self.graph[block].params {
            self.values[param.index()] = Some(self.add_param(output, machine_type(self.graph[param].ty)));
        }
        let (env, carried) = self.merge(output, &arrivals, is_header);
        for (from, end, env) in arrivals {
            self.cursor.goto_bottom(end);
            self.env = env;
            self.jump_from(from, output, &carried);
        }
        self.control.headers[block.index()] = is_header.then_some((output, carried));
        self.cursor.goto_bottom(output);
        self.env = env;
    }

    /// What holds at the start of the current block, and the parameters that it needs for that.
    fn merge(
        &mut self,
        output: ir::Block,
        arrivals: &[(Block, ir::Block, Env)],
        is_header: bool,
    ) -> (Env, Vec<Carried>) {
        let (mut env, mut carried) = (Env::default(), Vec::new());
        let Some((_, _, first)) = arrivals.first() else { return (env, carried) };
        let all = || arrivals.iter().map(|(.., env)| env);
        if self.preserving.contains(&true) {
            for value in self.liveness.live_in(self.block) {
                let mut name = self.name_in(first, value);
                if is_header || all().any(|other| self.name_in(other, value) != name) {
                    name = self.add_param(output, types::I64);
                    carried.push(Carried::Reference(value));
                }
                env.renamed.extend((Some(name) != self.values[value.index()]).then_some((value, name)));
            }
        }
        let mut to_keep = if is_header { first.to_keep.clone() } else { Default::default() };
        for located in first.located.iter().filter(|_| !is_header) {
            if all().all(|other| other.located.contains(located)) {
                env.located.push(*located);
            } else if all().all(|other| other.located.iter().any(|it| it.is_kept && it.object == located.object)) {
                to_keep.push(located.object);
            }
        }
        for object in to_keep {
            env.located.push(Located { object, address: self.add_param(output, types::I64), is_kept: true });
            carried.push(Carried::Address(object));
        }
        env.fresh = first.fresh.filter(|_| !is_header && all().all(|other| other.fresh == first.fresh));
        (env, carried)
    }

    fn jump_from(&mut self, from: Block, target: ir::Block, carried: &[Carried]) {
        let mut args: Vec<ir::Value> = self.graph[from].end.args().iter().map(|&arg| self.operand(arg)).collect();
        for &carried in carried {
            args.push(match carried {
                Carried::Reference(value) => self.operand(value),
                Carried::Address(object) => self.locate(object),
            });
        }
        self.jump(target, &args);
    }

    /// Makes the output block in which a block with no other predecessor starts.
    pub(super) fn arrive(&mut self, block: Block) -> ir::Block {
        let output = self.new_block(self.is_seldom_run(block));
        self.control.arrivals[block.index()].push((self.block, output, self.env.clone()));
        output
    }

    pub(super) fn end_block(&mut self) {
        match self.graph[self.block].end {
            End::Unreachable => drop(self.cursor.ins().trap(super::exits::UNREACHABLE)),
            End::Return(value) => {
                let value = value.map(|value| self.operand(value));
                self.cursor.ins().return_(value.as_slice());
            }
            End::Jump(target, _) => match self.control.headers[target.index()].clone() {
                Some((header, carried)) => self.jump_from(self.block, header, &carried),
                None => {
                    let arrival = (self.block, self.here(), std::mem::take(&mut self.env));
                    self.control.arrivals[target.index()].push(arrival);
                }
            },
            End::Branch(condition, [then, otherwise]) => {
                let then_is_aside = self.graph[then].frequency < self.graph[otherwise].frequency;
                let condition = self.condition(condition, then_is_aside);
                let [aside, next] = if then_is_aside { [then, otherwise] } else { [otherwise, then] };
                let [aside, next] = [self.arrive(aside), self.arrive(next)];
                self.cursor.ins().brif(condition, aside, &[], next, &[]);
            }
            End::Switch(key, ref cases, ref targets) => {
                let key = self.operand(key);
                let outputs: Vec<ir::Block> = targets.iter().map(|&target| self.arrive(target)).collect();
                self.switch(key, cases, &outputs);
            }
            // The call has ended the block.
            End::Catch(_) => {}
        }
    }

    /// A jump table where the keys are dense, and a binary search where they are not.
    fn switch(&mut self, key: ir::Value, cases: &[(i32, u32)], outputs: &[ir::Block]) {
        let compare = |this: &mut Self, relation: IntCC, constant: i32| {
            this.cursor.ins().icmp_imm_u(relation, key, i64::from(constant as u32))
        };
        if cases.len() <= 4 {
            for &(constant, target) in cases {
                let matches = compare(self, IntCC::Equal, constant);
                self.branch_aside(matches, outputs[target as usize]);
            }
            return self.jump(outputs[0], &[]);
        }
        let (low, high) = (cases[0].0, cases[cases.len() - 1].0);
        let span = high.abs_diff(low) as usize + 1;
        if span > 8 * cases.len() {
            let (below, above) = cases.split_at(cases.len() / 2);
            let (is_below, lower) = (compare(self, IntCC::SignedLessThan, above[0].0), self.next_block());
            self.branch_aside(is_below, lower);
            self.switch(key, above, outputs);
            self.cursor.goto_bottom(lower);
            return self.switch(key, below, outputs);
        }
        let mut table = vec![outputs[0]; span];
        cases.iter().for_each(|&(constant, target)| table[constant.abs_diff(low) as usize] = outputs[target as usize]);
        let dfg = &mut self.cursor.func.dfg;
        let table: Vec<ir::BlockCall> = table.into_iter().map(|target| dfg.block_call(target, &[])).collect();
        let table = JumpTableData::new(dfg.block_call(outputs[0], &[]), &table);
        let table = self.cursor.func.create_jump_table(table);
        let index = self.cursor.ins().iadd_imm_u(key, i64::from(low.wrapping_neg() as u32));
        self.cursor.ins().br_table(index, table);
    }
}
