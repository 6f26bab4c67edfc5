//! One call of the program: plans every output, and only then opens and writes any.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use cuda_filters::{Chain, Op, Plan};

use crate::args::Args;
use crate::backend::Engine;
use crate::input::Input;
use crate::output::{self, Kind, Output};
use crate::report::{say, wrong_call};
use crate::{bench, stream};

pub fn run(args: &Args) -> Result<()> {
    let Some(path) = &args.input else {
        return bench::run(args);
    };
    let streamed = if args.in_size.is_some() {
        Kind::Raw
    } else {
        Kind::Y4m
    };
    let paths = Vec::from_iter(args.rungs.iter().filter_map(|rung| rung.output.as_deref()));
    let kinds: Vec<Kind> = paths
        .iter()
        .map(|path| Kind::of(path, streamed))
        .collect::<Result<_>>()?;
    let input = Input::open(path, args)?;
    output::check_distinct(&paths, &input)?;

    let (mut rungs, mut plans) = (Vec::new(), Vec::new());
    for (index, rung) in args.rungs.iter().enumerate() {
        let kind = kinds.get(index).copied().unwrap_or(Kind::Raw);
        let ops = ops(&input, &rung.chain, kind).map_err(wrong_call)?;
        plans.push(Plan::new(&input.header.desc, &ops).map_err(wrong_call)?);
        rungs.push(ops);
    }
    let limit = if kinds.iter().all(|kind| kind.is_still()) {
        Some(1)
    } else {
        args.frames
    };
    let engine = Engine::new(args, &rungs, &plans, input.length_within(limit))?;
    if args.explain {
        let text = engine.explain(&plans);
        if paths.is_empty() {
            return Ok(io::stdout().write_all(text.as_bytes())?);
        }
        say(format_args!("the plan is:\n{}", text.trim_end()));
    }
    let mut outputs = Vec::new();
    for ((path, kind), plan) in paths.iter().zip(kinds).zip(&plans) {
        warn(args, &input, path, kind, plan);
        outputs.push(Output::create(path, kind, plan.output(), &input)?);
    }
    stream::run(engine, input, outputs, limit)
}

/// Sets a photograph upright, applies the chain, and converts to what the output holds.
fn ops(input: &Input, chain: &Chain, kind: Kind) -> Result<Vec<Op>> {
    let source = &input.header.desc;
    let described = |ops: &[Op]| ops.iter().try_fold(*source, |desc, op| op.describe(&desc));
    let mut ops = Vec::from_iter(input.turn.map(Op::Turn));
    ops.extend(chain.ops(&described(&ops)?)?);
    let names_format = |op: &Op| matches!(op, Op::Convert(convert) if convert.format.is_some());
    ops.extend(kind.conversion(described(&ops)?.format(), ops.iter().any(names_format))?);
    Ok(ops)
}

fn warn(args: &Args, input: &Input, path: &Path, kind: Kind, plan: &Plan) {
    for warning in plan.warnings() {
        say(format_args!("warning: {warning}"));
    }
    if kind.is_still() && input.length != Some(1) && args.frames != Some(1) {
        say(format_args!(
            "{} holds one picture, and gets the first frame",
            path.display()
        ));
    }
}
