//! Users' own kernels.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::handles::context;
use crate::backend::cuda::{self, Executor, ours};
use crate::error::{Result, ensure, error};
use crate::interop::access::sealed::{Collect, List};
use crate::interop::access::{Declared, Pointer};
use crate::interop::command::c_string;
use crate::runtime::{Access, Allocation, Device, Queue};
use crate::scalar::Element;

/// Kernels loaded on one device. It is unloaded once it, its kernels and their launches are all gone.
///
/// ```
/// use syclone::cuda::{Launch, Module};
/// use syclone::{Buffer, Device, Queue};
///
/// const SOURCE: &str = r#"
///     extern "C" __global__ void scale(float* x, float by, unsigned long long n) {
///         unsigned long long i = blockIdx.x * (unsigned long long) blockDim.x + threadIdx.x;
///         if (i < n) x[i] *= by;
///     }"#;
///
/// if let Ok(device) = Device::select("cuda") {
///     let queue = Queue::new(&device)?;
///     let scale = Module::compile(&device, SOURCE, &[])?.kernel("scale")?;
///     let mut x = Buffer::from_slice(&queue, &[1.0f32, 2.0])?;
///     // SAFETY: the kernel touches only the two elements of `x`.
///     unsafe { scale.launch(&queue, Launch::linear(2), &[&x.write(), &3.0f32, &2u64]) }?;
///     assert_eq!(x.to_vec(&queue)?, [3.0, 6.0]);
/// }
/// # Ok::<(), syclone::Error>(())
/// ```
#[derive(Clone)]
pub struct Module {
    native: Arc<cuda::Module>,
    /// Each launch reads this, which keeps the module loaded until the launch has finished.
    keeper: Arc<Allocation>,
    device: Device,
}

impl Module {
    /// # Safety
    ///
    /// `image` is PTX that ends with a zero, or a whole cubin or fatbin.
    unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        let context = context(device)?;
        // SAFETY: the caller's promise.
        let native = Arc::new(unsafe { cuda::Module::load(context.clone(), image) }?);
        let keeper = Arc::new(Allocation::keeping(context, Box::new(native.clone())));
        Ok(Self { native, keeper, device: device.clone() })
    }

    /// Loads PTX, which the driver compiles for the device.
    ///
    /// # Errors
    ///
    /// If the text is not PTX, or does not compile. The message holds the driver's log.
    pub fn from_ptx(device: &Device, ptx: &str) -> Result<Self> {
        let load = || {
            // The driver tells formats apart by their first bytes, and would trust a binary one's offsets.
            let text = c_string("the PTX", ptx)?;
            let image = [b"\n", text.as_bytes_with_nul()].concat();
            // SAFETY: the image is text that ends with a zero.
            unsafe { Self::load(device, &image) }
        };
        load().map_err(|error| error.during("Module::from_ptx"))
    }

    /// Loads a cubin or a fatbin.
    ///
    /// # Errors
    ///
    /// If it has no code for this device.
    ///
    /// # Safety
    ///
    /// `image` is whole and well formed. The driver is not told its length, and follows its offsets.
    pub unsafe fn from_cubin(device: &Device, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::load(device, image) }.map_err(|error| error.during("Module::from_cubin"))
    }

    /// Compiles CUDA C++ for the device with NVRTC, and loads it. `options` are NVRTC's, such as `-DTILE=16`.
    ///
    /// # Errors
    ///
    /// If NVRTC is missing, or the source does not compile. The message holds the compiler's log.
    pub fn compile(device: &Device, source: &str, options: &[&str]) -> Result<Self> {
        let compile = || {
            super::gpu(device)?;
            let (major, minor) = device.info().compute_capability.unwrap_or_default();
            let chosen = options.iter().any(|option| option.starts_with("-arch") || option.starts_with("--gpu-arch"));
            let architecture = (!chosen).then(|| format!("--gpu-architecture=sm_{major}{minor}"));
            let options =
                options.iter().copied().chain(architecture.as_deref()).map(|text| c_string("an option", text));
            let cubin = cuda::compile(&c_string("the source", source)?, &options.collect::<Result<Vec<_>>>()?)?;
            // SAFETY: NVRTC made the cubin.
            unsafe { Self::load(device, &cubin) }
        };
        compile().map_err(|error| error.during("Module::compile"))
    }

    /// The kernel with this name. In CUDA C++, declare it `extern "C"`.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let function = c_string("the name", name).and_then(|name| self.native.function(&name));
        Ok(Kernel {
            function: function.map_err(|error| error.during("Module::kernel"))?,
            name: name.into(),
            module: self.clone(),
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &self.device).finish_non_exhaustive()
    }
}

/// The extents of a kernel launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Blocks in each dimension. If any is zero, nothing is launched.
    pub grid: [usize; 3],
    /// Threads of a block in each dimension.
    pub block: [usize; 3],
    /// Bytes of dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Launch {
    /// At least `threads` threads in one dimension, in blocks of 256.
    pub fn linear(threads: usize) -> Self {
        Self { grid: [threads.div_ceil(256), 1, 1], block: [256, 1, 1], shared_bytes: 0 }
    }

    fn checked(&self, device: &Device) -> Result<[[u32; 3]; 2]> {
        let limits = device.info().launch_limits.ok_or_else(|| error!(WrongDevice, "{device} launches no kernels"))?;
        let fits =
            |extents: [usize; 3], most: [u64; 3]| extents.into_iter().zip(most).all(|(n, most)| n as u64 <= most);
        ensure!(fits(self.grid, limits.grid), "a grid of {:?} is past the limit of {:?}", self.grid, limits.grid);
        ensure!(fits(self.block, limits.block), "a block of {:?} is past the limit of {:?}", self.block, limits.block);
        let (threads, most) = (self.block.iter().product::<usize>() as u64, limits.threads_per_block);
        ensure!((1..=most).contains(&threads), "a block has {threads} threads, but must have 1 to {most}");
        Ok([self.grid, self.block].map(|extents| extents.map(|n| n as u32)))
    }
}

mod sealed {
    pub enum Passed<'a> {
        Value(&'a [u8]),
        Address(u64),
    }

    pub trait Pass {
        fn pass<'a>(&'a self, list: &mut super::List<'a>) -> Passed<'a>;
    }
}

use sealed::{Pass, Passed};

/// An argument of a kernel: an [access](crate::access), which is passed as a pointer, or plain data, passed by value.
pub trait Argument: Pass {}

impl<A: Pass> Argument for A {}

impl<T: Element> Pass for T {
    fn pass<'a>(&'a self, _: &mut List<'a>) -> Passed<'a> {
        Passed::Value(bytemuck::bytes_of(self))
    }
}

impl<P: Pointer, S: Copy> Pass for Declared<'_, P, S> {
    fn pass<'a>(&'a self, list: &mut List<'a>) -> Passed<'a> {
        self.collect(list);
        Passed::Address(self.lent().address())
    }
}

impl Passed<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Value(bytes) => bytes,
            Self::Address(address) => bytemuck::bytes_of(address),
        }
    }
}

/// One entry point of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    function: cuda::Function,
    name: Arc<str>,
    module: Module,
}

impl Kernel {
    fn check(&self, passed: &[Passed<'_>]) -> Result<()> {
        let (Some(sizes), name) = (&self.function.parameters, &self.name) else { return Ok(()) };
        ensure!(sizes.len() == passed.len(), "{name} takes {} arguments, but was given {}", sizes.len(), passed.len());
        for (index, (&size, given)) in sizes.iter().zip(passed.iter().map(|passed| passed.bytes().len())).enumerate() {
            ensure!(size == given, "argument {index} (counting from 0) of {name} takes {size} bytes, not {given}");
        }
        Ok(())
    }

    /// Enqueues the kernel, ordered against every other use of the memory among its arguments. A graph can record it.
    ///
    /// # Errors
    ///
    /// If the extents are past the device's limits, or the module or an argument belongs to another device. With a
    /// driver for CUDA 12.4 or later, also if the number or the sizes of the arguments are wrong.
    ///
    /// # Safety
    ///
    /// The arguments have the kernel's types. The kernel touches only their elements, and writes only those of
    /// writes.
    pub unsafe fn launch(&self, queue: &Queue, launch: Launch, arguments: &[&dyn Argument]) -> Result<()> {
        const OPERATION: &str = "Kernel::launch";
        let mut list = List(SmallVec::inline([Access::whole(&self.module.keeper, false)]));
        let passed: SmallVec<_, 16> = arguments.iter().map(|argument| argument.pass(&mut list)).collect();
        let extents =
            self.check(&passed).and(launch.checked(&self.module.device)).map_err(|error| error.during(OPERATION))?;
        let mut pointers: SmallVec<*mut c_void, 16> =
            passed.iter().map(|passed| passed.bytes().as_ptr().cast_mut().cast()).collect();
        queue.submit(OPERATION, &list.0, |submission| {
            if launch.grid.contains(&0) {
                return Ok(());
            }
            // SAFETY: the caller's promise. The keeper belongs to this queue's context, and holds the module.
            unsafe {
                self.function.launch(
                    ours::<Executor>(submission.executor)?,
                    extents,
                    launch.shared_bytes,
                    &mut pointers,
                )
            }
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name).field("device", &self.module.device).finish()
    }
}
