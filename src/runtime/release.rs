//! What differs between the releases of the JDK's class library.

use crate::{Field, Object, known_class, known_field, vm};

/// The newest class-file version that the JDK accepts.
pub fn max_class_version() -> u16 {
    vm().jdk.version as u16 + 44
}

/// The object that holds a platform thread's `threadStatus`, `daemon`, `priority` and `group`. Null for a virtual
/// thread.
pub fn thread_holder(thread: Object<'_>) -> Object<'_> {
    if has_virtual_threads() { thread.field(known_field!("java/lang/Thread", "holder")) } else { thread }
}

/// A field of [`thread_holder`].
pub fn thread_holder_field(name: &str) -> &'static Field {
    let holder = match vm().jdk.version {
        21.. => known_class!("java/lang/Thread$FieldHolder"),
        _ => known_class!("java/lang/Thread"),
    };
    holder.field_named(name).expect("a thread has this field")
}

/// The fields that the VM adds to a bootstrap class, as names and descriptors. Reflection does not see them.
pub(crate) fn injected_fields(class: &[u8]) -> &'static [(&'static str, &'static str)] {
    match class {
        b"java/lang/Class" if vm().jdk.version >= 25 => &[("vmclass", "J")],
        b"java/lang/Class" => {
            &[("vmclass", "J"), ("protectionDomain", "Ljava/lang/Object;"), ("signers", "[Ljava/lang/Object;")]
        }
        b"java/lang/ClassLoader" => &[("vmloader", "J")],
        b"java/lang/invoke/MemberName" => &[("vmtarget", "J")],
        b"java/lang/invoke/ResolvedMethodName" => &[("vmtarget", "J")],
        _ => &[],
    }
}

/// Whether the upcalls that link call sites and dynamic constants take the constant's index.
pub(crate) fn link_upcalls_take_index() -> bool {
    vm().jdk.version < 21
}

/// Whether a `Class` object keeps its modifiers, and whether it is primitive, in fields that the VM fills.
pub(crate) fn mirror_has_modifiers() -> bool {
    vm().jdk.version >= 25
}

/// Whether this release's HotSpot leaves an `InterfaceMethodref` to a superclass for resolution to refuse.
pub(crate) fn verifier_allows_superclass_as_interface() -> bool {
    vm().jdk.version >= 25
}

/// Whether there are virtual threads, and so a [`thread_holder`] apart from each platform thread.
pub fn has_virtual_threads() -> bool {
    vm().jdk.version >= 21
}

/// The newest version of JNI.
pub fn jni_version() -> i32 {
    match vm().jdk.version {
        25.. => 24 << 16,
        21.. => 21 << 16,
        _ => 10 << 16,
    }
}

/// The version of the interface that `libmanagement` expects.
pub fn management_version() -> i32 {
    if vm().jdk.version >= 21 { 0x2004_0000 } else { 0x2003_0000 }
}

/// Whether `ClassLoader.findNative` is told the class and the method that it looks for.
pub fn find_native_takes_method() -> bool {
    vm().jdk.version >= 25
}

/// Whether JNI's constructor of `DirectByteBuffer` takes its capacity as a long.
pub fn direct_buffer_takes_long() -> bool {
    vm().jdk.version >= 21
}

/// The module and main class that run a source file.
pub fn source_launcher() -> &'static str {
    match vm().jdk.version {
        25.. => "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher",
        _ => "jdk.compiler/com.sun.tools.javac.launcher.Main",
    }
}

/// The method of `VersionProps` that prints the version.
pub fn version_printer() -> &'static str {
    if vm().jdk.version >= 21 { "print" } else { "println" }
}

/// How `LauncherHelper` says whether the main method has parameters.
pub enum MainForm {
    /// It always has.
    Classic,
    /// In the lowest bit of `getMainType()`.
    TypeBits,
    /// In the field `noArgMain`.
    Field,
}

/// See [`MainForm`].
pub fn main_form() -> MainForm {
    match vm().jdk.version {
        25.. => MainForm::Field,
        21.. => MainForm::TypeBits,
        _ => MainForm::Classic,
    }
}
