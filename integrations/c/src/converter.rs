//! A converter together with the stream that it borrows.

use cuda_filters::{Chain, FrameDesc};

use crate::planes::{Planes, Source};
use crate::warnings::{Listener, Warnings};
use crate::{Checked, Frame, Result, Site};

/// The output is not just a copy of the source. Without this bit, the source may be passed on instead.
pub const CUFRAME_CHANGES_SAMPLES: u32 = 1;
/// The picture is cropped, scaled, turned, padded or deinterlaced, so positions in it no longer hold.
pub const CUFRAME_CHANGES_POSITIONS: u32 = 2;
/// The transfer or the primaries are converted, so HDR metadata and an ICC profile no longer hold.
pub const CUFRAME_CHANGES_LIGHT: u32 = 4;

/// Does one chain to frames of any size, format, crop and tags. Threads may share it, and call
/// `cuframe_describe` and `cuframe_run` at the same time.
pub struct Converter {
    inner: cuda_filters::Converter,
    chain: Chain,
    site: Site,
    warnings: Warnings,
}

impl Converter {
    pub(crate) fn new(chain: Chain, site: Site, listener: Option<Listener>) -> Self {
        Self {
            inner: cuda_filters::Converter::from_chain(chain.clone(), site.backend.clone()),
            chain,
            site,
            warnings: Warnings::new(listener),
        }
    }

    /// Describes the output, and returns the `CUFRAME_CHANGES_` bits.
    pub(crate) fn describe(&self, source: &Checked, output: &mut Frame) -> Result<u32> {
        if (source.frame.width, source.frame.height) == (0, 0) {
            let (format, tags) = self.chain.colors(source.format, source.tags()?)?;
            output.set_colors(format, tags, &source.frame);
            // Without a size, no change can be ruled out.
            return Ok(CUFRAME_CHANGES_SAMPLES | CUFRAME_CHANGES_POSITIONS | CUFRAME_CHANGES_LIGHT);
        }
        let plan = self.inner.plan(&source.desc()?)?;
        output.set_desc(plan.output(), &source.frame);
        for warning in plan.warnings() {
            self.warnings.warn(warning.to_string());
        }
        Ok((u32::from(!plan.is_copy()) * CUFRAME_CHANGES_SAMPLES)
            | (u32::from(plan.moves_pixels()) * CUFRAME_CHANGES_POSITIONS)
            | (u32::from(plan.converts_light()) * CUFRAME_CHANGES_LIGHT))
    }

    pub(crate) fn fix_output(&mut self, first: &FrameDesc, output: &FrameDesc) -> Result<()> {
        self.chain = self.chain.clone().with_fixed_output(first, output)?;
        self.inner =
            cuda_filters::Converter::from_chain(self.chain.clone(), self.site.backend.clone());
        Ok(())
    }

    /// # Safety
    ///
    /// As for `cuframe_run`.
    pub(crate) unsafe fn run(&self, source: &Checked, output: &Checked) -> Result<()> {
        // SAFETY: the caller vouches for the planes, their order and their life.
        unsafe {
            let source = Source::new(&self.site, source)?;
            let output = Planes::new(&self.site, output, &output.layout()?)?;
            output.write([&source], |output| {
                Ok(self.inner.run(source.view()?, output)?)
            })?;
        }
        self.warnings
            .check_compiler(|| self.inner.missing_compiler());
        Ok(())
    }
}
