//! The invocation interface: the `JavaVM`, and threads that native code attaches.

use std::ffi::CStr;
use std::sync::{LazyLock, OnceLock};

use jni_sys::*;
use tenure_runtime::release::{has_virtual_threads, jni_version, thread_holder, thread_holder_field};
use tenure_runtime::{Local, Result, Root, RootKind, Thread, known_class, known_method};

use crate::FromC;
use crate::functions::env_of;

const NORMAL_PRIORITY: i32 = 5;

static FUNCTIONS: LazyLock<[usize; 8]> = LazyLock::new(|| {
    let functions = [destroy as *const (), attach::<false> as _, detach as _, get_env as _, attach::<true> as _];
    std::array::from_fn(|index| index.checked_sub(3).map_or(0, |index| functions[index] as usize))
});
static JAVA_VM: LazyLock<&[usize; 8]> = LazyLock::new(|| &FUNCTIONS);

/// The group of the first Java thread, which attached threads join unless they name another.
static MAIN_GROUP: OnceLock<Root> = OnceLock::new();

/// The `JavaVM*`.
pub(crate) fn java_vm() -> usize {
    std::ptr::from_ref::<&[usize; 8]>(&JAVA_VM) as usize
}

/// Whether a library may ask for this version of JNI.
pub fn is_supported_version(version: i32) -> bool {
    let old = [JNI_VERSION_1_1, JNI_VERSION_1_2, JNI_VERSION_1_4, JNI_VERSION_1_6, JNI_VERSION_1_8, JNI_VERSION_9];
    let new = [JNI_VERSION_10, JNI_VERSION_19, JNI_VERSION_20, JNI_VERSION_21, JNI_VERSION_24];
    version <= jni_version() && (old.contains(&version) || new.contains(&version))
}

pub(crate) fn exports() -> [(&'static str, usize); 2] {
    [("JNI_CreateJavaVM", create as *const () as usize), ("JNI_GetCreatedJavaVMs", get_created as *const () as usize)]
}

/// Gives the calling thread a started `java.lang.Thread`. A null `group` stands for that of the first such thread.
pub fn create_java_thread(t: &mut Thread, group: Local, name: &str, is_daemon: bool) -> Result<Local> {
    let main_group = *MAIN_GROUP.get_or_init(|| Root::new(RootKind::Strong, t.at(group)));
    let group = group.non_null().unwrap_or_else(|| t.local(main_group));
    let (thread, name) = (t.new_instance(known_class!("java/lang/Thread"))?, t.new_string(name)?);
    let has_holder = has_virtual_threads();
    if !has_holder {
        // The constructor takes the priority of the current thread, which is the new one.
        t.at(thread).set(thread_holder_field("priority"), NORMAL_PRIORITY);
    }
    t.adopt(t.at(thread));
    let constructor = known_method!("java/lang/Thread", "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
    let mut made = t.call(constructor, &[thread.into(), group.into(), name.into()]);
    if made.is_ok() {
        thread_holder(t.at(thread)).set(thread_holder_field("daemon"), is_daemon);
        if !has_holder {
            let add = known_method!("java/lang/ThreadGroup", "add", "(Ljava/lang/Thread;)V");
            made = t.call(add, &[group.into(), thread.into()]);
        }
    }
    // Even after a failure, since detaching counts the thread as ended.
    t.announce_java_thread();
    made.map(|_| thread)
}

extern "C" fn create() -> jint {
    JNI_EEXIST
}

/// The launcher owns the VM, and ends it.
extern "C" fn destroy() -> jint {
    JNI_ERR
}

extern "C" fn get_created(vms: Option<&mut usize>, room: jsize, count: Option<&mut jsize>) -> jint {
    vms.filter(|_| room > 0).into_iter().for_each(|first| *first = java_vm());
    count.into_iter().for_each(|count| *count = 1);
    JNI_OK
}

unsafe extern "C" fn get_env(_: usize, env: *mut *mut Thread, version: jint) -> jint {
    // SAFETY: the pointer is this thread's own.
    let (found, status) = match unsafe { Thread::current().as_mut() } {
        None => (std::ptr::null_mut(), JNI_EDETACHED),
        Some(t) if is_supported_version(version) => (env_of(t), JNI_OK),
        Some(_) => (std::ptr::null_mut(), JNI_EVERSION),
    };
    // SAFETY: the caller gave a place for the result.
    unsafe { env.write(found) };
    status
}

unsafe extern "C" fn attach<const IS_DAEMON: bool>(
    vm: usize,
    env: *mut *mut Thread,
    given: Option<&JavaVMAttachArgs>,
) -> jint {
    if given.is_some_and(|given| !is_supported_version(given.version)) {
        return JNI_EVERSION;
    }
    if Thread::current().is_null() {
        let t = Thread::attach();
        // SAFETY: the caller's arguments are valid, and the thread has no Java frames.
        unsafe {
            if t.scope(|t| create_attached(t, given, IS_DAEMON)).is_err() {
                t.catch_raw();
                t.detach();
                return JNI_ERR;
            }
            t.enter_native();
        }
    }
    // SAFETY: by the caller's contract.
    unsafe { get_env(vm, env, JNI_VERSION_1_2) }
}

unsafe fn create_attached(t: &mut Thread, given: Option<&JavaVMAttachArgs>, is_daemon: bool) -> Result<Local> {
    let (name, group) = given.map_or((std::ptr::null(), 0), |given| (given.name.cast_const(), given.group as usize));
    // SAFETY: the caller gave a C string or null, and a global reference or null.
    let (name, group) = unsafe { (<Option<&CStr>>::from_c(t, name)?, Local::from_c(t, group)?) };
    // SAFETY: `gettid` has no preconditions.
    let id = unsafe { libc::gettid() };
    let name = name.map_or_else(|| format!("Thread-{id}"), |name| name.to_string_lossy().into());
    create_java_thread(t, group, &name, is_daemon)
}

extern "C" fn detach() -> jint {
    // SAFETY: the pointer is this thread's own.
    let Some(t) = (unsafe { Thread::current().as_mut() }) else { return JNI_OK };
    if t.activations().next().is_some() {
        return JNI_ERR;
    }
    t.leave_native();
    // SAFETY: native code with no Java frames below it runs on a thread that `attach` attached.
    unsafe { t.detach() };
    JNI_OK
}
