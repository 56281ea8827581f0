//! Users' own kernels.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Native, native};
use crate::backend::opencl;
use crate::error::{Error, Result, ensure};
use crate::interop::access::sealed::{Collect, List};
use crate::interop::access::{Declared, Pointer};
use crate::interop::command::c_string;
use crate::runtime::{Accesses, Device, Queue};
use crate::scalar::Element;

/// OpenCL C, built for one device.
///
/// ```
/// use syclone::opencl::{Launch, Program};
/// use syclone::{Buffer, Device, Queue};
///
/// const SOURCE: &str = "kernel void scale(global float* x, float by) { x[get_global_id(0)] *= by; }";
///
/// if let Ok(device) = Device::select("opencl") {
///     let queue = Queue::new(&device)?;
///     let scale = Program::compile(&device, SOURCE, &[])?.kernel("scale")?;
///     let mut x = Buffer::from_slice(&queue, &[1.0f32, 2.0])?;
///     // SAFETY: the kernel touches only the two elements of `x`.
///     unsafe { scale.launch(&queue, Launch::new([2]), &[&x.write(), &3.0f32]) }?;
///     assert_eq!(x.to_vec(&queue)?, [3.0, 6.0]);
/// }
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone)]
pub struct Program {
    native: Arc<opencl::Program>,
    device: Device,
}

impl Program {
    /// Builds `source` with the driver's compiler, which gets `options` such as `-DN=4`.
    ///
    /// # Errors
    ///
    /// If `device` is not an OpenCL device, or the source does not compile. The message holds the build log.
    pub fn compile(device: &Device, source: &str, options: &[&str]) -> Result<Self> {
        let build = || {
            let (source, options) = (c_string("the source", source)?, c_string("an option", &options.join(" "))?);
            opencl::Program::build(&*native(device)?.context()?, &source, &options)
        };
        Ok(Self {
            native: Arc::new(build().map_err(|error| error.during("Program::compile"))?),
            device: device.clone(),
        })
    }

    /// The kernel of this name.
    ///
    /// # Errors
    ///
    /// If there is none. The message lists those that there are.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let native = c_string("the name", name).and_then(|name| self.native.kernel(&name));
        Ok(Kernel {
            native: Arc::new(native.map_err(|error| error.during("Program::kernel"))?),
            device: self.device.clone(),
        })
    }
}

/// The work items of a launch in `N` dimensions, from 1 to 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch<const N: usize> {
    items: [usize; N],
    group: Option<[usize; N]>,
}

impl<const N: usize> Launch<N> {
    /// Exactly this many items, in work groups of the driver's choice. With none, nothing is launched.
    pub const fn new(items: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a launch has 1 to 3 dimensions") };
        Self { items, group: None }
    }

    /// Sets the size of a work group, which must divide the number of items in each dimension.
    pub const fn group(self, size: [usize; N]) -> Self {
        Self { group: Some(size), ..self }
    }
}

/// This many bytes of local memory for each work group, as the argument for a `local` pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local(pub usize);

mod sealed {
    pub enum Passed<'a> {
        Value(&'a [u8]),
        Local(usize),
        /// A region's address, and the view's offset in it.
        View(usize, usize),
        Memory(super::super::cl_mem),
    }

    pub trait Pass {
        fn pass<'a>(&'a self, list: &mut super::List<'a>) -> Passed<'a>;
    }
}

use sealed::{Pass, Passed};

/// A kernel's argument: a plain value, [`Local`], or `x.read()` or `y.write()` for a `global` pointer.
pub trait Argument: Pass {}

impl<A: Pass> Argument for A {}

impl<T: Element> Pass for T {
    fn pass<'a>(&'a self, _: &mut List<'a>) -> Passed<'a> {
        Passed::Value(bytemuck::bytes_of(self))
    }
}

impl Pass for Local {
    fn pass<'a>(&'a self, _: &mut List<'a>) -> Passed<'a> {
        Passed::Local(self.0)
    }
}

impl<P: Pointer, S: Copy> Pass for Declared<'_, P, S> {
    fn pass<'a>(&'a self, list: &mut List<'a>) -> Passed<'a> {
        self.collect(list);
        Passed::View(self.lent().base, self.lent().offset)
    }
}

/// One kernel of a [`Program`]. Any thread may launch it.
#[derive(Clone)]
pub struct Kernel {
    native: Arc<opencl::Kernel>,
    device: Device,
}

impl Kernel {
    /// Enqueues the kernel, ordered against every other use of the buffers among its `arguments`.
    ///
    /// # Errors
    ///
    /// If the queue is another device's or is recording; if the arguments are wrong in number or size, or the work
    /// group does not fit; or if a view does not start where its buffer does, since OpenCL passes whole buffers.
    ///
    /// # Safety
    ///
    /// Each argument has its parameter's type, and the kernel touches only what the arguments declare.
    pub unsafe fn launch<const N: usize>(
        &self,
        queue: &Queue,
        launch: Launch<N>,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let mut accesses = List(Accesses::new());
        let mut passed: SmallVec<Passed<'_>, 12> =
            arguments.iter().map(|argument| argument.pass(&mut accesses)).collect();
        queue.submit("Kernel::launch", &accesses.0, |submission| {
            let (home, expected, given) = (&self.device, self.native.parameters, passed.len());
            ensure!(
                queue.device() == home,
                WrongDevice,
                "the kernel belongs to {home}, but the queue to {}",
                queue.device()
            );
            ensure!(given == expected, "the kernel takes {expected} arguments, but was given {given}");
            let Launch { items, group } = &launch;
            let divides =
                |group: [usize; N]| (0..N).all(|axis| group[axis] > 0 && items[axis].is_multiple_of(group[axis]));
            ensure!(
                group.is_none_or(divides),
                "work groups of {:?} do not divide {items:?} items",
                group.unwrap_or(*items)
            );
            let native = Native::new(submission)?;
            for (index, argument) in passed.iter_mut().enumerate() {
                if let Passed::View(base, offset) = *argument {
                    ensure!(
                        offset == 0,
                        "argument {index} starts {offset} bytes into its buffer; pass the buffer and an offset"
                    );
                    *argument = Passed::Memory(native.memory_at(base)?);
                }
            }
            if items.contains(&0) {
                return Ok::<_, Error>(());
            }
            let arguments = passed.iter().map(|argument| match argument {
                Passed::Value(bytes) => (bytes.len(), bytes.as_ptr()),
                Passed::Memory(memory) => (size_of_val(memory), std::ptr::from_ref(memory).cast()),
                &(Passed::Local(bytes) | Passed::View(_, bytes)) => (bytes, std::ptr::null()),
            });
            // SAFETY: the caller's promise.
            unsafe { self.native.launch(native.stream, items, group.as_ref().map(|group| &group[..]), arguments) }
        })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("device", &self.device).finish_non_exhaustive()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("device", &self.device).finish_non_exhaustive()
    }
}
