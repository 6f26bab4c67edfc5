//! Setting device memory to one value.

use bytemuck::Pod;

use crate::driver::call;
use crate::{DeviceMut, PlaneMut, PlaneShape, Result, Stream};

impl Stream {
    /// Queues setting every element to `value`. Does not block.
    pub fn fill<T: Pod>(&self, target: DeviceMut<'_, T>, value: T) -> Result<()> {
        self.require_same(target.stream())?;
        let address = target.address();
        let len = target.len();
        let stream = self.handle();
        let pattern = bytemuck::bytes_of(&value);
        if len == 0 || pattern.is_empty() {
            return Ok(());
        }
        let aligned = address.is_multiple_of(pattern.len() as u64);
        let current = self.enter()?;
        // SAFETY: each call covers exactly the view, which is exclusive and bound to this stream,
        // and is aligned for the width used.
        unsafe {
            match *pattern {
                [byte, ref rest @ ..] if rest.iter().all(|&other| other == byte) => {
                    call!(
                        current,
                        cuMemsetD8Async(address, byte, len * pattern.len(), stream)
                    )
                }
                [a, b] if aligned => {
                    call!(
                        current,
                        cuMemsetD16Async(address, u16::from_ne_bytes([a, b]), len, stream)
                    )
                }
                [a, b, c, d] if aligned => {
                    call!(
                        current,
                        cuMemsetD32Async(address, u32::from_ne_bytes([a, b, c, d]), len, stream)
                    )
                }
                _ => self.fill_by_doubling(target.into_bytes(), pattern),
            }
        }
    }

    /// Queues setting every byte of the plane's rows to `value`. Does not block.
    pub fn fill_plane(&self, target: PlaneMut<'_>, value: u8) -> Result<()> {
        self.require_same(target.stream())?;
        if target.shape().is_empty() {
            return Ok(());
        }
        let PlaneShape {
            pitch_bytes,
            row_bytes,
            rows,
        } = target.shape();
        // SAFETY: the call covers exactly the plane, which is exclusive and bound to this stream.
        unsafe {
            call!(
                self.enter()?,
                cuMemsetD2D8Async(
                    target.address(),
                    pitch_bytes,
                    value,
                    row_bytes,
                    rows,
                    self.handle()
                )
            )
        }
    }

    /// The driver fills with at most four bytes. So write one element, then keep copying what is there.
    fn fill_by_doubling(&self, mut target: DeviceMut<'_, u8>, pattern: &[u8]) -> Result<()> {
        for (index, &byte) in pattern.iter().enumerate() {
            self.fill(target.reborrow().slice(index..=index)?, byte)?;
        }
        let mut filled = pattern.len();
        while filled < target.len() {
            let (done, rest) = target.reborrow().split_at(filled)?;
            let step = filled.min(rest.len());
            self.copy(done.as_ref().slice(..step)?, rest.slice(..step)?)?;
            filled += step;
        }
        Ok(())
    }
}
