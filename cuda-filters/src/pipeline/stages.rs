//! What is done to an output's frames before its own converter: deinterlacing, overlays and `tile`.

use std::sync::Mutex;

use cuda_core::Stream;

use super::fields::{FieldStage, Fields, stream_of};
use super::scratch::{Scratch, ScratchPool, Still};
use super::sheet::{Cells, Sheets};
use crate::cache::lock;
use crate::chain::{Overlay, Tile};
use crate::compositor::LEAST_GRID_CELLS;
use crate::{
    Compositor, Converter, FieldOrder, FrameDesc, FrameMut, FrameRef, HostFrame, KernelKind, Layer,
    Result,
};

/// The stages of one output, each with the converter that comes before it. Threads may share it.
///
/// On a GPU, frames stay on the device from one stage to the next, and the work is only queued.
/// With no stages, it can still deinterlace.
#[derive(Debug)]
pub struct Stages {
    fields: FieldStage,
    expects_fields: bool,
    /// The steps for each frame. If there are `sheets`, the last one makes a cell.
    frame_steps: Vec<Step>,
    sheets: Option<Sheets>,
    sheet_steps: Vec<Step>,
    compositor: Compositor,
    /// For pictures in host memory that are filtered on a GPU.
    streams: Mutex<Vec<Stream>>,
}

/// Converts a frame, and perhaps blends a picture onto the result.
#[derive(Debug)]
struct Step {
    converter: Converter,
    overlay: Option<(Overlay, Still)>,
    results: ScratchPool,
}

impl Default for Stages {
    fn default() -> Self {
        Self {
            fields: FieldStage::new(),
            expects_fields: false,
            frame_steps: Vec::new(),
            sheets: None,
            sheet_steps: Vec::new(),
            compositor: Compositor::new(),
            streams: Mutex::default(),
        }
    }
}

impl Stages {
    /// Has a pipeline get the deinterlacer ready with the rest, since the first frame needs it.
    pub fn expect_fields(&mut self) {
        self.expects_fields = true;
    }

    /// Adds `converter`, and then the overlay.
    pub fn push_overlay(&mut self, converter: Converter, overlay: Overlay) {
        let picture = Still::new(overlay.picture().clone());
        let step = Step::new(converter, Some((overlay, picture)));
        match self.sheets {
            None => self.frame_steps.push(step),
            Some(_) => self.sheet_steps.push(step),
        }
    }

    /// Adds `converter`, which must make frames like `cell`, and then `tile`. Call it at most once.
    pub fn push_tile(&mut self, converter: Converter, tile: Tile, cell: &FrameDesc) -> Result<()> {
        self.sheets = Some(Sheets::new(tile, cell)?);
        self.frame_steps.push(Step::new(converter, None));
        Ok(())
    }

    /// Takes one picture through the stages and then through `last`, on the picture's GPU or else on
    /// the back end of `last`. There must be no `tile`. Blocks.
    pub fn convert<'a>(
        &self,
        source: FrameRef<'a>,
        fields: Option<Fields<FrameRef<'a>>>,
        last: &Converter,
    ) -> Result<HostFrame> {
        let convert_on = |stream: Option<&Stream>| match self.run(source, fields, stream)? {
            Some(made) => last.convert(made.view(stream)?),
            None => last.convert(source),
        };
        let needs_stream = stream_of(source).is_none() && !self.frame_steps.is_empty();
        let Some(context) = last.context().filter(|_| needs_stream) else {
            return convert_on(stream_of(source));
        };
        let idle = lock(&self.streams).pop();
        let stream = idle.map_or_else(|| Stream::new(context), Ok)?;
        let outcome = convert_on(Some(&stream));
        lock(&self.streams).push(stream);
        outcome
    }

    pub(super) fn is_empty(&self) -> bool {
        self.frame_steps.is_empty()
    }

    pub(super) fn has_tile(&self) -> bool {
        self.sheets.is_some()
    }

    /// The cells that the first sheet starts with.
    pub(super) fn new_cells(&self) -> Cells {
        self.sheets
            .as_ref()
            .map_or_else(Cells::new, Sheets::first_cells)
    }

    /// Why an embedded kernel stands in for a faster one.
    pub(super) fn missing_compiler(&self) -> Option<cuda_core::Error> {
        let mut steps = self.frame_steps.iter().chain(&self.sheet_steps);
        let of_converters = steps.find_map(|step| step.converter.missing_compiler());
        of_converters.or_else(|| self.compositor.missing_compiler())
    }

    /// Gets ready for frames like `source`, and adds the converters' kernels to `kernels`. Gives what
    /// the output's own converter then gets. Blocks while kernels compile.
    pub(super) fn prepare(
        &self,
        source: &FrameDesc,
        stream: Option<&Stream>,
        kernels: &mut Vec<KernelKind>,
    ) -> Result<FrameDesc> {
        let mut prepare_all = |steps: &[Step], source: FrameDesc| {
            steps.iter().try_fold(source, |desc, step| {
                kernels.extend(prepare(&step.converter, &desc, stream)?);
                step.converter.output_desc(&desc)
            })
        };
        let mut made = prepare_all(&self.frame_steps, *source)?;
        if let Some(sheets) = &self.sheets {
            made = prepare_all(&self.sheet_steps, sheets.desc)?;
        }
        // A trial loads the compositor's and the deinterlacer's kernels, and uploads the pictures.
        if stream.is_some() && (self.expects_fields || !self.is_empty()) {
            let fields = self
                .expects_fields
                .then(|| Fields::alone(FieldOrder::TopFirst));
            let blank = ScratchPool::default().take(source, stream)?;
            let try_with = |count: usize| {
                let cells = (0..count).map(|_| self.run(blank.view(stream)?, fields, stream));
                self.draw_sheet(&mut cells.collect::<Result<_>>()?, stream)
            };
            try_with(1)?;
            if self.has_tile() {
                // A fuller sheet takes another kernel than one of only a few cells.
                try_with(LEAST_GRID_CELLS)?;
            }
        }
        Ok(made)
    }

    /// What the stages make of a frame, up to any `tile`. `None` if they do nothing.
    pub(super) fn run<'a>(
        &self,
        source: FrameRef<'a>,
        fields: Option<Fields<FrameRef<'a>>>,
        stream: Option<&Stream>,
    ) -> Result<Option<Scratch>> {
        let deinterlaced = fields.map(|fields| self.fields.run(source, fields));
        let mut made = deinterlaced.transpose()?;
        for step in &self.frame_steps {
            let input = made.as_ref().map_or(Ok(source), |made| made.view(stream))?;
            made = Some(step.run(input, &self.compositor, stream)?);
        }
        Ok(made)
    }

    /// What the stages from `tile` on make of the `cells`. `None` if there is no `tile`.
    pub(super) fn draw_sheet(
        &self,
        cells: &mut Cells,
        stream: Option<&Stream>,
    ) -> Result<Option<Scratch>> {
        let Some(sheets) = &self.sheets else {
            return Ok(None);
        };
        let mut made = sheets.draw(cells, &self.compositor, stream)?;
        for step in &self.sheet_steps {
            made = step.run(made.view(stream)?, &self.compositor, stream)?;
        }
        Ok(Some(made))
    }
}

impl Step {
    fn new(converter: Converter, overlay: Option<(Overlay, Still)>) -> Self {
        Self {
            converter,
            overlay,
            results: ScratchPool::default(),
        }
    }

    fn run(
        &self,
        source: FrameRef<'_>,
        compositor: &Compositor,
        stream: Option<&Stream>,
    ) -> Result<Scratch> {
        let desc = self.converter.output_desc(source.desc())?;
        let mut canvas = self.results.take(&desc, stream)?;
        convert_into(&self.converter, source, canvas.view_mut(stream)?)?;
        if let Some((overlay, picture)) = &self.overlay {
            let [x, y] = overlay.corner(&desc)?;
            picture.read(stream, |picture| {
                compositor.run(canvas.view_mut(stream)?, &[Layer::new(picture).at(x, y)])
            })?;
        }
        Ok(canvas)
    }
}

/// Gets `converter` ready for frames like `source`, on the GPU if there is a `stream`. Gives its kernels.
pub(super) fn prepare(
    converter: &Converter,
    source: &FrameDesc,
    stream: Option<&Stream>,
) -> Result<Vec<KernelKind>> {
    match stream {
        Some(stream) => converter.prepare(stream, source),
        None => converter.prepare_on_cpu(source).map(|()| Vec::new()),
    }
}

/// Filters where the frames lie, whatever the converter's back end.
pub(super) fn convert_into(
    converter: &Converter,
    source: FrameRef<'_>,
    output: FrameMut<'_>,
) -> Result<()> {
    match (source, output) {
        (FrameRef::Host(source), FrameMut::Host(output)) => converter.run_on_cpu(source, output),
        (source, output) => converter.run(source, output),
    }
}
