//! Decodes a folder of JPEGs as one batch, again and again, and prints each kernel's time and the
//! pictures a second.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use jpeg::cuda_core::{Context, Device, DeviceBuffer, HostRows, Stream};
use jpeg::cuda_filters::{Interpolation, PixelFormat, Region, RegionFilter, Resampler, Slots};
use jpeg::{Batch, Decoder, Input};

const USAGE: &str = "\
usage: throughput FOLDER [--boxes FILE] [--write FOLDER] [--side PIXELS] [--in-flight N] [--seconds S]

  --boxes      a line for each picture to crop: NAME LEFT TOP RIGHT BOTTOM, in the upright picture
  --write      where to put each frame as NAME.ppm, as it is stored and not turned
  --side       also scale each frame to a square of float16, as for a model
  --in-flight  how many batches and streams take turns (3)
  --seconds    how long to measure the rate (1). With 0, nothing is timed";

const TIMED_RUNS: usize = 9;

struct Options {
    boxes: Option<PathBuf>,
    write: Option<PathBuf>,
    side: Option<u32>,
    in_flight: usize,
    duration: Duration,
    folder: PathBuf,
}

fn options() -> Result<Options> {
    let mut arguments = pico_args::Arguments::from_env();
    let seconds = arguments.opt_value_from_str("--seconds")?;
    let options = Options {
        boxes: arguments.opt_value_from_str("--boxes")?,
        write: arguments.opt_value_from_str("--write")?,
        side: arguments.opt_value_from_str("--side")?,
        in_flight: arguments.opt_value_from_str("--in-flight")?.unwrap_or(3),
        duration: Duration::try_from_secs_f64(seconds.unwrap_or(1.0))?,
        folder: arguments.free_from_str()?,
    };
    ensure!(arguments.finish().is_empty(), "an argument is unknown");
    ensure!(options.in_flight > 0, "--in-flight must be at least 1");
    Ok(options)
}

fn main() -> Result<()> {
    let options = options().context(USAGE)?;
    let files = read_files(&options.folder)?;
    let boxes = options.boxes.as_deref().map(read_boxes).transpose()?;
    let boxes = boxes.unwrap_or_default();
    let inputs = Vec::from_iter(files.iter().map(|(name, bytes)| match boxes.get(name) {
        Some(&edges) => Input::new(bytes).with_crop(edges),
        None => Input::new(bytes),
    }));

    let context = Context::primary(&Device::new(0)?)?;
    let decoder = Decoder::new(&context)?;
    let stream = Stream::new(&context)?;
    let mut batch = Batch::new();
    decoder.decode(&stream, &inputs, &mut batch)?;
    let mut decoded = 0;
    for (index, outcome) in batch.outcomes()?.into_iter().enumerate() {
        let (name, _) = &files[index];
        decoded += usize::from(outcome.is_ok());
        match (outcome, &options.write) {
            (Err(refusal), _) => eprintln!("{name}: {refusal}"),
            (Ok(()), Some(folder)) => write_ppm(&stream, &batch, index, folder, name)?,
            (Ok(()), None) => {}
        }
    }
    println!(
        "{decoded} of {} pictures decoded on {}, with {} MB of device memory and {} MB pinned",
        files.len(),
        context.device().name()?,
        batch.device_bytes() / 1_000_000,
        batch.pinned_bytes() / 1_000_000,
    );
    if !options.duration.is_zero() {
        print_times(&decoder, &stream, &inputs, &mut batch)?;
        let batches = batches_a_second(&decoder, &context, &inputs, &options)?;
        let pictures = batches * decoded as f64;
        println!(
            "{pictures:.0} pictures a second, with {} in flight",
            options.in_flight
        );
    }
    Ok(())
}

/// Each file's name and bytes, in the order of the names.
fn read_files(folder: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let entry = entry?;
        if entry.path().is_file() {
            let name = entry.file_name().to_string_lossy().into_owned();
            files.push((name, fs::read(entry.path())?));
        }
    }
    files.sort();
    Ok(files)
}

fn read_boxes(path: &Path) -> Result<HashMap<String, [f32; 4]>> {
    let parse = |line: &str| {
        let mut words = line.split_whitespace();
        let name = words.next()?.to_owned();
        let edges: Option<Vec<f32>> = words.map(|word| word.parse().ok()).collect();
        Some((name, edges?.try_into().ok()?))
    };
    let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
    text.lines()
        .map(|line| parse(line).with_context(|| format!("'{line}' is not a name and four edges")))
        .collect()
}

fn write_ppm(
    stream: &Stream,
    batch: &Batch,
    index: usize,
    folder: &Path,
    name: &str,
) -> Result<()> {
    let frame = batch.frame(stream, index)?;
    let size = frame.desc().size();
    let mut file = format!("P6 {} {} 255\n", size.width, size.height).into_bytes();
    let rows = HostRows {
        offset_bytes: file.len(),
        pitch_bytes: 3 * size.width as usize,
    };
    file.resize(file.len() + frame.desc().packed_bytes(), 0);
    let plane = frame.planes().next().context("a frame has no plane")?;
    stream.download_plane(plane, &mut file, rows)?;
    fs::create_dir_all(folder)?;
    Ok(fs::write(folder.join(format!("{name}.ppm")), file)?)
}

/// Prints the median time of each step of a batch that has the GPU to itself.
fn print_times(
    decoder: &Decoder,
    stream: &Stream,
    inputs: &[Input<'_>],
    batch: &mut Batch,
) -> Result<()> {
    let print =
        |step: &str, time: Duration| println!("{:8.3} ms  {step}", time.as_secs_f64() * 1e3);
    let median = |mut times: Vec<Duration>| {
        times.sort();
        times[times.len() / 2]
    };
    let mut host_times = Vec::new();
    let mut runs = Vec::new();
    for _ in 0..TIMED_RUNS {
        let start = Instant::now();
        decoder.decode(stream, inputs, batch)?;
        host_times.push(start.elapsed());
        runs.push(decoder.decode_timed(stream, inputs, batch)?);
    }
    print("host", median(host_times));
    let mut kernels = Duration::ZERO;
    for (index, &(step, _)) in runs[0].iter().enumerate() {
        let time = median(runs.iter().map(|run| run[index].1).collect());
        print(step, time);
        if step != "upload" {
            kernels += time;
        }
    }
    print("all kernels", kernels);
    Ok(())
}

/// What one batch in flight needs.
struct Lane {
    stream: Stream,
    batch: Batch,
    /// The bytes of a model's input.
    tensor: DeviceBuffer<u8>,
}

impl Lane {
    fn run(
        &mut self,
        decoder: &Decoder,
        filter: Option<&RegionFilter>,
        inputs: &[Input<'_>],
    ) -> Result<()> {
        // A loader would look at these before it hands the last batch on.
        self.batch.outcomes()?;
        decoder.decode(&self.stream, inputs, &mut self.batch)?;
        let Some(filter) = filter else {
            return Ok(());
        };
        let mut frames = Vec::new();
        let mut regions = Vec::new();
        for (index, picture) in self.batch.pictures().enumerate() {
            if let Ok(picture) = picture {
                regions.push(Region::whole(frames.len(), picture.desc()));
                frames.push(self.batch.frame(&self.stream, index)?);
            }
        }
        let tensor = self.tensor.view_mut(&self.stream)?;
        Ok(filter.run(&self.stream, &frames, &regions[..], tensor)?)
    }
}

/// One thread queues all the batches, and rayon's pool copies their scans.
fn batches_a_second(
    decoder: &Decoder,
    context: &Context,
    inputs: &[Input<'_>],
    options: &Options,
) -> Result<f64> {
    let filter = options.side.map(|side| {
        let slots = Slots::new(PixelFormat::RGBPF16, side, side);
        RegionFilter::new(&slots.with_resampler(Resampler::new(Interpolation::Bilinear)))
    });
    let filter = filter.transpose()?;
    let slot_bytes = filter
        .as_ref()
        .map_or(0, |filter| filter.slot().packed_bytes());
    let mut lanes = Vec::new();
    for _ in 0..options.in_flight {
        let stream = Stream::new(context)?;
        let mut lane = Lane {
            tensor: DeviceBuffer::zeroed(&stream, inputs.len() * slot_bytes)?,
            batch: Batch::new(),
            stream,
        };
        // The first run allocates and compiles.
        lane.run(decoder, filter.as_ref(), inputs)?;
        lane.stream.synchronize()?;
        lanes.push(lane);
    }

    let start = Instant::now();
    let mut batches = 0;
    while start.elapsed() < options.duration {
        lanes[batches % options.in_flight].run(decoder, filter.as_ref(), inputs)?;
        batches += 1;
    }
    for lane in &lanes {
        lane.stream.synchronize()?;
    }
    Ok(batches as f64 / start.elapsed().as_secs_f64())
}
