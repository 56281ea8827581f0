//! Single numbers, on the host or on the device.

use super::{VectorMut, VectorRef};
use crate::error::{Result, ensure};
use crate::lower::Call;
use crate::op::{Coef, Ptr};
use crate::runtime::Buffer;
use crate::scalar::{Element, Scalar};

mod sealed {
    pub enum Where<'a, T> {
        Host(T),
        Device(super::VectorRef<'a, T>),
    }

    pub trait Locate<T> {
        fn locate(&self) -> Where<'_, T>;
    }
}

use sealed::{Locate, Where};

/// A coefficient such as `alpha`: a plain number, or a *device scalar*, which is any vector of one element.
///
/// A device scalar is read when the work runs, so a loop or a [`Graph`](crate::Graph) need not come back to the host.
///
/// ```
/// use syclone::{Buffer, Device, Queue, blas};
///
/// let queue = Queue::new(&Device::preferred()?)?;
/// let (x, mut y) = (Buffer::from_slice(&queue, &[1.0f64, 2.0])?, Buffer::zeros(&queue, 2)?);
/// let mut scalars = Buffer::zeros(&queue, 4)?;
/// blas::dot_into(&queue, &x, &x, &mut scalars.at_mut(3)?)?; // does not wait
/// blas::axpy(&queue, scalars.at(3)?, &x, &mut y)?;
/// assert_eq!(y.to_vec(&queue)?, [5.0, 10.0]);
/// # Ok::<(), syclone::Error>(())
/// ```
pub trait Coefficient<T>: Locate<T> {}

impl<T, C: Locate<T>> Coefficient<T> for C {}

impl<T: Scalar> Locate<T> for T {
    #[inline]
    fn locate(&self) -> Where<'_, T> {
        Where::Host(*self)
    }
}

macro_rules! device_scalars {
    ($($ty:ty),+) => {$(
        impl<T: Scalar> Locate<T> for $ty {
            #[inline]
            fn locate(&self) -> Where<'_, T> {
                Where::Device(super::AsVector::as_vector(self))
            }
        }
    )+};
}

device_scalars!(&Buffer<T>, VectorRef<'_, T>, &VectorRef<'_, T>, &VectorMut<'_, T>);

fn check_single(name: &str, len: usize) -> Result<()> {
    ensure!(len == 1, "{name} has {len} elements, but a device scalar has one");
    Ok(())
}

impl<'a> Call<'a> {
    /// Makes the coefficient `name` an input.
    #[inline]
    pub(crate) fn coef<T: Scalar>(&mut self, name: &str, coefficient: &'a impl Coefficient<T>) -> Result<Coef> {
        match coefficient.locate() {
            Where::Host(value) => Ok(Coef::Host(value.to_c64())),
            Where::Device(x) => check_single(name, x.len()).map(|()| Coef::Device(x.bind(self).at)),
        }
    }

    /// Makes the device scalar `name` an output.
    #[inline]
    pub(crate) fn cell<T: Element>(&mut self, name: &str, x: VectorMut<'a, T>) -> Result<Ptr> {
        check_single(name, x.len()).map(|()| x.bind(self).at)
    }
}
