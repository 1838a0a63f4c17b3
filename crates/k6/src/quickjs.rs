//! The calls into QuickJS for which rquickjs has no safe form. Each is wrapped here, and nowhere else.

#![allow(unsafe_code)]

use std::ptr;

use rquickjs::allocator::{Allocator, RustAllocator};
use rquickjs::runtime::WeakRuntime;
use rquickjs::{
    ArrayBuffer, Context, Ctx, Error, Module, Object, Result, Value, WriteOptions, qjs,
};

use crate::intrinsics::Group;

/// Lets a type be a class or `held` state. Write `js_lifetime!(Name)`, or `js_lifetime!(Name<'js>)` if
/// it holds JavaScript values.
macro_rules! js_lifetime {
    ($name:ident) => {
        // SAFETY: The type has no lifetime that could be changed.
        #[allow(unsafe_code)]
        unsafe impl rquickjs::JsLifetime<'_> for $name {
            type Changed<'to> = $name;
        }
    };
    ($name:ident<'js>) => {
        // SAFETY: `Changed` is the same type, with its only lifetime replaced.
        #[allow(unsafe_code)]
        unsafe impl<'js> rquickjs::JsLifetime<'js> for $name<'js> {
            type Changed<'to> = $name<'to>;
        }
    };
}
pub(crate) use js_lifetime;

/// Keeps count of a runtime's memory. Neither method may panic.
pub trait Budget {
    /// Counts the bytes if it grants them.
    fn take(&self, bytes: usize) -> bool;
    fn give_back(&self, bytes: usize);
}

/// Rust's allocator, under a budget.
pub struct Budgeted<B>(pub B);

impl<B: Budget> Budgeted<B> {
    fn grow(&self, more: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        if !self.0.take(more) {
            return ptr::null_mut();
        }
        let block = allocate();
        if block.is_null() {
            self.0.give_back(more);
        }
        block
    }
}

/// Every block has a size that `RustAllocator` keeps as it is, so the same bytes are taken and given back.
fn rounded(bytes: usize) -> usize {
    bytes.min(isize::MAX as usize).next_multiple_of(16)
}

// SAFETY: Every block comes from `RustAllocator`, and goes back to it.
unsafe impl<B: Budget> Allocator for Budgeted<B> {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.grow(rounded(size), || RustAllocator.alloc(rounded(size)))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        let size = rounded(count.saturating_mul(size));
        self.grow(size, || RustAllocator.calloc(1, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: The caller passes a block of this allocator.
        unsafe {
            self.0.give_back(Self::usable_size(block));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: The caller passes a block of this allocator.
        let (old, new) = (unsafe { Self::usable_size(block) }, rounded(size));
        // SAFETY: The block is still that of the caller.
        let resize = || unsafe { RustAllocator.realloc(block, new) };
        let block = self.grow(new.saturating_sub(old), resize);
        if !block.is_null() {
            self.0.give_back(old.saturating_sub(new));
        }
        block
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: The caller passes a block of this allocator.
        unsafe { RustAllocator::usable_size(block) }
    }
}

/// Changes how much stack a runtime may use, even while it runs.
pub struct StackLimit {
    runtime: WeakRuntime,
    raw: *mut qjs::JSRuntime,
}

impl StackLimit {
    pub fn of(context: &Context) -> Self {
        Self {
            runtime: context.runtime().weak(),
            raw: context.get_runtime_ptr(),
        }
    }

    pub fn set(&self, bytes: usize) {
        if let Some(_alive) = self.runtime.try_ref() {
            // SAFETY: The runtime is alive, and the call only stores two numbers.
            unsafe { qjs::JS_SetMaxStackSize(self.raw, bytes as _) }
        }
    }
}

/// A module as this build of QuickJS has written it.
pub struct Bytecode(Vec<u8>);

impl Bytecode {
    /// Line numbers are always kept.
    pub fn of(module: &Module, keeps_source: bool) -> Result<Self> {
        let options = WriteOptions {
            strip_source: !keeps_source,
            ..WriteOptions::default()
        };
        module.write(options).map(Self)
    }

    /// Reads the module, and through the runtime's loader all that it imports.
    pub fn load<'js>(&self, ctx: &Ctx<'js>) -> Result<Module<'js>> {
        // SAFETY: QuickJS wrote these bytes, and it copies what it keeps of them.
        unsafe { Module::load(ctx.clone(), &self.0) }
    }
}

/// Throws an error that neither `catch` nor `finally` sees.
pub fn throw_uncatchable(error: rquickjs::Exception) -> Error {
    // SAFETY: The context and the value are alive.
    unsafe { qjs::JS_SetUncatchableError(error.ctx().as_raw().as_ptr(), error.as_raw()) };
    error.throw()
}

/// Takes the stack of the first `throw` that no `catch` has followed. Only this tells where a string was thrown.
pub fn take_backtrace(ctx: &Ctx) -> Option<String> {
    const TAKE_BACKTRACE: qjs::c_int = 2;
    let mut taken = qjs::JS_UNDEFINED;
    // SAFETY: This command takes a context and a place for a value, which the caller then owns.
    let stack = unsafe {
        qjs::js_std_cmd(TAKE_BACKTRACE, ctx.as_raw().as_ptr(), &raw mut taken);
        Value::from_raw(ctx.clone(), taken)
    };
    stack.as_string()?.to_string_lossy().ok()
}

pub fn add_intrinsics(ctx: &Ctx, group: Group) -> Result<()> {
    let add = match group {
        Group::TypedArrays => qjs::JS_AddIntrinsicTypedArrays,
        Group::Date => qjs::JS_AddIntrinsicDate,
        Group::MapsAndSets => qjs::JS_AddIntrinsicMapSet,
    };
    // SAFETY: The context is alive. A second call would only leak the first one's prototypes.
    match unsafe { add(ctx.as_raw().as_ptr()) } {
        0 => Ok(()),
        _ => Err(Error::Exception),
    }
}

pub fn is_async_function(value: &Value) -> bool {
    // SAFETY: The value is alive.
    unsafe { qjs::JS_IsAsyncFunction(value.as_raw()) }
}

pub fn freeze(object: &Object) -> Result<()> {
    // SAFETY: The context and the object are alive.
    match unsafe { qjs::JS_FreezeObject(object.ctx().as_raw().as_ptr(), object.as_raw()) } {
        0.. => Ok(()),
        _ => Err(Error::Exception),
    }
}

/// A copy of the bytes of a buffer. A detached one has none.
pub fn buffer_bytes(buffer: &ArrayBuffer) -> Vec<u8> {
    // SAFETY: No JavaScript runs before the bytes are copied.
    unsafe { buffer.as_bytes() }.unwrap_or_default().to_vec()
}

/// A copy of the bytes of a typed array. One whose buffer is detached has none.
pub fn view_bytes(object: &Object) -> Option<Vec<u8>> {
    macro_rules! try_each {
        ($($item:ty),*) => {$(
            if let Some(view) = object.as_typed_array::<$item>() {
                // SAFETY: No JavaScript runs before the bytes are copied.
                return Some(unsafe { view.as_bytes() }.unwrap_or_default().to_vec());
            }
        )*};
    }
    try_each!(
        u8,
        i8,
        rquickjs::U8Clamped,
        u16,
        i16,
        u32,
        i32,
        u64,
        i64,
        f32,
        f64
    );
    None
}
