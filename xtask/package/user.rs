//! A user's program. `cargo xtask package` builds it outside the workspace.

use cuda_filters::{Backend, Converter, Error, FrameDesc, HostFrame, Op, PixelFormat, Turn};

fn main() -> Result<(), Error> {
    let source =
        HostFrame::from_packed(&FrameDesc::new(PixelFormat::GRAY, 2, 2)?, vec![1, 2, 3, 4])?;
    let turned = Converter::new(&[Op::Turn(Turn::Clock)], Backend::Cpu).convert(source.view())?;
    assert_eq!(turned.as_bytes(), [3, 1, 4, 2]);
    assert_eq!(jpeg::Header::read(b"GIF89a"), Err(jpeg::Refusal::NotJpeg));

    match device_query::DeviceInfo::current() {
        Ok(info) => println!("{}", info.name),
        Err(_) => println!("no GPU"),
    }
    Ok(())
}
