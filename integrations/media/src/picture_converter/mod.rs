//! Takes separate picture files to outputs of their own, as when a folder becomes thumbnails.

mod gpu;
mod shrink;

use std::sync::{Arc, Mutex};

use cuda_core::Context;
use cuda_filters::pipeline::{Fields, StagedChain, Stages};
use cuda_filters::{Backend, Converter, FrameRef, HostFrame};

use self::gpu::GpuDecoder;
use crate::error::{Error, Result, ensure};
use crate::filters::Filters;
use crate::lock;
use crate::pictures::{self, OrdinaryJpeg};
use crate::route::{Kind, Route};
use crate::source::FrameInfo;

/// Decodes picture files, and filters each for the same outputs. Call it from a thread for each core.
///
/// On a GPU, baseline JPEGs in colour are decoded there too. On the CPU, a JPEG that only becomes
/// much smaller JPEGs is decoded at a half, a quarter or an eighth of its size.
#[derive(Debug)]
pub struct PictureConverter {
    outputs: Vec<Output>,
    gpu: Option<GpuDecoder>,
}

/// What a [`PictureConverter`] makes of one file.
#[derive(Debug)]
#[non_exhaustive]
pub struct Converted {
    /// For each output: the route to make its [`Sink`](crate::Sink) from, and the frame to write.
    pub outputs: Vec<(Route, HostFrame)>,
    /// The damage that was found in the file, and what was left out of it.
    pub warnings: Vec<&'static str>,
}

#[derive(Debug)]
struct Output {
    kind: Kind,
    chain: StagedChain,
    backend: Backend,
    /// They are made with the first picture's route, and do for all.
    stages: Mutex<Option<Arc<Stages>>>,
    /// One for each way in which pictures are converted: at most four.
    converters: Mutex<Vec<(Route, Arc<Converter>)>>,
}

impl PictureConverter {
    /// Works on `gpu`, which needs NVRTC, or else on the CPU. No output may be a video or y4m, or have
    /// `fps` or `tile`. Blocks while kernels compile.
    pub fn new(
        outputs: impl IntoIterator<Item = (Kind, Filters)>,
        gpu: Option<&Context>,
    ) -> Result<Self> {
        let outputs = Vec::from_iter(outputs);
        ensure!(
            !outputs.iter().any(|(_, filters)| filters.gathers_frames()),
            Error::Misuse("a picture converter has no fps and no tile")
        );
        let outputs = Vec::from_iter(outputs.into_iter().map(|(kind, filters)| Output {
            kind,
            chain: filters.chain,
            stages: Mutex::default(),
            backend: gpu.cloned().map_or(Backend::Cpu, Backend::Gpu),
            converters: Mutex::default(),
        }));
        ensure!(
            outputs.iter().all(|output| Self::can_write(output.kind)),
            Error::Misuse("a picture converter writes no video and no y4m")
        );
        let gpu = gpu.map(GpuDecoder::new).transpose()?;
        Ok(Self { outputs, gpu })
    }

    /// Whether an output may be of this kind.
    pub fn can_write(kind: Kind) -> bool {
        matches!(kind, Kind::Jpeg | Kind::Png | Kind::Npy | Kind::Raw)
    }

    /// Converts the first frame of a file that [`decode_picture`](crate::decode_picture) reads. Blocks.
    pub fn convert(&self, file: &[u8]) -> Result<Converted> {
        let Some(jpeg) = OrdinaryJpeg::read(file) else {
            let picture = pictures::decode_first(file)?;
            let info = FrameInfo::new(*picture.frame.desc(), picture.metadata);
            let outputs = self.filter(picture.frame.view().into(), &info, &self.routes(&info)?)?;
            let warnings = picture.warnings;
            return Ok(Converted { outputs, warnings });
        };
        Ok(Converted {
            outputs: self.convert_jpeg(&jpeg)?,
            warnings: Vec::new(),
        })
    }

    fn convert_jpeg(&self, jpeg: &OrdinaryJpeg) -> Result<Vec<(Route, HostFrame)>> {
        let info = FrameInfo::new(jpeg.desc, jpeg.metadata.clone());
        let routes = self.routes(&info)?;
        let filter = |frame: FrameRef<'_>| self.filter(frame, &info, &routes);
        if let Some(gpu) = &self.gpu {
            return match gpu.with_frame(jpeg, filter)? {
                Some(outputs) => Ok(outputs),
                None => filter(jpeg.decode(1)?.view().into()),
            };
        }
        let divisors = routes.iter().map(|route| shrink::divisor(route, &info));
        let divisor = divisors.min().unwrap_or(1);
        let frame = jpeg.decode(divisor)?;
        if divisor == 1 {
            return filter(frame.view().into());
        }
        // The chain is not evaluated again, since its `iw` and `ih` are those of the whole picture.
        let outputs = routes.into_iter().map(|route| {
            let output = Converter::new(route.only_ops().unwrap_or_default(), Backend::Cpu)
                .convert(frame.view())?;
            Ok((route, output))
        });
        outputs.collect()
    }

    fn routes(&self, picture: &FrameInfo) -> Result<Vec<Route>> {
        let route = |output: &Output| Route::of_picture(picture, output.kind, output.chain.clone());
        self.outputs.iter().map(route).collect()
    }

    fn filter(
        &self,
        frame: FrameRef<'_>,
        info: &FrameInfo,
        routes: &[Route],
    ) -> Result<Vec<(Route, HostFrame)>> {
        let needs_srgb = routes.iter().any(|route| route.applies_profile(info));
        let in_srgb = needs_srgb.then(|| pictures::to_srgb(frame, &info.metadata));
        let in_srgb = in_srgb.transpose()?;
        let outputs = self.outputs.iter().zip(routes).map(|(output, route)| {
            let source = match &in_srgb {
                Some(in_srgb) if route.applies_profile(info) => in_srgb.view().into(),
                _ => frame,
            };
            let fields = route.field_order(info).map(Fields::alone);
            let made = output
                .stages(route)?
                .convert(source, fields, &output.converter(route))?;
            Ok((route.clone(), made))
        });
        outputs.collect()
    }
}

impl Output {
    fn stages(&self, route: &Route) -> Result<Arc<Stages>> {
        let mut known = lock(&self.stages);
        if let Some(stages) = &*known {
            return Ok(stages.clone());
        }
        Ok(known
            .insert(Arc::new(route.stages(&self.backend, true)?))
            .clone())
    }

    fn converter(&self, route: &Route) -> Arc<Converter> {
        let mut known = lock(&self.converters);
        if let Some((_, converter)) = known.iter().find(|(other, _)| route.converts_like(other)) {
            return converter.clone();
        }
        let converter = Arc::new(route.converter(self.backend.clone()).with_varied_sizes());
        known.push((route.clone(), converter.clone()));
        converter
    }
}
