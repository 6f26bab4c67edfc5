//! A queue of packets that takes little memory, however long it grows.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use av_sys::AVPacket;
use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use cuda_filters::Ratio;
use tempfile::SpooledTempFile;

use crate::raw::Fields;
use crate::{Error, Packet, Result};

/// A packet is stored as this, its data, and then its side data.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    ticks: [i64; 3],
    tick: [u32; 2],
    stream: u32,
    flags: i32,
    data_bytes: u32,
    side_data_count: u32,
}

/// Packets go into one buffer while they come out of another, and a buffer that has been read is
/// freed. Each buffer moves to an unnamed temporary file once it has `most_memory_bytes`.
pub(super) struct Spool {
    most_memory_bytes: usize,
    front: Option<Packet>,
    /// Each buffer has the count of its packets.
    older: Option<(BufReader<SpooledTempFile>, usize)>,
    newer: Option<(BufWriter<SpooledTempFile>, usize)>,
}

impl Spool {
    pub fn new(most_memory_bytes: usize) -> Self {
        Self {
            most_memory_bytes,
            front: None,
            older: None,
            newer: None,
        }
    }

    pub fn front(&self) -> Option<&Packet> {
        self.front.as_ref()
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.most_memory_bytes);
    }

    pub fn push(&mut self, packet: Packet) -> Result<()> {
        if self.front.is_none() {
            self.front = Some(packet);
            return Ok(());
        }
        let new = || {
            (
                BufWriter::new(SpooledTempFile::new(self.most_memory_bytes)),
                0,
            )
        };
        let (buffer, count) = self.newer.get_or_insert_with(new);
        write(buffer, &packet).map_err(in_temporary_file)?;
        *count += 1;
        Ok(())
    }

    pub fn pop(&mut self) -> Result<Option<Packet>> {
        if self.older.is_none()
            && let Some((buffer, count)) = self.newer.take()
        {
            let mut file = buffer
                .into_inner()
                .map_err(|error| in_temporary_file(error.into_error()))?;
            file.rewind()?;
            self.older = Some((BufReader::new(file), count));
        }
        let mut next = None;
        if let Some((buffer, count)) = &mut self.older {
            next = Some(read(buffer)?);
            *count -= 1;
        }
        self.older.take_if(|(_, count)| *count == 0);
        Ok(std::mem::replace(&mut self.front, next))
    }
}

fn in_temporary_file(error: io::Error) -> Error {
    let message = format!("cannot keep packets in a temporary file: {error}");
    io::Error::new(error.kind(), message).into()
}

fn write(buffer: &mut impl Write, packet: &Packet) -> io::Result<()> {
    let header = Header {
        ticks: packet.ticks(),
        tick: [packet.tick.numerator(), packet.tick.denominator()],
        stream: packet.stream() as u32,
        flags: packet.raw.get(AVPacket::flags),
        data_bytes: packet.data().len() as u32,
        side_data_count: packet.side_data().count() as u32,
    };
    buffer.write_all(bytes_of(&header))?;
    buffer.write_all(packet.data())?;
    packet.side_data().try_for_each(|(kind, bytes)| {
        buffer.write_all(bytes_of(&[kind as u32, bytes.len() as u32]))?;
        buffer.write_all(bytes)
    })
}

fn read(buffer: &mut impl Read) -> Result<Packet> {
    let header: Header = read_value(buffer)?;
    let tick = Ratio::new(header.tick[0].into(), header.tick[1].into()).unwrap_or(Ratio::ONE);
    let mut packet = Packet::with_data(&read_bytes(buffer, header.data_bytes)?, tick)?;
    packet.set_ticks(header.ticks);
    packet.set_stream(header.stream as usize);
    packet.set_flags(header.flags);
    for _ in 0..header.side_data_count {
        let [kind, length]: [u32; 2] = read_value(buffer)?;
        packet.add_side_data(kind as i32, &read_bytes(buffer, length)?)?;
    }
    Ok(packet)
}

fn read_value<T: Pod>(buffer: &mut impl Read) -> io::Result<T> {
    let mut value = T::zeroed();
    buffer.read_exact(bytes_of_mut(&mut value)).map(|()| value)
}

fn read_bytes(buffer: &mut impl Read, length: u32) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    buffer.read_exact(&mut bytes).map(|()| bytes)
}

#[cfg(test)]
mod with_ffmpeg {
    use super::*;

    #[test]
    #[ignore = "needs FFmpeg"]
    fn packets_come_back_whole_and_in_order_from_memory_and_from_files() {
        crate::Ffmpeg::load().unwrap();
        let tick = Ratio::new(1, 90_000).unwrap();
        let mut spool = Spool::new(1000);
        let mut pushed = 0_u8;
        let mut popped = 0_u8;
        for (pushes, pops) in [(3, 2), (100, 40), (100, 161), (1, 1)] {
            for _ in 0..pushes {
                let mut packet = Packet::with_data(&vec![pushed; pushed.into()], tick).unwrap();
                packet.set_ticks([pushed.into(), -1, 7]);
                packet
                    .add_side_data(av_sys::AV_PKT_DATA_NEW_EXTRADATA, &[pushed])
                    .unwrap();
                spool.push(packet).unwrap();
                pushed += 1;
            }
            for _ in 0..pops {
                let packet = spool.pop().unwrap().unwrap();
                assert_eq!(packet.data(), vec![popped; popped.into()]);
                assert_eq!(
                    (packet.ticks(), packet.tick),
                    ([popped.into(), -1, 7], tick)
                );
                assert_eq!(packet.side_data().next().unwrap().1, [popped]);
                popped += 1;
            }
        }
        assert!(spool.pop().unwrap().is_none());
    }
}
