//! Every PTX module and entry point. The PTX crate, `cargo xtask kernels`, the launcher and the emulator read this.

/// Calls `$callback!` with the list, whose form is `module in family, ... { entry_point: Parameters, ... } ...`.
///
/// A module is stale when its lines here, a shared file or the folder of one of its families changes. The driver
/// compiles a whole module at first use, so each holds only what is used together. Types are relative to `kernels`.
macro_rules! with_kernel_list {
    ($callback:ident) => {
        $callback! {
            strided in copy {
                copy_1: copy::Strided<u8>,
                copy_2: copy::Strided<u16>,
                copy_4: copy::Strided<u32>,
                copy_8: copy::Strided<u64>,
                copy_16: copy::Strided<copy::Wide>,
            }
            transpose in copy {
                transpose_1: copy::Transpose<u8>,
                transpose_2: copy::Transpose<u16>,
            }
            transpose_wide in copy {
                transpose_4: copy::Transpose<u32>,
                transpose_8: copy::Transpose<u64>,
                transpose_16: copy::Transpose<copy::Wide>,
            }
            scale in scale {
                scale_f32: scale::Scale<f32>,
                scale_f64: scale::Scale<f64>,
            }
            map_f32 in dense, map, number {
                map_f32: map::Map<f32, false>,
                map_dense_f32: dense::Dense<f32, 4, false, { dense::SHORT }>,
                map_sqrt_f32: dense::Dense<f32, 4, false, { dense::SQRT }>,
            }
            map_long_f32 in dense, elementary, map, number {
                map_long_f32: map::Map<f32, true>,
            }
            map_long_dense_f32 in dense, elementary, map, number {
                map_exp_f32: dense::Dense<f32, 4, true, { dense::EXP }>,
                map_ln_f32: dense::Dense<f32, 4, true, { dense::LN }>,
                map_sin_f32: dense::Dense<f32, 4, true, { dense::SIN }>,
                map_tanh_f32: dense::Dense<f32, 4, true, { dense::TANH }>,
                map_pow_f32: dense::Dense<f32, 4, true, { dense::POW }>,
            }
            reduce_f32 in dense, reduce, number {
                reduce_f32: reduce::Reduce<f32, 4, false>,
                reduce_dot_f32: reduce::Reduce<f32, 4, true>,
            }
            map_f64 in dense, map, number {
                map_f64: map::Map<f64, false>,
                map_dense_f64: dense::Dense<f64, 2, false, { dense::SHORT }>,
                map_sqrt_f64: dense::Dense<f64, 2, false, { dense::SQRT }>,
            }
            map_long_f64 in dense, elementary, map, number {
                map_long_f64: map::Map<f64, true>,
            }
            map_long_dense_f64 in dense, elementary, map, number {
                map_exp_f64: dense::Dense<f64, 2, true, { dense::EXP }>,
                map_ln_f64: dense::Dense<f64, 2, true, { dense::LN }>,
                map_sin_f64: dense::Dense<f64, 2, true, { dense::SIN }>,
                map_tanh_f64: dense::Dense<f64, 2, true, { dense::TANH }>,
                map_pow_f64: dense::Dense<f64, 2, true, { dense::POW }>,
            }
            reduce_f64 in dense, reduce, number {
                reduce_f64: reduce::Reduce<f64, 2, false>,
                reduce_dot_f64: reduce::Reduce<f64, 2, true>,
            }
            map_c32 in dense, map, number {
                map_c32: map::Map<number::C32, false>,
            }
            map_dense_c32 in dense, map, number {
                map_dense_c32: dense::Dense<number::C32, 2, false, { dense::SHORT }>,
                map_sqrt_c32: dense::Dense<number::C32, 2, false, { dense::SQRT }>,
            }
            map_long_c32 in dense, elementary, map, number {
                map_long_c32: map::Map<number::C32, true>,
            }
            map_long_dense_c32 in dense, elementary, map, number {
                map_exp_c32: dense::Dense<number::C32, 2, true, { dense::EXP }>,
                map_ln_c32: dense::Dense<number::C32, 2, true, { dense::LN }>,
                map_sin_c32: dense::Dense<number::C32, 2, true, { dense::SIN }>,
            }
            map_longer_dense_c32 in dense, elementary, map, number {
                map_tanh_c32: dense::Dense<number::C32, 2, true, { dense::TANH }>,
                map_pow_c32: dense::Dense<number::C32, 2, true, { dense::POW }>,
            }
            reduce_c32 in dense, reduce, number {
                reduce_c32: reduce::Reduce<number::C32, 2, false>,
            }
            reduce_dot_c32 in dense, reduce, number {
                reduce_dot_c32: reduce::Reduce<number::C32, 2, true>,
            }
            map_c64 in dense, map, number {
                map_c64: map::Map<number::C64, false>,
                map_dense_c64: dense::Dense<number::C64, 1, false, { dense::SHORT }>,
                map_sqrt_c64: dense::Dense<number::C64, 1, false, { dense::SQRT }>,
            }
            map_long_c64 in dense, elementary, map, number {
                map_long_c64: map::Map<number::C64, true>,
            }
            map_long_dense_c64 in dense, elementary, map, number {
                map_exp_c64: dense::Dense<number::C64, 1, true, { dense::EXP }>,
                map_ln_c64: dense::Dense<number::C64, 1, true, { dense::LN }>,
                map_sin_c64: dense::Dense<number::C64, 1, true, { dense::SIN }>,
            }
            map_longer_dense_c64 in dense, elementary, map, number {
                map_tanh_c64: dense::Dense<number::C64, 1, true, { dense::TANH }>,
                map_pow_c64: dense::Dense<number::C64, 1, true, { dense::POW }>,
            }
            reduce_c64 in dense, reduce, number {
                reduce_c64: reduce::Reduce<number::C64, 1, false>,
                reduce_dot_c64: reduce::Reduce<number::C64, 1, true>,
            }
            level2 in level2, number {
                level2_product_f32: level2::Product<f32>,
                level2_product_f64: level2::Product<f64>,
                level2_product_c32: level2::Product<number::C32>,
                level2_product_c64: level2::Product<number::C64>,
                level2_update_f32: level2::Update<f32>,
                level2_update_f64: level2::Update<f64>,
                level2_update_c32: level2::Update<number::C32>,
                level2_update_c64: level2::Update<number::C64>,
            }
            gemm_f32 in gemm, map, number {
                gemm_upto4_f32: gemm::UpTo4<f32>,
                gemm_upto8_f32: gemm::UpTo8<f32>,
                gemm_upto16_f32: gemm::UpTo16<f32>,
                gemm_tiled_f32: gemm::Tiled<f32>,
            }
            gemm_f64 in gemm, map, number {
                gemm_upto4_f64: gemm::UpTo4<f64>,
                gemm_upto8_f64: gemm::UpTo8<f64>,
                gemm_upto16_f64: gemm::UpTo16<f64>,
                gemm_tiled_f64: gemm::Tiled<f64>,
            }
            gemm_c32 in gemm, map, number {
                gemm_upto4_c32: gemm::UpTo4<number::C32>,
                gemm_upto8_c32: gemm::UpTo8<number::C32>,
                gemm_upto16_c32: gemm::UpTo16<number::C32>,
                gemm_tiled_c32: gemm::Tiled<number::C32>,
            }
            gemm_c64 in gemm, map, number {
                gemm_upto4_c64: gemm::UpTo4<number::C64>,
                gemm_upto8_c64: gemm::UpTo8<number::C64>,
                gemm_tiled_c64: gemm::Tiled<number::C64>,
            }
            cast in map {
                cast: map::Cast,
            }
            cast_dense in dense, map {
                cast_dense: dense::DenseCast,
            }
            pointers in pointers {
                pointers: pointers::Pointers,
            }
            rotation in rotation, number {
                rotation_f32: rotation::Rotation<f32>,
                rotation_f64: rotation::Rotation<f64>,
                rotation_c32: rotation::Rotation<number::C32>,
                rotation_c64: rotation::Rotation<number::C64>,
            }
            fft_f32 in elementary, fft, number {
                fft_f32: fft::Short<f32>,
            }
            fft_f64 in elementary, fft, number {
                fft_f64: fft::Short<f64>,
            }
            symmetrize in fft {
                symmetrize_f32: fft::Symmetrize<f32>,
                symmetrize_f64: fft::Symmetrize<f64>,
            }
            solver_status in each, solver {
                solver_report: each::Each<solver::Report>,
                solver_repair: each::Each<solver::RepairPivots>,
            }
            solver_f32 in each, solver, number {
                solver_swap_f32: each::Each<solver::SwapRows<f32>>,
                solver_reflect_f32: each::Each<solver::Reflect<f32>>,
                solver_diagonal_f32: each::Each<solver::CheckDiagonal<f32>>,
                solver_screen_f32: each::Each<solver::Screen<f32>>,
                solver_unblock_f32: each::Each<solver::Unblock<f32>>,
                solver_blocks_f32: each::Each<solver::BlockSolve<f32>>,
            }
            solver_f64 in each, solver, number {
                solver_swap_f64: each::Each<solver::SwapRows<f64>>,
                solver_reflect_f64: each::Each<solver::Reflect<f64>>,
                solver_diagonal_f64: each::Each<solver::CheckDiagonal<f64>>,
                solver_screen_f64: each::Each<solver::Screen<f64>>,
                solver_unblock_f64: each::Each<solver::Unblock<f64>>,
                solver_blocks_f64: each::Each<solver::BlockSolve<f64>>,
            }
            solver_c32 in each, solver, number {
                solver_swap_c32: each::Each<solver::SwapRows<number::C32>>,
                solver_reflect_c32: each::Each<solver::Reflect<number::C32>>,
                solver_diagonal_c32: each::Each<solver::CheckDiagonal<number::C32>>,
                solver_screen_c32: each::Each<solver::Screen<number::C32>>,
                solver_unblock_c32: each::Each<solver::Unblock<number::C32>>,
                solver_blocks_c32: each::Each<solver::BlockSolve<number::C32>>,
            }
            solver_c64 in each, solver, number {
                solver_swap_c64: each::Each<solver::SwapRows<number::C64>>,
                solver_reflect_c64: each::Each<solver::Reflect<number::C64>>,
                solver_diagonal_c64: each::Each<solver::CheckDiagonal<number::C64>>,
                solver_screen_c64: each::Each<solver::Screen<number::C64>>,
                solver_unblock_c64: each::Each<solver::Unblock<number::C64>>,
                solver_blocks_c64: each::Each<solver::BlockSolve<number::C64>>,
            }
            getrf_least_f32 in factor, solver, number {
                getrf_upto1_f32: factor::Lu<f32, 1, 1>,
                getrf_upto2_f32: factor::Lu<f32, 2, 2>,
                getrf_upto3_f32: factor::Lu<f32, 3, 3>,
            }
            getrf_tiny_f32 in factor, solver, number {
                getrf_upto4_f32: factor::Lu<f32, 4, 4>,
                getrf_upto5_f32: factor::Lu<f32, 5, 5>,
            }
            getrf_f32 in factor, solver, number {
                getrf_upto8_f32: factor::Lu<f32, 8, 4>,
                getrf_upto16_f32: factor::Lu<f32, 16, 2>,
            }
            getrf_middle_f32 in factor, solver, number {
                getrf_upto24_f32: factor::Lu<f32, 24, 3>,
            }
            getrf_large_f32 in factor, solver, number {
                getrf_upto32_f32: factor::Lu<f32, 32, 2>,
            }
            potrf_f32 in factor, solver, number {
                potrf_upto4_f32: factor::Cholesky<f32, 4, 2>,
                potrf_upto8_f32: factor::Cholesky<f32, 8, 2>,
                potrf_upto16_f32: factor::Cholesky<f32, 16, 2>,
            }
            potrf_large_f32 in factor, solver, number {
                potrf_upto32_f32: factor::Cholesky<f32, 32, 2>,
            }
            substitute_f32 in factor, solver, number {
                substitute_upto4_f32: factor::Solve<f32, 4, 2>,
                substitute_upto8_f32: factor::Solve<f32, 8, 2>,
            }
            substitute_middle_f32 in factor, solver, number {
                substitute_upto16_f32: factor::Solve<f32, 16, 2>,
            }
            substitute_large_f32 in factor, solver, number {
                substitute_upto32_f32: factor::Solve<f32, 32, 2>,
            }
            getrf_least_f64 in factor, solver, number {
                getrf_upto1_f64: factor::Lu<f64, 1, 1>,
                getrf_upto2_f64: factor::Lu<f64, 2, 2>,
                getrf_upto3_f64: factor::Lu<f64, 3, 3>,
            }
            getrf_tiny_f64 in factor, solver, number {
                getrf_upto4_f64: factor::Lu<f64, 4, 4>,
                getrf_upto5_f64: factor::Lu<f64, 5, 5>,
            }
            getrf_f64 in factor, solver, number {
                getrf_upto8_f64: factor::Lu<f64, 8, 2>,
                getrf_upto16_f64: factor::Lu<f64, 16, 2>,
            }
            getrf_middle_f64 in factor, solver, number {
                getrf_upto24_f64: factor::Lu<f64, 24, 3>,
            }
            getrf_large_f64 in factor, solver, number {
                getrf_upto32_f64: factor::Lu<f64, 32, 2>,
            }
            potrf_f64 in factor, solver, number {
                potrf_upto4_f64: factor::Cholesky<f64, 4, 2>,
                potrf_upto8_f64: factor::Cholesky<f64, 8, 2>,
                potrf_upto16_f64: factor::Cholesky<f64, 16, 2>,
            }
            potrf_large_f64 in factor, solver, number {
                potrf_upto32_f64: factor::Cholesky<f64, 32, 1>,
            }
            substitute_f64 in factor, solver, number {
                substitute_upto4_f64: factor::Solve<f64, 4, 2>,
                substitute_upto8_f64: factor::Solve<f64, 8, 2>,
            }
            substitute_middle_f64 in factor, solver, number {
                substitute_upto16_f64: factor::Solve<f64, 16, 2>,
            }
            substitute_large_f64 in factor, solver, number {
                substitute_upto32_f64: factor::Solve<f64, 32, 1>,
            }
            getrf_least_c32 in factor, solver, number {
                getrf_upto1_c32: factor::Lu<number::C32, 1, 1>,
                getrf_upto2_c32: factor::Lu<number::C32, 2, 2>,
                getrf_upto3_c32: factor::Lu<number::C32, 3, 3>,
            }
            getrf_c32 in factor, solver, number {
                getrf_upto4_c32: factor::Lu<number::C32, 4, 2>,
                getrf_upto8_c32: factor::Lu<number::C32, 8, 2>,
            }
            getrf_middle_c32 in factor, solver, number {
                getrf_upto16_c32: factor::Lu<number::C32, 16, 1>,
            }
            getrf_large_c32 in factor, solver, number {
                getrf_upto32_c32: factor::Lu<number::C32, 32, 1>,
            }
            potrf_c32 in factor, solver, number {
                potrf_upto4_c32: factor::Cholesky<number::C32, 4, 2>,
                potrf_upto8_c32: factor::Cholesky<number::C32, 8, 2>,
                potrf_upto16_c32: factor::Cholesky<number::C32, 16, 1>,
            }
            potrf_large_c32 in factor, solver, number {
                potrf_upto32_c32: factor::Cholesky<number::C32, 32, 1>,
            }
            substitute_c32 in factor, solver, number {
                substitute_upto4_c32: factor::Solve<number::C32, 4, 2>,
                substitute_upto8_c32: factor::Solve<number::C32, 8, 2>,
            }
            substitute_middle_c32 in factor, solver, number {
                substitute_upto16_c32: factor::Solve<number::C32, 16, 1>,
            }
            substitute_large_c32 in factor, solver, number {
                substitute_upto32_c32: factor::Solve<number::C32, 32, 1>,
            }
            getrf_least_c64 in factor, solver, number {
                getrf_upto1_c64: factor::Lu<number::C64, 1, 1>,
                getrf_upto2_c64: factor::Lu<number::C64, 2, 2>,
                getrf_upto3_c64: factor::Lu<number::C64, 3, 3>,
            }
            getrf_c64 in factor, solver, number {
                getrf_upto4_c64: factor::Lu<number::C64, 4, 2>,
                getrf_upto8_c64: factor::Lu<number::C64, 8, 1>,
            }
            getrf_middle_c64 in factor, solver, number {
                getrf_upto16_c64: factor::Lu<number::C64, 16, 1>,
            }
            getrf_large_c64 in factor, solver, number {
                getrf_upto32_c64: factor::Lu<number::C64, 32, 1>,
            }
            potrf_c64 in factor, solver, number {
                potrf_upto4_c64: factor::Cholesky<number::C64, 4, 2>,
                potrf_upto8_c64: factor::Cholesky<number::C64, 8, 1>,
                potrf_upto16_c64: factor::Cholesky<number::C64, 16, 1>,
            }
            potrf_large_c64 in factor, solver, number {
                potrf_upto32_c64: factor::Cholesky<number::C64, 32, 1>,
            }
            substitute_c64 in factor, solver, number {
                substitute_upto4_c64: factor::Solve<number::C64, 4, 2>,
                substitute_upto8_c64: factor::Solve<number::C64, 8, 1>,
            }
            substitute_middle_c64 in factor, solver, number {
                substitute_upto16_c64: factor::Solve<number::C64, 16, 1>,
            }
            substitute_large_c64 in factor, solver, number {
                substitute_upto32_c64: factor::Solve<number::C64, 32, 1>,
            }
            sparse in each, sparse, number {
                sparse_f32_i32: each::Each<sparse::Product<f32, i32>>,
                sparse_f32_i64: each::Each<sparse::Product<f32, i64>>,
                sparse_f64_i32: each::Each<sparse::Product<f64, i32>>,
                sparse_f64_i64: each::Each<sparse::Product<f64, i64>>,
            }
            sparse_complex in each, sparse, number {
                sparse_c32_i32: each::Each<sparse::Product<number::C32, i32>>,
                sparse_c32_i64: each::Each<sparse::Product<number::C32, i64>>,
                sparse_c64_i32: each::Each<sparse::Product<number::C64, i32>>,
                sparse_c64_i64: each::Each<sparse::Product<number::C64, i64>>,
            }
            philox_uniform in rng {
                philox_skip: rng::Skip<rng::Philox>,
                philox_bits: rng::Draw<rng::Philox, rng::Bits>,
                philox_bernoulli: rng::Draw<rng::Philox, rng::Bernoulli>,
                philox_uniform_f32: rng::Draw<rng::Philox, rng::Uniform<f32>>,
                philox_uniform_f64: rng::Draw<rng::Philox, rng::Uniform<f64>>,
            }
            philox_inverse in rng {
                philox_normal_f32: rng::Draw<rng::Philox, rng::Normal<f32>>,
                philox_normal_f64: rng::Draw<rng::Philox, rng::Normal<f64>>,
                philox_exponential_f32: rng::Draw<rng::Philox, rng::Exponential<f32>>,
                philox_exponential_f64: rng::Draw<rng::Philox, rng::Exponential<f64>>,
            }
            philox_paired_narrow in rng {
                philox_paired_4: rng::Draw<rng::Philox, rng::Paired<u32>>,
            }
            philox_paired_wide in rng {
                philox_paired_8: rng::Draw<rng::Philox, rng::Paired<u64>>,
            }
            mrg32k3a_words in rng {
                mrg32k3a_skip: rng::Skip<rng::Mrg32k3a>,
                mrg32k3a_bits: rng::Draw<rng::Mrg32k3a, rng::Bits>,
                mrg32k3a_bernoulli: rng::Draw<rng::Mrg32k3a, rng::Bernoulli>,
            }
            mrg32k3a_uniform in rng {
                mrg32k3a_uniform_f32: rng::Draw<rng::Mrg32k3a, rng::Uniform<f32>>,
                mrg32k3a_uniform_f64: rng::Draw<rng::Mrg32k3a, rng::Uniform<f64>>,
            }
            mrg32k3a_normal in rng {
                mrg32k3a_normal_f32: rng::Draw<rng::Mrg32k3a, rng::Normal<f32>>,
            }
            mrg32k3a_normal_wide in rng {
                mrg32k3a_normal_f64: rng::Draw<rng::Mrg32k3a, rng::Normal<f64>>,
            }
            mrg32k3a_exponential in rng {
                mrg32k3a_exponential_f32: rng::Draw<rng::Mrg32k3a, rng::Exponential<f32>>,
                mrg32k3a_exponential_f64: rng::Draw<rng::Mrg32k3a, rng::Exponential<f64>>,
            }
            mrg32k3a_paired_narrow in rng {
                mrg32k3a_paired_4: rng::Draw<rng::Mrg32k3a, rng::Paired<u32>>,
            }
            mrg32k3a_paired_wide in rng {
                mrg32k3a_paired_8: rng::Draw<rng::Mrg32k3a, rng::Paired<u64>>,
            }
            mcg31_uniform in rng {
                mcg31_skip: rng::Skip<rng::Mcg31>,
                mcg31_bits: rng::Draw<rng::Mcg31, rng::Bits>,
                mcg31_bernoulli: rng::Draw<rng::Mcg31, rng::Bernoulli>,
                mcg31_uniform_f32: rng::Draw<rng::Mcg31, rng::Uniform<f32>>,
                mcg31_uniform_f64: rng::Draw<rng::Mcg31, rng::Uniform<f64>>,
            }
            mcg31_inverse in rng {
                mcg31_normal_f32: rng::Draw<rng::Mcg31, rng::Normal<f32>>,
                mcg31_normal_f64: rng::Draw<rng::Mcg31, rng::Normal<f64>>,
                mcg31_exponential_f32: rng::Draw<rng::Mcg31, rng::Exponential<f32>>,
                mcg31_exponential_f64: rng::Draw<rng::Mcg31, rng::Exponential<f64>>,
            }
            mcg31_paired_narrow in rng {
                mcg31_paired_4: rng::Draw<rng::Mcg31, rng::Paired<u32>>,
            }
            mcg31_paired_wide in rng {
                mcg31_paired_8: rng::Draw<rng::Mcg31, rng::Paired<u64>>,
            }
            mcg59_uniform in rng {
                mcg59_skip: rng::Skip<rng::Mcg59>,
                mcg59_bits: rng::Draw<rng::Mcg59, rng::Bits>,
                mcg59_bernoulli: rng::Draw<rng::Mcg59, rng::Bernoulli>,
                mcg59_uniform_f32: rng::Draw<rng::Mcg59, rng::Uniform<f32>>,
                mcg59_uniform_f64: rng::Draw<rng::Mcg59, rng::Uniform<f64>>,
            }
            mcg59_inverse in rng {
                mcg59_normal_f32: rng::Draw<rng::Mcg59, rng::Normal<f32>>,
                mcg59_normal_f64: rng::Draw<rng::Mcg59, rng::Normal<f64>>,
                mcg59_exponential_f32: rng::Draw<rng::Mcg59, rng::Exponential<f32>>,
                mcg59_exponential_f64: rng::Draw<rng::Mcg59, rng::Exponential<f64>>,
            }
            mcg59_paired_narrow in rng {
                mcg59_paired_4: rng::Draw<rng::Mcg59, rng::Paired<u32>>,
            }
            mcg59_paired_wide in rng {
                mcg59_paired_8: rng::Draw<rng::Mcg59, rng::Paired<u64>>,
            }
        }
    };
}

pub(crate) use with_kernel_list;
