//! The one VM of the process.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::RwLock;
use tenure_heap::{Heap, Host, Layout};
use tenure_install::{Image, Jdk};

use crate::memory::{Pauses, Root, RootKind};
use crate::metadata::{Arena, ClassTable, Loader};
use crate::services::{BootPath, Compiler, Entries, Observer};

/// Which classes are verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verify {
    /// None.
    None,
    /// All but the bootstrap loader's.
    #[default]
    Remote,
    /// All.
    All,
}

/// How an uncontended lock is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Locking {
    /// With one compare-and-swap each way.
    #[default]
    Thin,
    /// With no atomic operation, by the thread that took it first.
    Biased,
}

/// The launch options that the runtime obeys.
#[derive(Clone, Debug)]
pub struct Options {
    /// `-Xss`.
    pub stack_bytes: usize,
    /// `-Xverify`.
    pub verify: Verify,
    /// `--resolve eager`.
    pub resolve_eagerly: bool,
    /// `--locking`.
    pub locking: Locking,
    /// `--count`.
    pub count: bool,
    /// `-XX:MaxMetaspaceSize`.
    pub max_metaspace_bytes: usize,
    /// `--enable-preview`.
    pub enable_preview: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            stack_bytes: 1 << 20,
            verify: Verify::default(),
            resolve_eagerly: false,
            locking: Locking::default(),
            count: false,
            max_metaspace_bytes: usize::MAX,
            enable_preview: false,
        }
    }
}

/// Everything that threads share.
pub struct Vm {
    /// The launch options.
    pub options: Options,
    /// The JDK whose class library runs.
    pub jdk: Jdk,
    /// Its classes.
    pub image: Image,
    /// The heap.
    pub heap: &'static dyn Heap,
    /// The heap's layout.
    pub layout: Layout,
    /// How methods start out.
    pub entries: Entries,
    /// Every class, by id.
    pub classes: ClassTable,
    /// The bootstrap loader.
    pub boot: &'static Loader,
    /// The bootstrap loader's unnamed `Module`, once the library has made it.
    pub boot_unnamed_module: Root,
    /// Its other sources of classes, if it has any. They are set before it loads a class.
    pub boot_path: OnceLock<Box<dyn BootPath>>,
    /// When the VM was created.
    pub started: Instant,
    compiler: OnceLock<&'static dyn Compiler>,
    observers: RwLock<Vec<&'static dyn Observer>>,
    modules_ready: AtomicBool,
}

static VM: OnceLock<Vm> = OnceLock::new();

/// The VM.
///
/// # Panics
/// Before [`Vm::create`].
#[inline(always)]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been created")
}

impl Vm {
    /// What a heap needs from this VM. The heap is built with it first, and then passed to [`Vm::create`].
    pub fn host() -> Arc<dyn Host> {
        Arc::new(Pauses)
    }

    /// Creates the VM. No class is loaded and no thread attached yet.
    ///
    /// # Panics
    /// If the process already has one.
    pub fn create(options: Options, jdk: Jdk, image: Image, heap: Box<dyn Heap>, entries: Entries) -> &'static Vm {
        let heap = &*Box::leak(heap);
        let created = Vm {
            options,
            jdk,
            image,
            heap,
            layout: *heap.layout(),
            entries,
            classes: ClassTable::new(heap.class_limit()),
            boot: Arena::with_loader(true).loader(),
            boot_unnamed_module: Root::empty(RootKind::Strong),
            boot_path: OnceLock::new(),
            started: Instant::now(),
            compiler: OnceLock::new(),
            observers: RwLock::default(),
            modules_ready: AtomicBool::new(false),
        };
        assert!(VM.set(created).is_ok(), "a process has one VM");
        vm()
    }

    /// The compiled tier, unless `--tier interpret`.
    #[inline]
    pub fn compiler(&self) -> Option<&'static dyn Compiler> {
        self.compiler.get().copied()
    }

    /// Installs the compiled tier, before any Java code runs.
    pub fn set_compiler(&self, compiler: &'static dyn Compiler) {
        assert!(self.compiler.set(compiler).is_ok(), "a VM has one compiler");
    }

    /// Adds an observer, for the life of the VM.
    pub fn observe(&self, observer: &'static dyn Observer) {
        self.observers.write().push(observer);
    }

    pub(crate) fn notify(&self, event: impl FnMut(&'static dyn Observer)) {
        // An observer may cause further events, so the lock is not held while it runs.
        (0..).map_while(|index| self.observers.read().get(index).copied()).for_each(event);
    }

    /// Whether the module system has booted, so that access between modules is checked.
    pub fn modules_ready(&self) -> bool {
        self.modules_ready.load(Relaxed)
    }

    /// Notes that the module system has booted.
    pub fn set_modules_ready(&self) {
        self.modules_ready.store(true, Relaxed);
    }
}
