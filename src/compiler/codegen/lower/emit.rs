//! The heap's [`Backend`]: barriers, locators and allocators write their code through it.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, types};
use tenure_heap::{Backend, Binary, Compare, Memory, Node, SlowPath, Width};

use super::{Lower, TRUSTED};
use crate::Stub;

/// What a [`Node`] stands for. All but a word are computed at each use, where they fold into the instruction.
#[derive(Clone, Copy)]
enum Term {
    Constant(u64),
    Word(ir::Value),
    /// A word, or the thread's address, plus a displacement.
    Sum(Option<ir::Value>, i32),
    Condition(IntCC, Node, Node),
}

#[derive(Default)]
pub(super) struct State {
    terms: Vec<Term>,
    /// The block at which each open branch ends.
    joins: Vec<ir::Block>,
    /// The current operation's slow path.
    pub slow: Option<ir::Block>,
}

impl Lower<'_> {
    fn term(&mut self, term: Term) -> Node {
        self.emitter.terms.push(term);
        Node(self.emitter.terms.len() as u32 - 1)
    }

    /// Hands a word to an access.
    pub(super) fn import(&mut self, value: ir::Value) -> Node {
        self.term(Term::Word(value))
    }

    /// Hands an address to an access.
    pub(super) fn import_address(&mut self, (base, offset): (ir::Value, i32)) -> Node {
        self.term(Term::Sum(Some(base), offset))
    }

    /// Takes a word from an access.
    pub(super) fn export(&mut self, node: Node) -> ir::Value {
        match self.emitter.terms[node.0 as usize] {
            Term::Constant(bits) => self.word(bits),
            Term::Word(value) => value,
            Term::Sum(..) => match self.split(node, 0) {
                (base, 0) => base,
                (base, offset) => self.cursor.ins().iadd_imm_s(base, i64::from(offset)),
            },
            Term::Condition(..) => self.test(node, true),
        }
    }

    fn split(&mut self, address: Node, offset: i32) -> (ir::Value, i32) {
        match self.emitter.terms[address.0 as usize] {
            Term::Sum(base, first) if let Some(sum) = first.checked_add(offset) => {
                (base.unwrap_or_else(|| self.thread()), sum)
            }
            _ => (self.export(address), offset),
        }
    }

    fn test(&mut self, condition: Node, outcome: bool) -> ir::Value {
        let Term::Condition(relation, left, right) = self.emitter.terms[condition.0 as usize] else {
            unreachable!("only a comparison makes a condition")
        };
        let (left, right) = (self.export(left), self.export(right));
        self.cursor.ins().icmp(if outcome { relation } else { relation.complement() }, left, right)
    }

    /// Reads memory, and extends it with zeros to a word.
    pub(super) fn load_word(&mut self, width: Width, (address, offset): (ir::Value, i32)) -> ir::Value {
        let ins = self.cursor.ins();
        match width {
            Width::W8 => ins.uload8(types::I64, TRUSTED, address, offset),
            Width::W16 => ins.uload16(types::I64, TRUSTED, address, offset),
            Width::W32 => ins.uload32(TRUSTED, address, offset),
            Width::W64 => ins.load(types::I64, TRUSTED, address, offset),
        }
    }

    /// Writes the low part of a word.
    pub(super) fn store_word(&mut self, width: Width, (address, offset): (ir::Value, i32), value: ir::Value) {
        let ins = self.cursor.ins();
        match width {
            Width::W8 => ins.istore8(TRUSTED, value, address, offset),
            Width::W16 => ins.istore16(TRUSTED, value, address, offset),
            Width::W32 => ins.istore32(TRUSTED, value, address, offset),
            Width::W64 => ins.store(TRUSTED, value, address, offset),
        };
    }
}

impl Backend for Lower<'_> {
    fn constant(&mut self, value: u64) -> Node {
        self.term(Term::Constant(value))
    }

    fn mutator(&mut self) -> Node {
        self.term(Term::Sum(None, self.target.mutator))
    }

    fn binary(&mut self, op: Binary, left: Node, right: Node) -> Node {
        use Binary::*;
        match (op, self.emitter.terms[left.0 as usize], self.emitter.terms[right.0 as usize]) {
            (_, Term::Constant(a), Term::Constant(b)) => return self.constant(op.apply(a, b)),
            (Add | Sub | Or | Xor | Shl | Shr, _, Term::Constant(0)) | (Mul, _, Term::Constant(1)) => return left,
            (Add | Or | Xor, Term::Constant(0), _) => return right,
            (Add | Sub, Term::Sum(base, offset), Term::Constant(more))
                if let Ok(sum) = i32::try_from(op.apply(offset as u64, more) as i64) =>
            {
                return self.term(Term::Sum(base, sum));
            }
            _ => {}
        }
        let (left, right) = (self.export(left), self.export(right));
        let ins = self.cursor.ins();
        let result = match op {
            Add => ins.iadd(left, right),
            Sub => ins.isub(left, right),
            Mul => ins.imul(left, right),
            And => ins.band(left, right),
            Or => ins.bor(left, right),
            Xor => ins.bxor(left, right),
            Shl => ins.ishl(left, right),
            Shr => ins.ushr(left, right),
        };
        self.import(result)
    }

    fn compare(&mut self, op: Compare, left: Node, right: Node) -> Node {
        let relation = match op {
            Compare::Eq => IntCC::Equal,
            Compare::Ne => IntCC::NotEqual,
            Compare::Lt => IntCC::UnsignedLessThan,
            Compare::Le => IntCC::UnsignedLessThanOrEqual,
        };
        self.term(Term::Condition(relation, left, right))
    }

    fn select(&mut self, condition: Node, then: Node, otherwise: Node) -> Node {
        let (then, otherwise, condition) = (self.export(then), self.export(otherwise), self.test(condition, true));
        let result = self.cursor.ins().select(condition, then, otherwise);
        self.import(result)
    }

    fn load(&mut self, _: Memory, width: Width, address: Node, offset: i32) -> Node {
        let address = self.split(address, offset);
        let value = self.load_word(width, address);
        self.import(value)
    }

    fn store(&mut self, _: Memory, width: Width, address: Node, offset: i32, value: Node) {
        let address = self.split(address, offset);
        match self.emitter.terms[value.0 as usize] {
            // A constant of the store's own width goes in the instruction.
            Term::Constant(bits) if width == Width::W32 => {
                let value = self.cursor.ins().iconst(types::I32, i64::from(bits as u32));
                self.cursor.ins().store(TRUSTED, value, address.0, address.1);
            }
            _ => {
                let value = self.export(value);
                self.store_word(width, address, value);
            }
        }
    }

    fn compare_exchange(&mut self, width: Width, address: Node, expected: Node, new: Node) -> Node {
        let ty = [types::I8, types::I16, types::I32, types::I64][width as usize];
        let address = self.export(address);
        let [expected, new] = [expected, new].map(|node| {
            let word = self.export(node);
            if width == Width::W64 { word } else { self.cursor.ins().ireduce(ty, word) }
        });
        let found = self.cursor.ins().atomic_cas(TRUSTED, address, expected, new);
        let found = if width == Width::W64 { found } else { self.cursor.ins().uextend(types::I64, found) };
        self.import(found)
    }

    fn slow_call(&mut self, path: SlowPath, arguments: &[Node]) -> Node {
        let arguments: Vec<ir::Value> = arguments.iter().map(|&argument| self.export(argument)).collect();
        let result = self.preserving_call(Stub::PreservingLeaf, path as usize as u64, &arguments, None);
        self.import(result)
    }

    fn begin_branch(&mut self, condition: Node, likely: bool, otherwise: Option<Node>) {
        let (join, then) = (self.next_block(), if likely { self.next_block() } else { self.new_block(true) });
        otherwise.inspect(|_| _ = self.add_param(join, types::I64));
        let otherwise = otherwise.map(|node| ir::BlockArg::from(self.export(node)));
        let is_aside = self.test(condition, !likely);
        if likely {
            self.cursor.ins().brif(is_aside, join, otherwise.as_slice(), then, &[]);
        } else {
            self.cursor.ins().brif(is_aside, then, &[], join, otherwise.as_slice());
        }
        self.emitter.joins.push(join);
        self.cursor.goto_bottom(then);
    }

    fn end_branch(&mut self, result: Option<Node>) -> Option<Node> {
        let (join, result) = (self.emitter.joins.pop().expect("a branch is open"), result.map(|it| self.export(it)));
        self.jump(join, result.as_slice());
        self.cursor.goto_bottom(join);
        result.map(|_| self.import(self.cursor.func.dfg.block_params(join)[0]))
    }

    fn require(&mut self, condition: Node) {
        let slow = self.emitter.slow.expect("only an operation with a slow path abandons its fast one");
        let fails = self.test(condition, false);
        self.branch_aside(fails, slow);
    }
}
