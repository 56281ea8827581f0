//! Modules and kernels. The product's kernels run from their Rust source, found by name.

use kernel_emulator::{Entry, Grid};

use crate::abi::*;
use crate::machine::Machine;
use crate::order::Access;
use crate::order::Mode::{self, Read, Write};

/// What kernels do through the pointers at the start of their parameter, by a part of their name. The first match counts.
const POINTERS: &[(&[&str], &[Mode])] = &[
    (&["copy_", "transpose_", "_skip"], &[Read, Write]),
    (&["scale_", "pointers"], &[Write]),
    (&["symmetrize_", "fft_"], &[Write, Read]),
    (&["map_", "gemm_"], &[Write, Read, Read, Read, Read]),
    (&["level2_product"], &[Write, Read, Read, Read, Read]),
    (&["level2_update"], &[Write, Read, Read, Read]),
    (&["cast"], &[Write, Read]),
    (&["reduce_"], &[Write, Read, Read, Write, Read]),
    (&["rotation_"], &[Write, Write, Write, Write, Read]),
    // The words of a status are written atomically, by any stream, and so count as read.
    (&["solver_report", "solver_diagonal"], &[Read, Read, Read]),
    (&["solver_screen", "potrf_"], &[Read, Read, Write]),
    (&["getrf_"], &[Read, Read, Write, Write]),
    (&["solver_repair"], &[Write]),
    (&["solver_swap"], &[Write, Read]),
    (&["solver_reflect", "solver_blocks", "substitute_"], &[Write, Read, Read]),
    (&["solver_unblock"], &[Write, Write, Write, Read]),
    (&["sparse_"], &[Write, Read, Read, Read, Read, Read, Read]),
    (&["philox_", "mrg32k3a_", "mcg31_", "mcg59_"], &[Write, Write]),
];

struct Module {
    ptx: String,
    /// Whether every entry point waits for the kernel before it, with a target that has the instruction.
    waits: bool,
}

/// A function's handle is its module's, with the entry's index above that.
const ENTRY_SHIFT: u32 = 48;

impl Machine {
    fn load(&mut self, module: &Host<Handle>, image: &Host<u8>) -> Result {
        let ptx = image.text()?;
        require(ptx.contains(".version"), INVALID_IMAGE)?;
        let waits = ptx.contains(".target sm_90")
            && ptx.split(".entry ").skip(1).all(|entry| entry.contains("griddepcontrol.wait;"));
        module.set(self.create(Module { ptx, waits })?)
    }

    /// A kernel may touch all that lies past its pointer, but pinned memory is shared out by the word.
    fn kernel_accesses(&self, entry: &Entry, parameter: &[u8]) -> Vec<Access> {
        let Some((_, modes)) = POINTERS.iter().find(|(parts, _)| parts.iter().any(|part| entry.name.contains(part)))
        else {
            self.violation(format!("{} has no row in the simulator's POINTERS", entry.name));
        };
        let pointers = parameter.as_chunks().0.iter().map(|&bytes| Address::from_ne_bytes(bytes));
        let access = |(pointer, &mode)| {
            let (start, allocation) = self.allocation(pointer);
            Access::new(mode, pointer, if allocation.owner.on_host() { 1 } else { start + allocation.length - pointer })
        };
        pointers.zip(*modes).filter(|(pointer, _)| *pointer != 0).map(access).collect()
    }
}

/// `CUlaunchConfig`. The only attribute that the product passes lets a kernel start early.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
    attributes: Address,
    attribute_count: u32,
}

impl Machine {
    fn launch_kernel(&mut self, function: Handle, config: Config, parameters: &Host<*mut u8>) -> Result {
        let Config { grid: [blocks, grid_y, grid_z], block: [threads, block_y, block_z], shared_bytes, .. } = config;
        let waits = self.object::<Module>(function & ((1 << ENTRY_SHIFT) - 1))?.waits;
        if config.attribute_count > 0 && !waits {
            self.violation("a kernel that may start early does not wait for the one before it".to_owned());
        }
        let (entry, stream) = (&kernel_emulator::ENTRIES[function >> ENTRY_SHIFT], self.stream(config.stream)?);
        require(
            blocks > 0 && (1..=1024).contains(&threads) && [grid_y, grid_z, block_y, block_z] == [1; 4],
            INVALID_VALUE,
        )?;
        // SAFETY: the first parameter is the kernel's struct.
        let parameter = unsafe { std::slice::from_raw_parts(parameters.get(0)?, entry.parameter_bytes) }.to_vec();
        let accesses = self.kernel_accesses(entry, &parameter);
        // SAFETY: the pointers lead into live allocations, each of which ends at an inaccessible page.
        let run = move || unsafe { entry.launch(Grid { blocks, threads, shared_bytes }, parameter.as_ptr().cast()) };
        self.launch(stream, accesses, run)
    }
}

exports! {
    fn cuModuleLoadData(sim, module: Host<Handle>, image: Host<u8>) {
        sim.load(&module, &image)
    }

    fn cuModuleLoadDataEx(sim, module: Host<Handle>, image: Host<u8>, _count: u32, _options: Address, _values: Address) {
        sim.load(&module, &image)
    }

    fn cuModuleUnload(sim, module: Handle) {
        sim.destroy::<Module>(module)?;
        sim.expect_no_capture()
    }

    fn cuModuleGetFunction(sim, function: Host<Handle>, module: Handle, name: Host<u8>) {
        let name = name.text()?;
        require(sim.object::<Module>(module)?.ptx.contains(&format!(".entry {name}(")), NOT_FOUND)?;
        let Some(index) = kernel_emulator::ENTRIES.iter().position(|entry| entry.name == name) else {
            sim.violation(format!("{name} is not one of the product's kernels, so it cannot be simulated"));
        };
        function.set(index << ENTRY_SHIFT | module)
    }

    fn cuLaunchKernel(
        sim, function: Handle, blocks: u32, grid_y: u32, grid_z: u32, threads: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, parameters: Host<*mut u8>, _extra: Address,
    ) {
        let (grid, block) = ([blocks, grid_y, grid_z], [threads, block_y, block_z]);
        sim.launch_kernel(function, Config { grid, block, shared_bytes, stream, attributes: 0, attribute_count: 0 }, &parameters)
    }

    fn cuLaunchKernelEx(sim, config: Host<Config>, function: Handle, parameters: Host<*mut u8>, _extra: Address) {
        sim.launch_kernel(function, config.get(0)?, &parameters)
    }
}
