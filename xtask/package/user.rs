//! A user's program. `cargo xtask package` builds it outside the workspace.

use cuda_filters::{CpuFilter, Error, FrameDesc, HostFrame, Op, PixelFormat, Plan, Turn};

fn main() -> Result<(), Error> {
    let source =
        HostFrame::from_packed(&FrameDesc::new(PixelFormat::GRAY, 2, 2)?, vec![1, 2, 3, 4])?;
    let plan = Plan::new(source.desc(), &[Op::Turn(Turn::Clock)])?;
    let mut turned = HostFrame::new(plan.output())?;
    CpuFilter::new(&plan)?.run(source.view(), turned.view_mut())?;
    assert_eq!(turned.as_bytes(), [3, 1, 4, 2]);

    match device_query::DeviceInfo::current() {
        Ok(info) => println!("{}", info.name),
        Err(_) => println!("no GPU"),
    }
    Ok(())
}
